package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/server"
)

const configMaps = "/api/v1/namespaces/default/configmaps"

// client speaks HTTP to one server.
type client struct {
	*server.Server
	t    testing.TB
	http *http.Client
}

func start(t testing.TB, options server.Options) client {
	t.Helper()
	s, err := server.Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return client{s, t, http.DefaultClient}
}

// in returns the client for use in a subtest.
func (c client) in(t testing.TB) client {
	c.t = t
	return c
}

type reply struct {
	gjson.Result
	t      testing.TB
	code   int
	header http.Header
	text   string
}

// open sends a request whose headers are given as "Name: value".
func (c client) open(method, path, body string, headers ...string) *http.Response {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.URL()+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := c.http.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = response.Body.Close() })
	return response
}

func (c client) do(method, path, body string, headers ...string) reply {
	c.t.Helper()
	response := c.open(method, path, body, headers...)
	data, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply{gjson.ParseBytes(data), c.t, response.StatusCode, response.Header, string(data)}
}

func (c client) get(path string, headers ...string) reply {
	c.t.Helper()
	return c.do(http.MethodGet, path, "", headers...)
}

// is checks the status, and that the body holds each fragment.
func (r reply) is(code int, fragments ...string) reply {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("got %d, want %d: %.2000s", r.code, code, r.text)
	}
	for _, fragment := range fragments {
		if !strings.Contains(r.text, fragment) {
			r.t.Errorf("no %q in %.2000s", fragment, r.text)
		}
	}
	return r
}

// has checks the value at a gjson path.
func (r reply) has(path, want string) reply {
	r.t.Helper()
	if got := r.Get(path).String(); got != want {
		r.t.Errorf("%s = %q, want %q in %.2000s", path, got, want, r.text)
	}
	return r
}
