//go:build unix

package child

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"k8s.io/apimachinery/pkg/util/wait"
)

// groupTimeout is how long the processes that a command leaves behind get to end.
const groupTimeout = 5 * time.Second

// run gives the command a process group, so that signals reach its children too: "go run" and make pass none on.
// At a terminal it stays in our group instead, which it needs for reading and for job control.
func run(command *exec.Cmd) error {
	_, err := foregroundGroup()
	atTerminal := err == nil
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: !atTerminal}
	endWithParent(command.SysProcAttr)
	runtime.LockOSThread() // that follows the thread
	defer runtime.UnlockOSThread()

	signals := make(chan os.Signal, 8)
	signal.Notify(signals, unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2)
	if !signal.Ignored(unix.SIGHUP) { // as under nohup
		signal.Notify(signals, unix.SIGHUP)
	}
	if err := command.Start(); err != nil {
		return err
	}
	target := -command.Process.Pid
	if atTerminal {
		target = command.Process.Pid
	}
	done := make(chan error, 1)
	go func() { done <- command.Wait() }()
	for asked := false; ; {
		select {
		case received := <-signals:
			asked = asked || received == unix.SIGINT || received == unix.SIGTERM
			if !isFromKeyboard(received) {
				_ = unix.Kill(target, received.(unix.Signal)) // fails only if it has ended
			}
		case err := <-done:
			if !atTerminal {
				endGroup(target, asked)
			}
			return err
		}
	}
}

func foregroundGroup() (int, error) { return unix.IoctlGetInt(unix.Stdin, unix.TIOCGPGRP) }

// isFromKeyboard reports a signal that the terminal has sent to the command too. Many programs take a second one for
// an order to exit at once.
func isFromKeyboard(received os.Signal) bool {
	group, err := foregroundGroup()
	return err == nil && group == unix.Getpgrp() && (received == unix.SIGINT || received == unix.SIGQUIT)
}

// endGroup ends what is left of a process group, which may have been asked to stop already.
func endGroup(target int, asked bool) {
	if !asked {
		_ = unix.Kill(target, unix.SIGTERM)
	}
	isGone := func(context.Context) (bool, error) { return unix.Kill(target, 0) != nil, nil }
	if wait.PollUntilContextTimeout(context.Background(), 10*time.Millisecond, groupTimeout, true, isGone) != nil {
		_ = unix.Kill(target, unix.SIGKILL)
	}
}
