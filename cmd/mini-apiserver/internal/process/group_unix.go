//go:build unix

package process

import (
	"io"
	"os/exec"
	"syscall"
)

// group is a process group. Its leader is a shell that kills it once its input ends, as it does even if this
// program is killed.
type group struct {
	leader *exec.Cmd
	input  io.Closer
}

func newGroup() (*group, error) {
	leader := exec.Command("/bin/sh", "-c", "trap '' INT TERM HUP; read line; kill -s KILL 0")
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &group{leader, input}, leader.Start()
}

func (g *group) start(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.leader.Process.Pid}
	return command.Start()
}

func (g *group) kill() {
	_ = syscall.Kill(-g.leader.Process.Pid, syscall.SIGKILL) // fails only if all have ended
	_ = g.input.Close()
	_ = g.leader.Wait()
}
