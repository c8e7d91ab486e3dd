// Package child runs a user's command as if this program were not in between: it has the terminal, gets the signals,
// and its exit code becomes ours.
package child

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
)

// Run returns the command's exit code as a shell reports it, and an error too if it could not start.
// From then on this process outlasts the signals that it passes on, so that it can clean up.
func Run(args, env []string) (code int, err error) {
	command := exec.Command(args[0], args[1:]...)
	command.Env, command.Stdin, command.Stdout, command.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	err = run(command)
	switch state := command.ProcessState; {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return 127, err
	case state == nil:
		return 126, err
	case state.Sys().(syscall.WaitStatus).Signaled():
		return 128 + int(state.Sys().(syscall.WaitStatus).Signal()), nil
	default:
		return state.ExitCode(), nil
	}
}
