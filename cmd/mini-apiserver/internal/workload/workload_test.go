package workload

import (
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/server"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func load(t *testing.T, container string) *Workload {
	s := must(server.Start(t.Context(), server.Options{RBAC: true, Load: []string{"testdata"}}))
	t.Cleanup(func() { _ = s.Close() })
	return must(Load(t.Context(), s.Config(), "default/operator", container))
}

func TestEnvIsWhatAKubeletWouldGive(t *testing.T) {
	want := []string{
		"APP=operator", "CPU=1", "MIB=128", "NS=default", "PASSWORD=$(X_LEVEL)", "TEXT=debug $(X_LEVEL) $(APP)", "X_LEVEL=debug",
	}
	if diff := cmp.Diff(want, must(load(t, "").Env(t.Context()))); diff != "" {
		t.Error(diff)
	}
	if _, err := load(t, "sidecar").Env(t.Context()); !strings.Contains(fmt.Sprint(err), `the Secret login has no key "user"`) {
		t.Errorf("got %v", err)
	}
}

func TestTheProxyReportsEachMissingRuleOnce(t *testing.T) {
	reports := make(chan string, 10)
	config, stop, err := load(t, "").Proxy(t.Context(), func(text string) { reports <- text })
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	get := func(config *rest.Config, path, accept string, want int) {
		request := must(http.NewRequestWithContext(t.Context(), http.MethodGet, config.Host+path, nil))
		request.Header.Set("Accept", accept)
		response := must(must(rest.HTTPClientFor(config)).Do(request))
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("%s: got %s, want %d", path, response.Status, want)
		}
	}
	get(config, "/api", "*/*", 200)
	get(rest.AnonymousClientConfig(config), "/api", "*/*", 401)
	get(config, "/api/v1/namespaces/a/pods/x/log", "application/json", 403)
	get(config, "/api/v1/namespaces/a/pods/y/log", "application/json", 403)
	get(config, "/apis/apps/v1/deployments", "application/vnd.kubernetes.protobuf", 403)
	get(config, "/metrics", "*/*", 403)
	close(reports)
	for _, want := range []string{
		`a Role in "a", or a ClusterRole, with the rule {apiGroups: [""], resources: ["pods/log"], verbs: ["get"]}`,
		`a ClusterRole with the rule {apiGroups: ["apps"], resources: ["deployments"], verbs: ["list"]}`,
		`a ClusterRole with the rule {nonResourceURLs: ["/metrics"], verbs: ["get"]}`,
	} {
		if got := <-reports; got != `RBAC refused "system:serviceaccount:default:operator": it needs `+want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWebhooksReachTheFirstProcessUntilItStops(t *testing.T) {
	w, dir := load(t, ""), t.TempDir()
	caBundle := must(w.WriteCertificate(dir))
	dir = filepath.Join(dir, "k8s-webhook-server", "serving-certs")
	webhook := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"response": {"status": {"message": "refused at %s"}}}`, r.URL.Path)
	}))
	certificate := must(tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key")))
	webhook.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	webhook.StartTLS()
	defer webhook.Close()
	createGets := func(want string) {
		t.Helper()
		err := w.request("POST", "/api/v1", "limitranges").Body([]byte(`{"metadata": {"name": "a"}}`)).Do(t.Context()).Error()
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}

	stopFirst := must(w.TakeWebhooks(t.Context(), caBundle, int32(webhook.Listener.Addr().(*net.TCPAddr).Port)))
	stopSecond := must(w.TakeWebhooks(t.Context(), nil, 0))
	createGets("refused at /validate")
	stopSecond()
	createGets("refused at /validate")
	stopFirst()
	createGets("cannot be reached")
}
