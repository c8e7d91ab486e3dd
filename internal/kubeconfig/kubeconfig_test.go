package kubeconfig_test

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/internal/kubeconfig"
)

const work = `current-context: work
clusters: [{name: work, cluster: {server: "https://work.example.test", certificate-authority: ca.crt}}]
users: [{name: me, user: {token: sesame}}]
contexts:
- {name: work, context: {cluster: work, user: me, extensions: [{name: tool, extension: {colour: red}}]}}
- {name: ours, context: {cluster: ours, user: ours, namespace: chosen}}
`

func newServer() *rest.Config { return &rest.Config{Host: "http://127.0.0.1:1"} }

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func add(t *testing.T, path, name string, client *rest.Config) *clientcmdapi.Config {
	t.Helper()
	if err := kubeconfig.Add(path, name, client); err != nil {
		t.Fatal(err)
	}
	config, err := clientcmd.LoadFromFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAddKeepsOtherEntries(t *testing.T) {
	for _, text := range []string{work, "---\n" + work + "---\n", "\ufeff" + strings.ReplaceAll(work, "\n", "\r\n")} {
		config := add(t, fileWith(t, text), "ours", newServer())
		if config.Clusters["ours"].Server != newServer().Host || config.Contexts["ours"].Namespace != "chosen" {
			t.Errorf("our cluster is %+v, and our context %+v", config.Clusters["ours"], config.Contexts["ours"])
		}
		if config.CurrentContext != "work" || config.AuthInfos["me"].Token != "sesame" ||
			config.Clusters["work"].CertificateAuthority != "ca.crt" || config.Contexts["work"].Extensions["tool"] == nil {
			t.Errorf("the other entries have changed: %+v", config)
		}
	}
}

func TestAddMakesTheContextCurrentInAnEmptyFile(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "new", "config")
	const unset = "apiVersion: v1\nclusters: null\ncontexts: null\ncurrent-context: \"\"\nkind: Config\npreferences: {}\nusers: null\n"
	for _, path := range []string{missing, fileWith(t, "\n"), fileWith(t, "{}\n"), fileWith(t, unset)} {
		if err := clientcmd.Validate(*add(t, path, "ours", newServer())); err != nil {
			t.Error(err)
		}
		if current := add(t, path, "other", newServer()).CurrentContext; current != "ours" {
			t.Errorf("the current context is %q", current)
		}
	}
}

func TestAFileThatARewriteWouldDamageIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"replicas: 3\n":                        `unknown field "replicas"`,
		"# replicas: 3\n":                      "kind: Config",
		"users: [{name: alice}]\n":             "kind: Config",
		"apiVersion: v1\nkind: Secret\n":       "kind: Config",
		"apiVersion: tool/v2\nkind: Config\n":  "tool/v2",
		"- sesame\n":                           "cannot unmarshal",
		"export TOKEN=sesame\n":                "cannot unmarshal",
		work + "---\n" + work:                  "document begins at line 7",
		"---\n---\n" + work:                    "document begins at line 2",
		work + work:                            "already set",
		strings.Replace(work, "tok", "Tok", 1): `unknown field "users[0].user.Token"`,
		strings.Replace(work, "}}]", "}]", 1):  "yaml:",
	} {
		path := fileWith(t, text)
		for _, err := range []error{kubeconfig.Check(path, "ours"), kubeconfig.Add(path, "ours", newServer())} {
			if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
				t.Errorf("%q: got %v, want %q", text, err, want)
			}
		}
		if after, _ := os.ReadFile(path); string(after) != text {
			t.Errorf("%q became %q", text, after)
		}
	}
	if err := kubeconfig.Check(t.TempDir(), "ours"); err == nil || !strings.Contains(err.Error(), "not a regular file") {
		t.Errorf("a folder: got %v", err)
	}
}

func TestAddWaitsForTheLockOfClientGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := fileWith(t, "")
		if err := os.WriteFile(path+".lock", nil, 0o600); err != nil {
			t.Fatal(err)
		}
		if err := kubeconfig.Add(path, "ours", newServer()); err == nil || !strings.Contains(err.Error(), "config.lock exists") {
			t.Errorf("got %v", err)
		}
		time.AfterFunc(time.Second, func() { _ = os.Remove(path + ".lock") })
		config := add(t, path, "ours", newServer())

		// client-go can take the lock again.
		options := clientcmd.NewDefaultPathOptions()
		options.GlobalFile, options.EnvVar = path, ""
		if err := clientcmd.ModifyConfig(options, *config, false); err != nil {
			t.Error(err)
		}
	})
}

func TestConcurrentAddsLoseNoContext(t *testing.T) {
	path := fileWith(t, "")
	var adds sync.WaitGroup
	for i := range 4 {
		adds.Go(func() {
			if err := kubeconfig.Add(path, fmt.Sprint("cluster", i), newServer()); err != nil {
				t.Error(err)
			}
		})
	}
	adds.Wait()
	if contexts := add(t, path, "last", newServer()).Contexts; len(contexts) != 5 {
		t.Errorf("the contexts are %v", contexts)
	}
}

func answering(body string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, body) })
}

func TestTheContextOfARunningServerIsNotTaken(t *testing.T) {
	ours := answering(`{"gitVersion": "v1.34.0+mini-apiserver"}`)
	plain, secure := httptest.NewServer(ours), httptest.NewTLSServer(ours)
	authority, err := certutil.EncodeCertificates(secure.Certificate())
	if err != nil {
		t.Fatal(err)
	}
	for _, server := range []*httptest.Server{plain, secure} {
		path := fileWith(t, "")
		running := &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{CAData: authority}}
		add(t, path, "ours", running)
		for _, err := range []error{kubeconfig.Check(path, "ours"), kubeconfig.Add(path, "ours", newServer())} {
			if !errors.Is(err, kubeconfig.ErrInUse) || !strings.Contains(err.Error(), server.URL) {
				t.Errorf("got %v", err)
			}
		}
		add(t, path, "other", newServer())
		add(t, path, "ours", running)
		server.Close()
		add(t, path, "ours", newServer())
	}
}

func TestASuspendedServerKeepsItsContext(t *testing.T) {
	t.Parallel()
	suspended, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer suspended.Close()
	path := fileWith(t, "")
	add(t, path, "ours", &rest.Config{Host: "http://" + suspended.Addr().String()})
	if err := kubeconfig.Check(path, "ours"); !errors.Is(err, kubeconfig.ErrInUse) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherProgramOnTheOldPortDoesNotKeepTheContext(t *testing.T) {
	other := httptest.NewServer(answering("hello"))
	defer other.Close()
	path := fileWith(t, "")
	add(t, path, "ours", &rest.Config{Host: other.URL})
	add(t, path, "ours", newServer())
}
