package certificates_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	certificatesv1 "k8s.io/api/certificates/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

// signedSamples returns a signing request, and a certificate that lasts through the first day of 2030.
func signedSamples(t *testing.T, authority bool) (requestDER, certificatePEM []byte) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		t.Fatal(err)
	}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	template := &x509.Certificate{IsCA: authority, BasicConstraintsValid: true, NotBefore: start, NotAfter: start.AddDate(0, 0, 1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return request, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

func TestSigningRequestRules(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	asRequest := func(der []byte) string {
		return "request: " + encode(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	}
	request, certificate := signedSamples(t, false)
	forged := slices.Clone(request)
	forged[len(forged)-2]++
	spec := "spec: {signerName: a.b/c, usages: [any], " + asRequest(request)
	ruletest.TemplateOf[certificatesv1.CertificateSigningRequest](t, certificatesv1.SchemeGroupVersion, spec+", %s}").Creates(ruletest.Cases{
		"expirationSeconds: 600":                   "",
		"expirationSeconds: 599":                   "spec.expirationSeconds:Invalid",
		"request: eA==":                            "spec.request:Invalid",
		asRequest(forged):                          "spec.request:Invalid",
		"signerName: a/b":                          "spec.signerName:Invalid",
		"signerName: a.b/C":                        "spec.signerName:Invalid",
		"signerName: kubernetes.io/legacy-unknown": "spec.signerName:Invalid",
		"usages: [any, any, other]":                "spec.usages[1]:Duplicate spec.usages[2]:NotSupported",
	})
	const approved, denied = "{type: Approved, status: 'True'}", "{type: Denied, status: 'True'}"
	const granted = "conditions: [" + approved + "], "
	issued := granted + "certificate: " + encode(certificate)
	ruletest.TemplateOf[certificatesv1.CertificateSigningRequest](t, certificatesv1.SchemeGroupVersion, spec+"}, status: {%s}").
		Updates("approval", "", ruletest.Cases{
			granted: "",
			"conditions: [" + approved + ", " + denied + "]":  "status.conditions:Invalid",
			"conditions: [{type: Approved, status: 'False'}]": "status.conditions[0].status:NotSupported",
		}).
		Updates("approval", granted, ruletest.Cases{"conditions: [" + denied + "]": "status.conditions:Forbidden"}).
		Updates("status", "", ruletest.Cases{granted: "status.conditions:Forbidden"}).
		Updates("status", granted, ruletest.Cases{issued: "", granted + "certificate: eA==": "status.certificate:Invalid"}).
		Updates("status", issued, ruletest.Cases{granted: "status.certificate:Forbidden"})
}

func TestTrustBundleAndPodCertificateRules(t *testing.T) {
	version := certificatesv1.SchemeGroupVersion
	request, leaf := signedSamples(t, false)
	_, authority := signedSamples(t, true)
	ruletest.TemplateOf[certificatesv1.ClusterTrustBundle](t, version, "spec: {trustBundle: %q}").Creates(ruletest.Cases{
		string(authority): "", string(leaf): "spec.trustBundle:Invalid", strings.Repeat(string(authority), 2): "spec.trustBundle:Invalid",
	})
	ruletest.TemplateOf[certificatesv1.ClusterTrustBundle](t, version, fmt.Sprintf("spec: {signerName: a.b/c, trustBundle: %q}, ", authority)+"metadata: {name: '%s'}").
		Creates(ruletest.Cases{"a.b:c:one": "", "one": "metadata.name:Invalid"})

	spec := "spec: {signerName: a.b/c, podName: p, podUID: u, serviceAccountName: s, serviceAccountUID: u, nodeName: m, nodeUID: u, " +
		"maxExpirationSeconds: 86400, stubPKCS10Request: " + base64.StdEncoding.EncodeToString(request) + "}"
	const day = "'2030-01-01T00:00:00Z'"
	answer := func(word string) string {
		return "conditions: [{type: " + word + ", status: 'True', reason: R, lastTransitionTime: " + day + "}], "
	}
	chain := fmt.Sprintf("certificateChain: %q, notBefore: %s, beginRefreshAt: %[2]s, notAfter: '2030-01-02T00:00:00Z'", leaf, day)
	ruletest.TemplateOf[certificatesv1.PodCertificateRequest](t, version, spec+", status: {%s}").Creates(ruletest.Cases{"": ""}).
		Updates("status", "", ruletest.Cases{
			answer("Issued") + chain:                        "",
			answer("Issued") + chain + ", notAfter: " + day: "status.notAfter:Invalid",
			answer("Issued"):                                "status.certificateChain:Invalid",
			answer("Denied") + chain:                        "status:Invalid",
			answer("Other"):                                 "status.conditions[0].type:NotSupported",
		}).Updates("status", answer("Denied"), ruletest.Cases{answer("Failed"): "status:Invalid"})
}
