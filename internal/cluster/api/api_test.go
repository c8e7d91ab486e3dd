package api_test

import (
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const pods = "/api/v1/namespaces/default/pods"

type client struct {
	t   *testing.T
	url string
}

func start(t *testing.T, options registry.Options) client {
	c, err := cluster.New(t.Context(), cluster.Config{Options: options})
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(c)
	t.Cleanup(func() {
		_ = c.Close()
		server.Close()
	})
	return client{t, server.URL}
}

// do checks the status, and returns the body. header is pairs of a name and a value.
func (c client) do(code int, method, path, body string, header ...string) string {
	c.t.Helper()
	request, _ := http.NewRequestWithContext(c.t.Context(), method, c.url+path, strings.NewReader(body))
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	if response.StatusCode != code {
		c.t.Fatalf("%s %s: got %d %s, want %d", method, path, response.StatusCode, text, code)
	}
	return string(text)
}

// dial returns the status of the handshake, and the connection if there is one.
func (c client) dial(path string, protocols ...string) (int, *websocket.Conn) {
	c.t.Helper()
	conn, response, err := websocket.Dial(c.t.Context(), c.url+path, &websocket.DialOptions{Subprotocols: protocols})
	if response == nil {
		c.t.Fatal(err)
	}
	if conn != nil {
		c.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return response.StatusCode, conn
}

func TestWebSocketSubprotocolCarriesTheToken(t *testing.T) {
	c := start(t, registry.Options{RBAC: true, Tokens: map[string]authenticationv1.UserInfo{
		"root":   {Username: "root", Groups: []string{"system:masters"}},
		"nobody": {Username: "nobody"},
	}})
	const prefix, other = "base64url.bearer.authorization.k8s.io.", "base64.binary.k8s.io"
	token := func(text string) string { return prefix + base64.RawURLEncoding.EncodeToString([]byte(text)) }
	for _, test := range []struct {
		protocols []string
		want      int
	}{
		{[]string{token("root"), other}, 101},
		{[]string{token("nobody"), other}, 403},
		{[]string{token("unknown"), other}, 401},
		{[]string{token("root")}, 401},
		{[]string{token("root"), token("root"), other}, 401},
		{[]string{prefix + "!", other}, 401},
		{[]string{token("root"), other, "binary.k8s.io"}, 400},
	} {
		code, conn := c.dial("/api/v1/namespaces?watch=1", test.protocols...)
		if code != test.want {
			t.Errorf("%v: got %d, want %d", test.protocols, code, test.want)
		}
		if conn == nil {
			continue
		}
		_, event, err := conn.Read(t.Context())
		if conn.Subprotocol() != other || gjson.GetBytes(event, "type").Str != "ADDED" {
			t.Errorf("subprotocol %q, event %s, %v", conn.Subprotocol(), event, err)
		}
	}
}

func TestLogOverWebSocket(t *testing.T) {
	c := start(t, registry.Options{})
	c.do(201, "POST", pods, `{"metadata":{"name":"a"},"spec":{"nodeName":"n","containers":[{"name":"c","image":"i"}]}}`)
	c.do(200, "PATCH", pods+"/a/status", `{"status":{"containerStatuses":[{"name":"c","state":{"running":{}}}]}}`,
		"Content-Type", "application/merge-patch+json")
	want := c.do(200, "GET", pods+"/a/log", "")
	for protocol, wantType := range map[string]websocket.MessageType{
		"binary.k8s.io":        websocket.MessageBinary,
		"base64.binary.k8s.io": websocket.MessageText,
	} {
		_, conn := c.dial(pods+"/a/log", "unknown", protocol)
		got := ""
		for {
			messageType, message, err := conn.Read(t.Context())
			if err != nil || messageType != wantType {
				break
			}
			if messageType == websocket.MessageText {
				message, _ = base64.StdEncoding.AppendDecode(nil, message)
			}
			got += string(message)
		}
		if got != want || want == "" {
			t.Errorf("%s: got %q, want %q", protocol, got, want)
		}
	}
}

func TestTableWatchListMarksTheEndOfItsInitialEvents(t *testing.T) {
	c := start(t, registry.Options{})
	const query = "?watch=1&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan&includeObject="
	for _, include := range []string{"", "None", "Object"} {
		conn, _, err := websocket.Dial(t.Context(), c.url+"/apis/apps/v1/deployments"+query+include, &websocket.DialOptions{
			HTTPHeader: http.Header{"Accept": {"application/json;as=Table;g=meta.k8s.io;v=v1"}},
		})
		if err != nil {
			t.Fatal(err)
		}
		_, event, err := conn.Read(t.Context())
		const path = `[type,object.rows.0.object.metadata.annotations.k8s\.io/initial-events-end]`
		if gjson.GetBytes(event, path).Raw != `["BOOKMARK","true"]` {
			t.Errorf("includeObject=%s: got %s, %v", include, event, err)
		}
		_ = conn.CloseNow()
	}
}

func TestTimeoutInAWebhookIs504(t *testing.T) {
	stall := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	for _, sort := range []string{"mutating", "validating"} {
		for _, failurePolicy := range []string{"Fail", "Ignore"} {
			c := start(t, registry.Options{WebhookHandlers: map[string]http.Handler{"team/hooks": stall}})
			c.do(201, "POST", "/apis/admissionregistration.k8s.io/v1/"+sort+"webhookconfigurations", `
metadata: {name: slow}
webhooks:
- {name: slow.example.test, sideEffects: None, admissionReviewVersions: [v1], failurePolicy: `+failurePolicy+`,
   clientConfig: {service: {namespace: team, name: hooks}},
   rules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}`,
				"Content-Type", "application/yaml")
			c.do(504, "POST", "/api/v1/namespaces/default/secrets?timeout=20ms", `{"metadata":{"name":"a"}}`)
			c.do(404, "GET", "/api/v1/namespaces/default/secrets/a", "")
		}
	}
}
