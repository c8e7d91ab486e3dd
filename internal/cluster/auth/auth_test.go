package auth_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	bobsToken = "Authorization: Bearer sesame"
	admin     = "admin [system:masters system:authenticated]"
	anonymous = "system:anonymous [system:unauthenticated]"
	bob       = "bob [staff]"
)

// fakeRegistry knows bob's token, and allows all that is not about something named "forbidden".
type fakeRegistry struct{ asked []registry.Access }

func (*fakeRegistry) Authenticate(_ context.Context, token string) (authenticationv1.UserInfo, error) {
	if token != "sesame" {
		return authenticationv1.UserInfo{}, apierrors.NewUnauthorized("Unauthorized")
	}
	return authenticationv1.UserInfo{Username: "bob", Groups: []string{"staff"}}, nil
}

func (f *fakeRegistry) Authorize(_ context.Context, access registry.Access) error {
	f.asked = append(f.asked, access)
	if access.Name == "forbidden" {
		return apierrors.NewForbidden(schema.GroupResource{}, access.Name, nil)
	}
	return nil
}

func get(path string, headers ...string) *http.Request {
	r := httptest.NewRequestWithContext(auth.ConnContext(context.Background(), nil), http.MethodGet, path, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

// pass returns the name and groups of the user who got through a gate, or else the code of the refusal.
// It also returns what the registry was asked to authorize.
func pass(gate auth.Gate, r *http.Request) (outcome string, asked []registry.Access) {
	fake, w := &fakeRegistry{}, httptest.NewRecorder()
	gate.Registry = fake
	behind := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		outcome = fmt.Sprint(route.Of(r).User.Username, " ", route.Of(r).User.Groups)
	})
	route.Attach(gate.Identify(gate.Authorize(wire.WriteError)(behind))).ServeHTTP(w, r)
	if w.Code != http.StatusOK {
		outcome += fmt.Sprint(w.Code)
	}
	return outcome, fake.asked
}

func TestTokensNameTheUser(t *testing.T) {
	jwt := func(subject string) string {
		encode := base64.RawURLEncoding.EncodeToString
		return "Authorization: Bearer " + encode([]byte(`{"alg":"RS256"}`)) + "." +
			encode([]byte(`{"sub":"`+subject+`"}`)) + ".c2ln"
	}
	plain, lenient := auth.Gate{}, auth.Gate{IgnoreUnknownTokens: true}
	withTLS := auth.Gate{ClientCAs: x509.NewCertPool()}
	closed := auth.Gate{ClientCAs: x509.NewCertPool(), RefuseAnonymous: true}
	for name, test := range map[string]struct {
		gate    auth.Gate
		request *http.Request
		want    string
	}{
		"none over plain HTTP":    {plain, get("/api"), admin},
		"none over TLS":           {withTLS, get("/api"), anonymous},
		"anonymous refused":       {closed, get("/api"), "401"},
		"anonymous health":        {closed, get("/readyz/"), anonymous},
		"anonymous health detail": {closed, get("/readyz/ping"), "401"},

		"known":                {closed, get("/api", bobsToken), bob},
		"scheme in lower case": {closed, get("/api", "Authorization: bearer sesame"), bob},
		"another scheme":       {closed, get("/api", "Authorization: Basic sesame"), "401"},
		"unknown":              {plain, get("/api", "Authorization: Bearer other"), "401"},
		"ignored":              {auth.Gate{IgnoreTokens: true}, get("/api", bobsToken), admin},

		"lenient with a known one":         {lenient, get("/api", bobsToken), bob},
		"lenient with a placeholder":       {lenient, get("/api", "Authorization: Bearer other"), admin},
		"lenient with a person's JWT":      {lenient, get("/api", jwt("carol")), admin},
		"lenient with a service account's": {lenient, get("/api", jwt("system:serviceaccount:a:b")), "401"},
		"lenient with one cut short":       {lenient, get("/api", jwt("system:serviceaccount:a:b")[:50]), "401"},
	} {
		if got, _ := pass(test.gate, test.request); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestCertificatesNameTheUser(t *testing.T) {
	trusted, stranger := must(certs.Open("")), must(certs.Open(""))
	gate := auth.Gate{ClientCAs: x509.NewCertPool()}
	gate.ClientCAs.AddCert(trusted.Leaf)
	const carol = "carol [ops system:authenticated]"
	for name, test := range map[string]struct {
		shown   certs.Pair
		headers []string
		want    string
	}{
		"trusted":                   {must(trusted.Client("carol", "ops")), nil, carol},
		"trusted, with a token":     {must(trusted.Client("carol", "ops")), []string{bobsToken}, carol},
		"a stranger's":              {must(stranger.Client("carol", "ops")), nil, "401"},
		"a stranger's with a token": {must(stranger.Client("carol", "ops")), []string{bobsToken}, bob},
		"for a server":              {must(trusted.Serving([]string{"localhost"})), nil, "401"},
		"without a name":            {must(trusted.Client("", "system:masters")), nil, "401"},
	} {
		r := get("/healthz", test.headers...)
		r.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{test.shown.Leaf}}
		if got, _ := pass(gate, r); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestEachPartOfAnImpersonationNeedsItsRight(t *testing.T) {
	const asEve = "Impersonate-User: eve"
	for _, test := range []struct {
		headers []string
		want    string
		rights  []string // each is the group, resource, subresource, namespace and name
	}{
		{[]string{asEve}, "eve [system:authenticated]", []string{"users eve"}},
		{[]string{"Impersonate-User: system:anonymous"}, anonymous, []string{"users system:anonymous"}},
		{[]string{"Impersonate-User: forbidden"}, "403", []string{"users forbidden"}},
		{[]string{asEve, "Impersonate-Group: a", "Impersonate-Group: b"}, "eve [a b system:authenticated]",
			[]string{"users eve", "groups a", "groups b"}},
		{[]string{asEve, "Impersonate-Group: forbidden"}, "403", []string{"users eve", "groups forbidden"}},
		{[]string{asEve, "Impersonate-Uid: 1", "Impersonate-Extra-A%2fb: c"}, "eve [system:authenticated]",
			[]string{"users eve", "authentication.k8s.io userextras a/b c", "authentication.k8s.io uids 1"}},
		{[]string{"Impersonate-User: system:serviceaccount:a:b"},
			"system:serviceaccount:a:b [system:serviceaccounts system:serviceaccounts:a system:authenticated]",
			[]string{"serviceaccounts a b"}},
		{[]string{"Impersonate-Group: a"}, "400", nil},
		{[]string{"Impersonate-Uid: 1"}, "400", nil},
		{[]string{"Impersonate-Extra-A: b"}, "400", nil},
	} {
		got, asked := pass(auth.Gate{}, get("/api", append(test.headers, bobsToken)...))
		var rights []string
		for _, a := range asked {
			if a.Verb == "impersonate" && a.User.Username == "bob" {
				words := strings.Fields(fmt.Sprintln(a.Group, a.Resource, a.Subresource, a.Namespace, a.Name))
				rights = append(rights, strings.Join(words, " "))
			}
		}
		if got != test.want || !slices.Equal(rights, test.rights) {
			t.Errorf("%q: got %s by %q\nwant %s by %q", test.headers, got, rights, test.want, test.rights)
		}
	}
}

func TestWhatARequestNeedsTheRightTo(t *testing.T) {
	for path, want := range map[string]registry.Access{
		"/metrics":             {Verb: "get", Path: "/metrics"},
		"/api/v1/namespaces/a": {Verb: "get", Resource: "namespaces", Namespace: "a", Name: "a"},
		"/api/v1/namespaces?fieldSelector=metadata.name=a":   {Verb: "list", Resource: "namespaces", Name: "a"},
		"/api/v1/pods?watch=1&fieldSelector=metadata.name=a": {Verb: "watch", Resource: "pods", Name: "a"},
		"/apis/apps/v1/namespaces/a/deployments/b/scale": {
			Verb: "get", Group: "apps", Resource: "deployments", Subresource: "scale", Namespace: "a", Name: "b",
		},
	} {
		want.User = authenticationv1.UserInfo{Username: "bob", Groups: []string{"staff"}}
		if _, asked := pass(auth.Gate{}, get(path, bobsToken)); !reflect.DeepEqual(asked, []registry.Access{want}) {
			t.Errorf("%s: got %+v\nwant %+v", path, asked, want)
		}
	}
}
