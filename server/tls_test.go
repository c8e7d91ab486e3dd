package server_test

import (
	"bytes"
	"crypto/x509"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-chi/chi/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/server"
)

const whoAmI = "/apis/authentication.k8s.io/v1/selfsubjectreviews"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// with returns a client that connects by a configuration.
func (c client) with(config *rest.Config) client {
	config.Host = c.URL()
	c.http = must(rest.HTTPClientFor(config))
	return c
}

func (c client) anonymous() client { return c.with(rest.AnonymousClientConfig(c.Config())) }

func (c client) showing(pair certs.Pair) client {
	config := c.Config()
	config.CertData, config.KeyData = pair.CertPEM, pair.KeyPEM
	return c.with(config)
}

func startTLS(t testing.TB, options server.TLS) client {
	t.Helper()
	all := server.Options{TLS: &options, TestControls: true}
	all.Tokens = map[string]authenticationv1.UserInfo{"sesame": {Username: "bob", UID: "7", Groups: []string{"staff"}}}
	c := start(t, all)
	return c.with(c.Config())
}

// everyRequest returns a method and a path for each route, and for each verb of each resource.
func everyRequest(c client) (requests [][2]string) {
	routes, resources := c.Served()
	placeholder := regexp.MustCompile(`\{.*?\}|\*`)
	if err := chi.Walk(routes, func(method, pattern string, _ http.Handler, _ ...func(http.Handler) http.Handler) error {
		if method != http.MethodConnect && method != http.MethodHead {
			requests = append(requests, [2]string{method, placeholder.ReplaceAllString(pattern, "x")})
		}
		return nil
	}); err != nil {
		c.t.Fatal(err)
	}
	for _, resource := range resources {
		prefix := "/apis/" + resource.GroupVersion.String()
		if resource.GroupVersion.Group == "" {
			prefix = "/api/v1"
		}
		if resource.Namespaced {
			prefix += "/namespaces/default"
		}
		plural, subresource, _ := strings.Cut(resource.Name, "/")
		collection := prefix + "/" + plural
		object := strings.TrimSuffix(collection+"/x/"+subresource, "/")
		if subresource != "" {
			collection = object
		}
		for _, verb := range resource.Verbs {
			requests = append(requests, map[string][2]string{
				"get": {"GET", object}, "update": {"PUT", object}, "patch": {"PATCH", object}, "delete": {"DELETE", object},
				"list": {"GET", collection}, "watch": {"GET", collection + "?watch=1"},
				"create": {"POST", collection}, "deletecollection": {"DELETE", collection},
			}[verb])
		}
	}
	return append(requests, [2]string{"GET", "/nonesuch"}, [2]string{"PUT", "/api/v1/nodes/x/status/stats"})
}

func TestEveryRouteRefusesThoseWithoutRights(t *testing.T) {
	open, closed := startTLS(t, server.TLS{}).anonymous(), startTLS(t, server.TLS{RefuseAnonymous: true}).anonymous()
	public := regexp.MustCompile(`^GET /(healthz|livez|readyz|version/?)$`)
	forAllUsers := regexp.MustCompile(`^GET /(api(/x)?|apis(/x){0,2}|openapi/.*)/?$|^POST .*/selfsubject\w*reviews$`)
	requests := everyRequest(open)
	if len(requests) < 400 {
		t.Fatalf("only %d requests", len(requests))
	}
	for _, request := range requests {
		method, path := request[0], request[1]
		open.do(method, path, "", "Authorization: Bearer wrong").is(401, "Unauthorized")
		if public.MatchString(method + " " + path) {
			open.get(path).is(200)
			closed.get(path).is(200)
			continue
		}
		open.do(method, path, "").is(403, `User \"system:anonymous\" cannot`)
		if !public.MatchString(method + " " + strings.TrimSuffix(path, "/")) {
			closed.do(method, path, "").is(401)
		}
		if answer := open.do(method, path, "{}", "Authorization: Bearer sesame"); !forAllUsers.MatchString(method + " " + path) {
			answer.is(403, `User \"bob\" cannot`)
		} else if answer.code == 403 {
			t.Errorf("%s %s is refused to a user: %s", method, path, answer.text)
		}
	}
}

func TestClientCertificatesAndTokensNameTheUser(t *testing.T) {
	folder := t.TempDir()
	trusted := must(certs.Open(folder))
	c := startTLS(t, server.TLS{ClientCAFile: filepath.Join(folder, "ca.crt")})
	if got := c.open("GET", "/api", "").Proto; got != "HTTP/2.0" {
		t.Errorf("the protocol is %s", got)
	}
	c.do("POST", whoAmI, "{}").is(201).has("status.userInfo.username", "admin")
	c.showing(must(trusted.Client("carol", "ops"))).do("POST", whoAmI, "{}").is(201, "X509SHA256=").
		has("status.userInfo.username", "carol").has("status.userInfo.groups", `["ops","system:authenticated"]`)
	c.anonymous().do("POST", whoAmI, "{}", "Authorization: bearer sesame").
		has("status.userInfo", `{"username":"bob","uid":"7","groups":["staff","system:authenticated"]}`)

	stranger := c.showing(must(must(certs.Open("")).Client("admin", "system:masters")))
	stranger.get("/healthz").is(401)
}

func TestAlwaysAllowStillWantsCredentials(t *testing.T) {
	c := startTLS(t, server.TLS{AlwaysAllow: true}).anonymous()
	c.get(configMaps, "Authorization: Bearer sesame").is(200)
	c.get(configMaps).is(401)
	c.get("/healthz").is(200)
}

func TestCertificatesAreKeptUntilTheyNoLongerFit(t *testing.T) {
	folder := t.TempDir()
	first := startTLS(t, server.TLS{Dir: folder}).Config()
	served := func() []byte { return must(os.ReadFile(filepath.Join(folder, "server.pem"))) }
	before := served()
	if startTLS(t, server.TLS{Dir: folder}); !bytes.Equal(served(), before) {
		t.Error("a certificate that fits was replaced")
	}
	first.ServerName = "api.example.test"
	startTLS(t, server.TLS{Dir: folder, Hosts: []string{"api.example.test"}}).with(first).get(configMaps).is(200)

	if err := os.WriteFile(filepath.Join(folder, "ca.pem"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := server.Start(t.Context(), server.Options{TLS: &server.TLS{Dir: folder}}); err == nil || !strings.Contains(err.Error(), "ca.pem") {
		t.Errorf("with a damaged authority: %v", err)
	}
}

func TestExpiredCertificatesAreRefusedAndRenewed(t *testing.T) {
	folder := t.TempDir()
	var expired certs.Pair
	synctest.Test(t, func(*testing.T) { expired = must(must(certs.Open(folder)).Client("admin", "system:masters")) }) // in the year 2000
	oldAuthority := filepath.Join(t.TempDir(), "old.crt")
	if err := os.Rename(filepath.Join(folder, "ca.crt"), oldAuthority); err != nil {
		t.Fatal(err)
	}
	c := startTLS(t, server.TLS{Dir: folder, ClientCAFile: oldAuthority})
	c.get(configMaps).is(200)
	c.showing(expired).get(configMaps).is(401)
}

func TestAGivenCertificateIsServedAndItsKeyStaysOutOfTheConfig(t *testing.T) {
	folder := t.TempDir()
	given := must(must(certs.Open(folder)).Serving([]string{"api.example.test"}))
	both := filepath.Join(folder, "server.pem")
	c := startTLS(t, server.TLS{CertFile: both, KeyFile: both})
	if shown := c.open("GET", "/api", "").TLS.PeerCertificates; !slices.EqualFunc(shown, []*x509.Certificate{given.Leaf}, (*x509.Certificate).Equal) {
		t.Errorf("the server shows %v", shown[0].DNSNames)
	}
	if trusted := c.Config().CAData; !bytes.Equal(trusted, given.CertPEM) {
		t.Errorf("clients are given %s", trusted)
	}
}

func TestOnlyTLSMayListenBeyondLoopback(t *testing.T) {
	const everywhere = "0.0.0.0:99999" // no such port, so nothing is bound
	for options, want := range map[*server.TLS]string{nil: "loopback only", {}: "invalid port"} {
		if _, err := server.Start(t.Context(), server.Options{Listen: everywhere, TLS: options}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
