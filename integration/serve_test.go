package integration

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/clientcmd"
)

func TestARestartKeepsEverythingAndInformersCarryOn(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	s := serve(t, "--data-dir", data, "--controllers", "none")
	s.kubectlWith(webPod, "apply", "-f", "-")
	s.kubectl("expose", "pod", "web", "--type", "NodePort")
	const summary = `{"node":{"nodeName":"worker","memory":{"availableBytes":18446744073709551615}},"pods":[]}`
	s.kubectlWith("---\n{apiVersion: v1, kind: Node, metadata: {name: worker}}", "create", "-f", "-")
	s.kubectlWith(summary, "create", "--raw", "/api/v1/nodes/worker/status/stats", "-f", "-")
	before := s.kubectl("get", "pods,services,nodes,namespaces", "-o", "yaml", "--show-managed-fields")

	factory := informers.NewSharedInformerFactory(s.client(), 0)
	configMaps := factory.Core().V1().ConfigMaps().Lister().ConfigMaps("default")
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	createAndSee := func(name string) {
		object := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if _, err := s.client().CoreV1().ConfigMaps("default").Create(t.Context(), object, metav1.CreateOptions{}); err != nil {
			t.Fatal(err)
		}
		eventually(t, "the informer has "+name, func() bool {
			_, err := configMaps.Get(name)
			return err == nil
		})
	}
	createAndSee("before")

	s.stop()
	s = serve(t, "--data-dir", data, "--controllers", "none", "--listen", s.address())
	if after := s.kubectl("get", "pods,services,nodes,namespaces", "-o", "yaml", "--show-managed-fields"); after != before {
		t.Errorf("before the restart:\n%s\nafter it:\n%s", before, after)
	}
	wantText(t, s.kubectl("get", "--raw", "/api/v1/nodes/worker/proxy/stats/summary"), summary)
	createAndSee("after")

	if info, err := os.Stat(filepath.Join(data, "mini-apiserver.db")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the data file: %v, %v", info, err)
	}
}

func TestServeSaysWhyItCannotStart(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	running := serve(t, "--data-dir", data)
	for want, flags := range map[string][]string{
		"another server is using":   {"--data-dir", data},
		"choose another port":       {"--in-memory", "--listen", running.address()},
		"for loopback only":         {"--in-memory", "--listen", "0.0.0.0:0"},
		"is not HOST:PORT":          {"--in-memory", "--listen", "8080"},
		"service cluster IP range":  {"--in-memory", "--service-cluster-ip-range", "10.0.0.0"},
		"service node port range":   {"--in-memory", "--service-node-port-range", "9-1"},
		"needs --tls":               {"--in-memory", "--token-auth-file", "tokens.csv"},
		"neither console nor json":  {"--in-memory", "--log-format", "xml"},
		"nonesuch":                  {"--in-memory", "--controllers", "nonesuch"},
		"3 nodes need":              {"--in-memory", "--controllers", "none", "--nodes", "3"},
		"none of the others can be": {"--in-memory", "--data-dir", data},
	} {
		wantText(t, refusalOf(t, flags...), want)
	}
}

func TestServeRefusesAKubeconfigBeforeItChangesAnything(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	values, inUse, data := filepath.Join(folder, "values.yaml"), filepath.Join(folder, "config"), filepath.Join(folder, "data")
	if err := os.WriteFile(values, []byte("replicas: 3\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	running := serve(t, "--in-memory", "--tls", "--kubeconfig", inUse)
	wantText(t, refusalOf(t, "--data-dir", data, "--kubeconfig", values), "not a kubeconfig")
	wantText(t, refusalOf(t, "--data-dir", data, "--kubeconfig", inUse), "another server is using it, at "+running.url)
	if _, err := os.Stat(data); !os.IsNotExist(err) {
		t.Errorf("the data folder was made: %v", err)
	}

	running.kill()
	next := serve(t, "--in-memory", "--kubeconfig", inUse)
	if config, err := clientcmd.BuildConfigFromFlags("", inUse); err != nil || config.Host != next.url {
		t.Errorf("the kubeconfig leads to %v: %v", config, err)
	}
}

func TestPlainHTTPHoldsANamedUserToItsRights(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory")
	s.kubectl("create", "rolebinding", "bob", "--clusterrole", "view", "--user", "bob")
	s.kubectl("get", "pods", "--as", "bob")
	if _, err := s.tryKubectl("", "get", "secrets", "--as", "bob"); err == nil {
		t.Error("a viewer read Secrets")
	}
	if _, err := s.tryKubectl("", "auth", "can-i", "delete", "nodes", "--as", "nobody"); err == nil {
		t.Error("nobody may delete nodes")
	}
	serve(t, "--test-controls").kubectl("get", "secrets", "--as", "nobody")
}

// refusalOf returns what serve prints when it does not start.
func refusalOf(t *testing.T, flags ...string) string {
	t.Helper()
	command := append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)
	binary := serverBinary(t)
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	printed, err := exec.CommandContext(ctx, binary, command...).CombinedOutput()
	if err == nil || ctx.Err() != nil {
		t.Errorf("serve %v started", flags)
	}
	return string(printed)
}
