//go:build unix

package main

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// do runs a command line that has no quotes, and deletes the cluster dev when the test ends.
func (a account) do(line string, code int, fragments ...string) string {
	a.t.Helper()
	if strings.HasPrefix(line, "up dev") {
		a.t.Cleanup(func() { _ = a.command("down", "dev", "--delete").Run() })
	}
	return a.run(strings.Fields(line), code, fragments...)
}

// call sends a request to the current context, checks its status, and returns the server's URL.
func (a account) call(method, path string, want int) string {
	a.t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", a.path(".kube/config"))
	a.check(err)
	client, err := rest.HTTPClientFor(config)
	a.check(err)
	request, err := http.NewRequest(method, config.Host+path, nil)
	a.check(err)
	response, err := client.Do(request)
	a.check(err)
	if _ = response.Body.Close(); response.StatusCode != want {
		a.t.Errorf("%s %s: got %s, want %d", method, path, response.Status, want)
	}
	return config.Host
}

func TestANamedClusterComesBackAsItWas(t *testing.T) {
	const configMaps = "/api/v1/namespaces/default/configmaps/"
	a := newAccount(t)
	a.check(os.WriteFile(filepath.Join(a.workDir, "tokens.csv"), []byte("a,b,c\n"), 0o600))
	manifest := "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}\n"
	a.check(os.WriteFile(filepath.Join(a.workDir, "m.yaml"), fmt.Appendf(nil, manifest+manifest, "kept", "deleted"), 0o600))
	a.do("up dev --load m.yaml --token-auth-file tokens.csv --kubernetes-version 1.32", 0, "mini-dev")
	url := a.call("DELETE", configMaps+"deleted", 200)
	a.do("up dev", 0, "already running")
	a.do("up dev --load m.yaml", 0, "already running", "Nothing was loaded")
	a.do("up dev --nodes 2", 1, "already running, with other flags")
	a.do("list", 0, "running", "v1.32.", url, "clusters/dev/log")
	a.run([]string{"run", "--cluster", "dev", "sh", "-c", `cat "$KUBECONFIG"`}, 0, url)

	a.do("down dev", 0)
	a.do("run --cluster dev true", 1, "is stopped")
	a.workDir = t.TempDir()
	a.do("up dev --nodes 2", 0, url)
	a.do("list", 0, "v1.32.")
	a.call("GET", configMaps+"kept", 200)
	a.call("GET", configMaps+"deleted", 404)

	a.do("down dev", 0)
	squatter, err := net.Listen("tcp", strings.TrimPrefix(url, "https://"))
	a.check(err)
	defer squatter.Close()
	a.do("up dev --controllers nonesuch", 1, `no controller "nonesuch"`, "--nodes, --token-auth-file; --forget")
	a.do("up dev --forget token-auth-file", 0)
	a.call("GET", configMaps+"kept", 200)

	a.do("down dev --delete", 0)
	a.wantEmpty("mini-apiserver/clusters")
	if left, _ := os.ReadFile(a.path(".kube/config")); strings.Contains(string(left), "mini-dev") {
		t.Errorf("the kubeconfig holds %s", left)
	}
}

func TestANamedClusterForgetsGates(t *testing.T) {
	const gated = "/apis/networking.k8s.io/v1/servicecidrs"
	a := newAccount(t)
	a.do("up dev --kubernetes-version 1.30 --feature-gates ValidatingAdmissionPolicy=true,SidecarContainers=false", 0)
	for _, step := range []struct {
		flags string
		want  int
	}{
		{"--kubernetes-version 1.33", 200},
		{"--feature-gates MultiCIDRServiceAllocator=false", 404},
		{"--feature-gates=", 200},
		{"--feature-gates MultiCIDRServiceAllocator=false", 404},
		{"--forget feature-gates", 200},
	} {
		a.do("down dev", 0)
		a.do("up dev "+step.flags, 0)
		a.call("GET", gated, step.want)
	}
}

func TestAfterACrashNoOtherProcessIsSignalledAndTheUsersFolderStays(t *testing.T) {
	a := newAccount(t)
	a.do("up dev --data-dir mine", 0)
	pidFile := a.path("mini-apiserver/clusters/dev/pid")
	text, err := os.ReadFile(pidFile)
	a.check(err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	a.check(err)
	a.check(syscall.Kill(pid, syscall.SIGKILL))
	a.check(wait.PollUntilContextTimeout(t.Context(), 5*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		return strings.Contains(a.do("list", 0), "stopped"), nil
	}))

	bystander := exec.Command("cat")
	stdin, err := bystander.StdinPipe()
	a.check(err)
	a.check(bystander.Start())
	a.check(os.WriteFile(pidFile, []byte(strconv.Itoa(bystander.Process.Pid)), 0o600))
	a.do("down dev", 0)
	a.do("up dev", 0)
	a.do("down dev --delete", 0, "left as it is")
	a.check(stdin.Close())
	a.check(bystander.Wait())
	_, err = os.Stat(filepath.Join(a.workDir, "mine", "mini-apiserver.db"))
	a.check(err)
}

func TestUpLoadsStandardInput(t *testing.T) {
	a := newAccount(t)
	t.Cleanup(func() { a.do("down --delete", 0) })
	command := a.command("up", "--in-memory", "--load", "-")
	command.Stdin = strings.NewReader("apiVersion: v1\nkind: Namespace\nmetadata: {name: a}")
	a.check(command.Run())
	a.call("GET", "/api/v1/namespaces/a", 200)
	a.do("down", 0)
	a.do("up", 0, "mini-default")
}

func TestUpReturnsOnceWhatItLoadedRuns(t *testing.T) {
	a := newAccount(t)
	a.check(os.WriteFile(filepath.Join(a.workDir, "db.yaml"), []byte(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 10
  selector: {matchLabels: {app: db}}
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: c, image: i}]}}
`), 0o600))
	a.do("up dev --in-memory --load db.yaml", 0)
	a.call("GET", "/api/v1/namespaces/default/pods/db-9", 200)
}

func TestServeFindsAnUnwritableKubeconfigBeforeItOpensTheData(t *testing.T) {
	a := newAccount(t)
	a.check(os.Symlink("missing", filepath.Join(a.workDir, "folder"))) // root too can make no file in it
	a.do("serve --listen 127.0.0.1:0 --kubeconfig folder/config --data-dir "+a.path("tmp"), 1, "cannot be written")
	a.wantEmpty("tmp")
}

func TestAnUpThatFailsLeavesNothing(t *testing.T) {
	a := newAccount(t)
	const foreign = `{kind: Config, users: [{name: mini-prod, user: {token: sesame}}]}`
	a.check(os.WriteFile(filepath.Join(a.workDir, "config"), []byte(foreign), 0o600))
	a.do("up prod --kubeconfig config", 1, "belongs to another cluster")
	a.do("up dev --load missing.yaml", 1, "missing.yaml")
	a.do("up ../dev", 1, "cannot name a cluster")
	a.do("down dev", 1, `no cluster "dev"`)
	a.wantEmpty("mini-apiserver/clusters")
}
