package child

import (
	"os"
	"os/exec"
	"os/signal"
)

// run passes nothing on, since the console sends Ctrl-C to all of its processes.
func run(command *exec.Cmd) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	return command.Run()
}
