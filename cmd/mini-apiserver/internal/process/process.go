// Package process runs a command in the background so that it can be killed at any moment, with all that it has
// started, and so that none of those outlives this program.
package process

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

// Command is what to run.
type Command struct {
	Args, Env []string
	// Output, if set, gets all that the command prints.
	Output io.Writer
	// OnStart, if set, gets a function that reports whether any of the command's threads wants a CPU.
	OnStart func(isBusy func() bool)
}

// Run returns once the command has ended, or has been killed because ctx has. An error ends with its last output.
func (c Command) Run(ctx context.Context) error {
	group, err := newGroup()
	if err != nil {
		return err
	}
	kill := sync.OnceFunc(group.kill)
	defer kill()
	reader, writer, err := os.Pipe()
	if err != nil {
		return err
	}
	defer reader.Close()
	command := exec.Command(c.Args[0], c.Args[1:]...)
	command.Env, command.Stdout, command.Stderr = c.Env, writer, writer
	err = group.start(command)
	_ = writer.Close() // the command has its own copy
	if err != nil {
		return err
	}
	if c.OnStart != nil {
		c.OnStart(func() bool { return isBusy(command.Process.Pid) })
	}
	output := make(chan string, 1)
	go func() { output <- readTail(reader, c.Output) }()

	stopWatching := context.AfterFunc(ctx, func() { killTree(command.Process) })
	err = command.Wait()
	stopWatching()
	kill()
	// The pipe ends with the last of the processes, so by then their ports are free.
	var tail string
	select {
	case tail = <-output:
	case <-time.After(5 * time.Second):
	}
	if err != nil && tail != "" {
		return fmt.Errorf("%w; its last output:\n%s", err, tail)
	}
	return err
}

// readTail returns the last lines, indented. A panic counts from its first line, which says the most.
func readTail(r io.Reader, copyTo io.Writer) string {
	const maxLines, maxLineBytes = 12, 400
	if copyTo != nil {
		r = io.TeeReader(r, copyTo)
	}
	var lines []string
	panicked := false
	for in := bufio.NewReader(r); ; {
		line, err := in.ReadString('\n')
		if strings.HasPrefix(line, "panic: ") && !panicked {
			lines, panicked = nil, true
		}
		if line = strings.TrimRight(line, "\r\n"); line != "" && (!panicked || len(lines) < maxLines) {
			line = strings.ToValidUTF8(line[:min(len(line), maxLineBytes)], "")
			lines = append(lines[max(0, len(lines)-maxLines+1):], "    "+line)
		}
		if err != nil {
			return strings.Join(lines, "\n")
		}
	}
}
