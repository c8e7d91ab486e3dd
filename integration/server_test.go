package integration

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
)

// patience bounds every wait. It is generous, because a passing test never uses it up.
const patience = time.Minute

var (
	serverBinary = buildOnce("..", "./cmd/mini-apiserver", "-tags", "grpcnotrace", "-ldflags=-w") // as make builds it
	// Only our own code is worth the race detector's cost. With no commit stamped in it, kubectl is linked only once.
	kubectlBinary = buildOnce(".", "./internal/kubectl", "-race=false", "-buildvcs=false", "-ldflags=-s")
)

// buildOnce builds into the project's bin folder, where an unchanged program is not linked again.
func buildOnce(module, pkg string, flags ...string) func(testing.TB) string {
	build := sync.OnceValues(func() (string, error) {
		path, err := filepath.Abs(filepath.Join("..", "bin", filepath.Base(pkg)))
		if err != nil {
			return "", err
		}
		if output, err := exec.Command("go", slices.Concat([]string{"build", "-C", module, "-o", path}, flags, []string{pkg})...).CombinedOutput(); err != nil {
			return "", fmt.Errorf("build %s: %w\n%s", pkg, err, output)
		}
		return path, nil
	})
	return func(t testing.TB) string {
		t.Helper()
		path, err := build()
		if err != nil {
			t.Fatal(err)
		}
		return path
	}
}

// output collects what a process prints while a test reads it.
type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// process is a running "mini-apiserver serve".
type process struct {
	t       testing.TB
	url     string
	home    string // for kubectl, so that it reads none of the user's files
	command *exec.Cmd
	log     output
	wait    func() error
}

// serve starts the binary on a free port, unless the flags name one, and returns when it is ready.
func serve(t testing.TB, flags ...string) *process {
	t.Helper()
	p := &process{t: t, home: t.TempDir()}
	p.command = exec.Command(serverBinary(t), append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	p.command.Env = append(os.Environ(), "XDG_DATA_HOME="+p.home)
	p.command.Stderr = &p.log
	stdout, err := p.command.StdoutPipe()
	if err == nil {
		err = p.command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	p.wait = sync.OnceValue(p.command.Wait)
	t.Cleanup(func() {
		if p.kill(); strings.Contains(p.log.String(), "WARNING: DATA RACE") { // a killed server's exit code cannot say so
			t.Error("the race detector reported on the server")
		}
		if t.Failed() {
			t.Logf("the server's log:\n%s", &p.log)
		}
	})

	line, err := bufio.NewReader(stdout).ReadString('\n')
	if errors.Is(err, io.EOF) {
		t.Fatalf("the server did not start: %v", p.wait())
	}
	p.url = strings.TrimSpace(line[strings.LastIndex(line, " "):])
	return p
}

// address returns what to pass to --listen for a restart at the same place.
func (p *process) address() string { return p.url[strings.Index(p.url, "//")+2:] }

// stop ends the server as a service manager would, and expects a clean exit.
func (p *process) stop() {
	p.t.Helper()
	if err := errors.Join(p.command.Process.Signal(syscall.SIGTERM), p.wait()); err != nil {
		p.t.Fatal(err)
	}
}

func (p *process) kill() {
	_ = p.command.Process.Kill()
	_ = p.wait()
}

func (p *process) config() *rest.Config { return &rest.Config{Host: p.url, QPS: -1} }

func (p *process) client() *kubernetes.Clientset { return kubernetes.NewForConfigOrDie(p.config()) }

func (p *process) kubectlCommand(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, kubectlBinary(p.t), append([]string{"--server", p.url}, args...)...)
	command.Env = []string{"HOME=" + p.home, "PATH=" + os.Getenv("PATH")}
	return command
}

// tryKubectl returns all that kubectl printed.
func (p *process) tryKubectl(stdin string, args ...string) (string, error) {
	kubectlBinary(p.t) // built before the clock starts
	ctx, cancel := context.WithTimeout(p.t.Context(), patience)
	defer cancel()
	command := p.kubectlCommand(ctx, args...)
	command.Stdin = strings.NewReader(stdin)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

// kubectlWith runs kubectl on some input, and fails the test if it fails.
func (p *process) kubectlWith(stdin string, args ...string) string {
	p.t.Helper()
	printed, err := p.tryKubectl(stdin, args...)
	if err != nil {
		p.t.Fatalf("kubectl %s: %v\n%s", strings.Join(args, " "), err, printed)
	}
	return printed
}

func (p *process) kubectl(args ...string) string {
	p.t.Helper()
	return p.kubectlWith("", args...)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), 20*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		return holds(), nil
	}) != nil {
		t.Fatalf("timed out waiting until %s", what)
	}
}

func wantText(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("no %q in:\n%s", fragment, text)
		}
	}
}
