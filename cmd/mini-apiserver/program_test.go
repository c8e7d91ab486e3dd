//go:build unix

package main

import (
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// asProgram makes the test binary act as mini-apiserver, which saves linking that.
const asProgram = "MINI_APISERVER_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	if role := os.Getenv(toyRole); role != "" {
		if err := playToy(role); err != nil {
			log.Fatal(err)
		}
		return
	}
	os.Exit(m.Run())
}

// account is a home folder in which to run the program.
type account struct {
	t             *testing.T
	home, workDir string
}

func newAccount(t *testing.T) account {
	t.Parallel()
	a := account{t, t.TempDir(), t.TempDir()}
	a.check(os.Mkdir(a.path("tmp"), 0o700))
	return a
}

func (a account) path(name string) string { return filepath.Join(a.home, name) }

func (a account) check(err error) {
	a.t.Helper()
	if err != nil {
		a.t.Fatal(err)
	}
}

func (a account) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	a.check(err)
	command := exec.Command(self, args...)
	command.Dir = a.workDir
	command.Env = []string{asProgram + "=1", "PATH=" + os.Getenv("PATH"), "HOME=" + a.home, "XDG_DATA_HOME=" + a.home, "TMPDIR=" + a.path("tmp")}
	return command
}

// run checks the exit code and that the output has each fragment, and returns the output.
func (a account) run(args []string, code int, fragments ...string) string {
	a.t.Helper()
	command := a.command(args...)
	printed, err := command.CombinedOutput()
	if command.ProcessState.ExitCode() != code {
		a.t.Fatalf("%q: got %v, want the exit code %d:\n%s", args, err, code, printed)
	}
	for _, fragment := range fragments {
		if !strings.Contains(string(printed), fragment) {
			a.t.Errorf("%q: no %q in:\n%s", args, fragment, printed)
		}
	}
	return string(printed)
}

func (a account) wantEmpty(folder string) {
	a.t.Helper()
	if entries, err := os.ReadDir(a.path(folder)); err != nil || len(entries) > 0 {
		a.t.Errorf("%s holds %v: %v", folder, entries, err)
	}
}
