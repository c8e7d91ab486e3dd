//go:build unix

package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func TestRunReportsTheExitCodeAndLeavesNothing(t *testing.T) {
	a := newAccount(t)
	a.run([]string{"run", "--", "sh", "-c", `cat "$KUBECONFIG"; exit 7`}, 7, "server: https://127.0.0.1:")
	a.run([]string{"run", "sh", "-c", "kill -KILL $$"}, 137)
	a.run([]string{"run", "--", "nonesuch"}, 127, "nonesuch")
	for flags, want := range map[string]string{
		"--cluster dev":           `no cluster "dev"`,
		"--cluster dev --nodes 2": "--nodes is for a throw-away cluster",
		"--as web":                "not NAMESPACE/DEPLOYMENT",
		"--as default/web":        `"web" not found`,
		"--as=":                   "--as is empty",
	} {
		a.run(strings.Fields("run "+flags+" -- true"), 1, want)
	}
	a.check(os.Remove(a.path("tmp")))
	a.wantEmpty(".")
}

func TestRunPassesASignalToTheCommandsChildren(t *testing.T) {
	a := newAccount(t)
	const inner = `trap "echo stopping; exit" TERM; echo ready; sleep 60 & wait`
	command := a.command("run", "--", "sh", "-c", "sh -c '"+inner+"'; true")
	stdout, err := command.StdoutPipe()
	a.check(err)
	a.check(command.Start())
	lines := bufio.NewReader(stdout)
	_, err = lines.ReadString('\n')
	a.check(err)
	a.check(command.Process.Signal(syscall.SIGTERM))
	rest, _ := io.ReadAll(lines)
	if err := command.Wait(); command.ProcessState.ExitCode() != 143 || string(rest) != "stopping\n" {
		t.Errorf("got %v, and the output %q", err, rest)
	}
	a.wantEmpty("tmp")
}

func TestRunAsGivesTheContainersEnvironmentAndACertificate(t *testing.T) {
	a := newAccount(t)
	a.check(os.WriteFile(filepath.Join(a.workDir, "web.yaml"), []byte(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: c, image: i, env: [{name: MODE, value: fast}, {name: HOME, value: /app}, {name: KUBECONFIG, value: /k}]}]}
`), 0o600))
	const script = `echo $MODE $HOME; cat "$KUBECONFIG" "$TMPDIR/k8s-webhook-server/serving-certs/tls.crt"`
	printed := a.run([]string{"run", "--load", "web.yaml", "--as", "default/web", "--", "sh", "-c", script}, 0,
		"fast "+a.home, "token: eyJ", "namespace: default", "BEGIN CERTIFICATE")
	if strings.Contains(printed, "client-key") {
		t.Error("the command has the admin's key")
	}
	a.wantEmpty("tmp")
}
