package server_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/server"
)

// await returns the value at a gjson path, once there is one.
func (c client) await(path, query string) (value string) {
	c.t.Helper()
	if wait.PollUntilContextTimeout(c.t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		value = c.get(path).Get(query).Str
		return value != "", nil
	}) != nil {
		c.t.Fatalf("%s never had %s", path, query)
	}
	return value
}

func TestAnIssuedCertificateNamesItsUser(t *testing.T) {
	const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	c := start(t, server.Options{TLS: &server.TLS{}, Controllers: []string{"csrsigning"}})
	config := c.Config()
	c.http = must(rest.HTTPClientFor(config))
	key := must(certs.Open(""))
	request := must(certutil.MakeCSR(key.PrivateKey, &pkix.Name{CommonName: "bob", Organization: []string{"dev"}}, nil, nil))
	c.do("POST", requests, fmt.Sprintf("{metadata: {name: bob}, spec: {signerName: kubernetes.io/kube-apiserver-client, "+
		"usages: [client auth], request: %s}}", base64.StdEncoding.EncodeToString(request)), inYAML).is(201)
	c.do("PATCH", requests+"/bob/approval", `{"status": {"conditions": [{"type": "Approved", "status": "True"}]}}`, byMerging).is(200)

	config.CertData, config.KeyData = must(base64.StdEncoding.DecodeString(c.await(requests+"/bob", "status.certificate"))), key.KeyPEM
	c.http = must(rest.HTTPClientFor(config))
	c.do("POST", whoAmI, "{}").is(201).has("status.userInfo.username", "bob").has("status.userInfo.groups.0", "dev")
}

func TestExtensionServersLearnWhomToTrust(t *testing.T) {
	const path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
	c := start(t, server.Options{TLS: &server.TLS{}})
	c.http = must(rest.HTTPClientFor(c.Config()))
	authority := string(c.Config().CAData)
	published := c.get(path).is(200).has("data.client-ca-file", authority).has("data.requestheader-group-headers", `["X-Remote-Group"]`)
	if proxies := published.Get("data.requestheader-client-ca-file").Str; proxies == "" || proxies == authority {
		t.Errorf("the authority for proxies is %q", proxies)
	}
	c.do("DELETE", path, "").is(200)
	if got := c.await(path, "data.client-ca-file"); got != authority {
		t.Errorf("it came back with %q", got)
	}
}

func TestThePublishedKeyVerifiesAPodsTokenOfAYear(t *testing.T) {
	c := startRBAC(t)
	c.do("POST", inDefault+"/serviceaccounts", robotsName, inYAML).is(201)
	c.do("POST", inDefault+"/pods", robotsName+"\nspec: {serviceAccountName: robot, containers: [{name: c, image: i}]}", inYAML).is(201)
	token := c.token("expirationSeconds: 3607, boundObjectRef: {apiVersion: v1, kind: Pod, name: robot}")

	c.get("/openid/v1/jwks", asBob).is(403)
	issuer := c.get("/.well-known/openid-configuration", "Authorization: Bearer "+token).is(200).has("jwks_uri", c.URL()+"/openid/v1/jwks")
	key := c.get("/openid/v1/jwks", "Authorization: Bearer "+token).is(200).Get("keys.0")
	coordinate := func(name string) []byte { return must(base64.RawURLEncoding.DecodeString(key.Get(name).Str)) }
	parsed := must(jwt.Parse(token, func(*jwt.Token) (any, error) {
		return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, coordinate("x"), coordinate("y")))
	}, jwt.WithIssuer(issuer.Get("issuer").Str), jwt.WithValidMethods([]string{key.Get("alg").Str})))
	life := must(parsed.Claims.GetExpirationTime()).Sub(must(parsed.Claims.GetIssuedAt()).Time)
	if parsed.Header["kid"] != key.Get("kid").Str || life != 365*24*time.Hour {
		t.Errorf("the token has the header %v, and lasts %v", parsed.Header, life)
	}
}
