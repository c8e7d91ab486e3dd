//go:build unix

package main

import (
	"bufio"
	"io"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
)

// startUntil returns once a command has printed a line with some text. It returns the rest of the output.
func (a account) startUntil(command *exec.Cmd, text string) io.Reader {
	a.t.Helper()
	pipe, err := command.StdoutPipe()
	a.check(err)
	command.Stderr = command.Stdout
	a.check(command.Start())
	a.t.Cleanup(func() { _ = command.Process.Kill() })
	output := bufio.NewReader(pipe)
	for line := ""; !strings.Contains(line, text); {
		line, err = output.ReadString('\n')
		a.check(err)
	}
	return output
}

func needHangups(t *testing.T) {
	t.Helper()
	if signal.Ignored(syscall.SIGHUP) {
		t.Skip("SIGHUP is ignored here, and so in every child")
	}
}

func TestExploreCleansUpAfterAHangup(t *testing.T) {
	needHangups(t)
	a := newAccount(t)
	command := a.command(a.exploreToy("--only", "*/fail")...)
	output := a.startUntil(command, "trying 1 plan")
	a.check(command.Process.Signal(syscall.SIGHUP))
	rest, _ := io.ReadAll(output)
	if err := command.Wait(); command.ProcessState.ExitCode() != 2 || !strings.Contains(string(rest), "not tried") {
		t.Errorf("got %v, and the output %q", err, rest)
	}
	a.wantEmpty("tmp")
}

func TestAHangupIsIgnoredUnderNohup(t *testing.T) {
	a := newAccount(t)
	command := a.command(a.exploreToy("--only", "*/crash")...)
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `trap "" HUP; exec "$@"`, "sh"}, command.Args...)
	output := a.startUntil(command, "running the scenario")
	a.check(command.Process.Signal(syscall.SIGHUP))
	rest, _ := io.ReadAll(output)
	if err := command.Wait(); err != nil || !strings.Contains(string(rest), "tried 1 of 1 plan") {
		t.Errorf("got %v, and the output %q", err, rest)
	}
}

func TestRunPassesAHangupOn(t *testing.T) {
	needHangups(t)
	a := newAccount(t)
	command := a.command("run", "--", "sh", "-c", `trap 'test -f "$KUBECONFIG" && exit 7' HUP; echo ready; sleep 60 & wait`)
	a.startUntil(command, "ready")
	a.check(command.Process.Signal(syscall.SIGHUP))
	if err := command.Wait(); command.ProcessState.ExitCode() != 7 {
		t.Errorf("got %v, want the exit code of the trap", err)
	}
	a.wantEmpty("tmp")
}
