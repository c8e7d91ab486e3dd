//go:build unix

package process

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A FIFO ends for its reader only when the last process that holds it has.
func TestNoGrandchildOutlivesTheRun(t *testing.T) {
	const parentRole = "PROCESS_TEST_FIFO"
	command := func(fifo string) Command {
		return Command{Args: []string{"sh", "-c", `(echo ready; sleep 600) >"$0" & wait`, fifo}}
	}
	if fifo := os.Getenv(parentRole); fifo != "" {
		must(t, command(fifo).Run(t.Context()))
	}
	runUnder := func(wrapper ...string) func(string) func() {
		return func(fifo string) func() {
			ctx, cancel := context.WithCancel(t.Context())
			go func() { _ = Command{Args: append(wrapper, command(fifo).Args...)}.Run(ctx) }()
			return cancel
		}
	}
	starts := map[string]func(fifo string) (end func()){
		"the context ends": runUnder(),
		"the parent is killed": func(fifo string) func() {
			parent := exec.Command(os.Args[0], "-test.run=^TestNoGrandchild")
			parent.Env = append(os.Environ(), parentRole+"="+fifo)
			must(t, parent.Start())
			return func() {
				must(t, parent.Process.Kill())
				_ = parent.Wait()
			}
		},
	}
	if runtime.GOOS == "linux" {
		starts["it has left the process group"] = runUnder("timeout", "600")
	}
	for name, start := range starts {
		fifo := filepath.Join(t.TempDir(), "fifo")
		must(t, syscall.Mkfifo(fifo, 0o600))
		end := start(fifo)
		file, err := os.Open(fifo)
		must(t, err)
		lines := bufio.NewReader(file)
		_, err = lines.ReadString('\n')
		must(t, err)
		end()
		if _, err := lines.ReadByte(); err != io.EOF {
			t.Errorf("when %s, the FIFO gave %v", name, err)
		}
		must(t, file.Close())
	}
}

func TestAScriptRunsAsUsersSaveIt(t *testing.T) {
	const body = "echo \"$(basename \"$0\")\"\nfalse\necho too far\n"
	utf16 := []byte{0xff, 0xfe}
	for _, b := range []byte(body) {
		utf16 = append(utf16, b, 0)
	}
	for name, text := range map[string]string{
		"bare":    body,
		"shebang": "#!/usr/bin/env sh\n" + body,
		"windows": "\ufeff" + strings.ReplaceAll("#!/bin/sh\n"+body, "\n", "\r\n"),
		"utf-16":  string(utf16),
		"pipe":    body,
	} {
		path := filepath.Join(t.TempDir(), name)
		if name == "pipe" {
			must(t, syscall.Mkfifo(path, 0o600))
			go func() { _ = os.WriteFile(path, []byte(text), 0o600) }()
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
		args, err := ScriptArgs(path)
		must(t, err)
		want := "exit status 1; its last output:\n    " + name
		if err := (Command{Args: args}).Run(t.Context()); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", name, err, want)
		}
	}
}
