package credentials_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"testing"
	"time"

	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const tokenSecret = `{type: kubernetes.io/service-account-token, data: {%s},
  metadata: {name: %s, annotations: {kubernetes.io/service-account.name: %s}}}`

func decoded(f *controllertest.Fixture, path, query string) []byte {
	data, err := base64.StdEncoding.DecodeString(f.Read(path, query).Str)
	f.Check(err)
	return data
}

func TestATokenSecretIsFilledInAndItsTokenDiesWithIt(t *testing.T) {
	controllertest.Run(t, "serviceaccount-token", func(f *controllertest.Fixture) {
		f.Create("serviceaccounts", "{metadata: {name: robot}, secrets: [{name: a}, {name: b}]}")
		f.Create("secrets", tokenSecret, "", "a", "robot")
		f.Expect("secrets/a", "data.@keys", "[ca.crt,namespace,token]")
		f.Expect("secrets/a", `metadata.annotations.kubernetes\.io/service-account\.uid`, f.Read("serviceaccounts/robot", "metadata.uid").Str)
		f.ExpectIdle()

		token := string(decoded(f, "secrets/a", "data.token"))
		if user, err := f.Registry.Authenticate(f.Context(), token); err != nil || user.Username != "system:serviceaccount:default:robot" {
			f.Errorf("got %v, %v", user, err)
		}
		f.Delete("secrets/a", "Background")
		if _, err := f.Registry.Authenticate(f.Context(), token); err == nil {
			f.Error("the token outlived its Secret")
		}
		f.Expect("serviceaccounts/robot", "secrets.#.name", "[b]")
	})
}

func TestATokenSecretNeedsItsAccountUnlessAnotherClusterFilledItIn(t *testing.T) {
	controllertest.Run(t, "serviceaccount-token", func(f *controllertest.Fixture) {
		f.Create("serviceaccounts", "metadata: {name: robot}")
		f.Create("secrets", tokenSecret, "", "filled", "robot")
		f.Create("secrets", tokenSecret, "", "missing", "nobody")
		f.Create("secrets", tokenSecret, "", "stale", "robot, kubernetes.io/service-account.uid: other")
		f.Create("secrets", tokenSecret, "token: YQ==", "dumped", "nobody, kubernetes.io/service-account.uid: other")
		f.ExpectNames("secrets", "dumped filled")
		f.Delete("serviceaccounts/robot", "Background")
		f.ExpectNames("secrets", "dumped")
	})
}

func TestApprovedRequestsAreSignedOrFail(t *testing.T) {
	const client, kubelet, serving = "kube-apiserver-client", "kube-apiserver-client-kubelet", "kubelet-serving"
	bob, node := pkix.Name{CommonName: "bob"}, pkix.Name{CommonName: "system:node:n", Organization: []string{"system:nodes"}}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	controllertest.Run(t, "csrsigning", func(f *controllertest.Fixture) {
		const csr, year = "certificatesigningrequests/a", 365 * 24 * time.Hour
		for _, c := range []struct {
			signer  string
			subject pkix.Name
			hosts   []string
			spec    string
			life    time.Duration
			failure string
		}{
			{client, bob, nil, "[client auth]", year, ""},
			{client, bob, nil, "[client auth], expirationSeconds: 600", 15 * time.Minute, ""},
			{client, bob, nil, "[client auth], expirationSeconds: 99999999", year, ""},
			{client, bob, nil, "[client auth, server auth]", 0, "invalid usage for client certificate: server auth"},
			{client, bob, nil, "[digital signature]", 0, "missing required usage for client certificate: client auth"},
			{kubelet, node, nil, "[client auth, digital signature]", year, ""},
			{kubelet, bob, nil, "[client auth, digital signature]", 0, "subject organization is not system:nodes"},
			{kubelet, node, nil, "[client auth]", 0, "usages did not match [client auth digital signature key encipherment]"},
			{kubelet, node, []string{"a"}, "[client auth, digital signature]", 0, "DNS subjectAltNames are not allowed"},
			{serving, node, []string{"a"}, "[server auth, digital signature, key encipherment]", year, ""},
			{serving, node, nil, "[server auth, digital signature]", 0, "DNS or IP subjectAltName is required"},
		} {
			request, err := certutil.MakeCSR(key, &c.subject, c.hosts, nil)
			f.Check(err)
			f.Create("certificatesigningrequests", "{metadata: {name: a}, spec: {signerName: kubernetes.io/%s, request: %s, usages: %s}}",
				c.signer, base64.StdEncoding.EncodeToString(request), c.spec)
			f.Expect(csr, "status", "{}")
			f.Patch(csr+"/approval", `status: {conditions: [{type: Approved, status: "True"}]}`)
			f.Expect(csr, `status.conditions.#(type=="Failed").message`, c.failure)
			var life time.Duration
			if issued, err := certutil.ParseCertsPEM(decoded(f, csr, "status.certificate")); err == nil {
				life = issued[0].NotAfter.Sub(issued[0].NotBefore)
			}
			if life != c.life {
				f.Errorf("%s %s: the certificate lasts %v, want %v", c.signer, c.spec, life, c.life)
			}
			f.ExpectIdle()
			f.Delete(csr, "Background")
		}
	})
}
