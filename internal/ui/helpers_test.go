package ui

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

const (
	configMaps = "/api/v1/namespaces/default/configmaps"
	secrets    = "/api/v1/namespaces/default/secrets"
	pods       = "/api/v1/namespaces/default/pods"
	rbac       = "/apis/rbac.authorization.k8s.io/v1"
)

// fixture is a cluster with its page, as one user sees it.
type fixture struct {
	*cluster.Cluster
	t    testing.TB
	user string // an admin if empty
}

func start(t testing.TB, config cluster.Config) fixture {
	t.Helper()
	config.NewPage, config.RBAC = New, true
	return startAsGiven(t, config)
}

func startAsGiven(t testing.TB, config cluster.Config) fixture {
	t.Helper()
	c, err := cluster.New(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return fixture{Cluster: c, t: t}
}

func (f fixture) as(user string) fixture {
	f.user = user
	return f
}

// send takes headers as "Name: value".
func (f fixture) send(method, path, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(method, "http://localhost"+path, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/yaml")
	r.Header.Set("User-Agent", "tester/1.0")
	if method == http.MethodPatch {
		r.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if f.user != "" {
		r.Header.Set("Impersonate-User", f.user)
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	w := httptest.NewRecorder()
	f.ServeHTTP(w, r)
	return w
}

func (f fixture) want(code int, method, path, body string, headers ...string) gjson.Result {
	f.t.Helper()
	w := f.send(method, path, body, headers...)
	if w.Code != code {
		f.t.Fatalf("%s %s gave %d, want %d: %s", method, path, w.Code, code, w.Body)
	}
	return gjson.Parse(w.Body.String())
}

func (f fixture) create(path, body string) gjson.Result {
	f.t.Helper()
	return f.want(http.StatusCreated, http.MethodPost, path, body)
}

func (f fixture) patch(path, body string) {
	f.t.Helper()
	f.want(http.StatusOK, http.MethodPatch, path, body)
}

func (f fixture) push(node, summary string) {
	f.t.Helper()
	f.want(http.StatusOK, http.MethodPut, "/api/v1/nodes/"+node+"/status/stats", summary)
}

func (f fixture) view(address string) gjson.Result {
	f.t.Helper()
	return f.want(http.StatusOK, http.MethodGet, Path+"api/"+address, "")
}

// grant gives a user a rule in a namespace, or everywhere if that is empty.
func (f fixture) grant(user, namespace, rule string) {
	f.t.Helper()
	role := f.create(rbac+"/clusterroles", `{metadata: {generateName: r}, rules: [`+rule+`]}`).Get("metadata.name").Str
	path := rbac + "/clusterrolebindings"
	if namespace != "" {
		path = rbac + "/namespaces/" + namespace + "/rolebindings"
	}
	f.create(path, `{metadata: {generateName: b}, roleRef: {kind: ClusterRole, name: `+role+`},
		subjects: [{kind: User, name: `+user+`}]}`)
}

// addWidgets serves widgets.example.com, with a column for a JSON path.
func (f fixture) addWidgets(column string) (path string) {
	f.t.Helper()
	f.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{metadata: {name: widgets.example.com}, spec: {
		group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget}, versions: [{
		name: v1, served: true, storage: true,
		additionalPrinterColumns: [{name: Extra, type: string, jsonPath: `+column+`}],
		schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	return "/apis/example.com/v1/namespaces/default/widgets"
}

// everything returns what every route answers, in every tab and with every diff open, about these objects.
func (f fixture) everything(objects ...string) string {
	var all strings.Builder
	queries := append([]string{""}, objects...)
	for _, id := range f.as("").view("timeline?heartbeats=1").Get("changes.#.id").Array() {
		queries = append(queries, "open="+id.Raw)
	}
	for _, object := range objects {
		for _, tab := range []string{"events", "owners", "managers", "history"} {
			queries = append(queries, object+"&tab="+tab)
		}
	}
	for name := range views() {
		for _, query := range queries {
			if name == "timeline" || !strings.HasPrefix(query, "open=") {
				_, _ = io.Copy(&all, f.send(http.MethodGet, Path+"api/"+name+"?"+query, "").Body)
			}
		}
	}
	return all.String()
}

// check compares the JSON at a gjson path.
func check(t testing.TB, result gjson.Result, path, want string) {
	t.Helper()
	if got := result.Get(path).String(); got != want {
		t.Errorf("%s = %s\nwant %s\nin %.3000s", path, got, want, result.Raw)
	}
}
