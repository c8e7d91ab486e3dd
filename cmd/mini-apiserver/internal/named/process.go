package named

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/gofrs/flock"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	pollInterval = 5 * time.Millisecond
	// stopTimeout is how long a server gets to stop before it is killed.
	stopTimeout = 15 * time.Second
)

// Lock makes the commands that change a cluster take turns. Unlocking a cluster that does not exist removes its folder.
func (c *Cluster) Lock(ctx context.Context) (unlock func(), err error) {
	lock := flock.New(c.path(commandLock))
	err = wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		if err := os.MkdirAll(c.dir, 0o700); err != nil {
			return false, err
		}
		return lock.TryLock() // it opens the file anew, which the last holder may have removed
	})
	return func() {
		_ = lock.Unlock()
		if !c.Exists() {
			_ = os.Remove(lock.Path())
			_ = os.Remove(c.dir) // it stays if the user has put something there
		}
	}, err
}

// Start runs this program in the background, with arguments that make it call [Cluster.Claim] and serve.
// It returns once that is ready, or else with the reason from its log. The caller holds the [Cluster.Lock].
func (c *Cluster) Start(ctx context.Context, args []string, stdin io.Reader) error {
	// From here on, these files can only be the new server's.
	for _, file := range []string{pidFile, kubeconfigFile, kubeconfigFile + ".lock"} {
		if err := os.Remove(c.path(file)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	_ = os.Rename(c.Log(), c.path(previousLog)) // there may be none
	log, err := os.OpenFile(c.Log(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	server := exec.Command(self, args...)
	server.Dir, server.Stdin, server.Stderr, server.SysProcAttr = c.dir, stdin, log, detached()
	if err := server.Start(); err != nil {
		return err
	}

	alive, exited := context.WithCancelCause(ctx)
	defer exited(nil)
	done := make(chan struct{})
	go func() {
		exited(server.Wait())
		close(done)
	}()
	if c.waitUntil(alive, Running) == nil {
		return nil
	}
	_ = server.Process.Kill()
	<-done
	text, _ := os.ReadFile(c.Log())
	if reason := strings.TrimSpace(string(text)); reason != "" && ctx.Err() == nil {
		return errors.New(strings.TrimPrefix(reason, "mini-apiserver: "))
	}
	return context.Cause(alive)
}

// Claim is for the server. It keeps the lock reachable, and leaves it to the system to release when it ends.
func (c *Cluster) Claim(ctx context.Context) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	lock := flock.New(c.path(serverLock))
	if _, err := lock.TryLockContext(ctx, pollInterval); err != nil { // whoever asks for the state holds it for a moment
		return nil, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	return lock, os.WriteFile(c.path(pidFile), []byte(strconv.Itoa(os.Getpid())+"\n"), 0o600)
}

// Stop ends the server, if it runs, and waits for that. The caller holds the [Cluster.Lock].
func (c *Cluster) Stop(ctx context.Context) error {
	if state, err := c.State(); err != nil || state == Stopped {
		return err
	}
	text, err := os.ReadFile(c.path(pidFile))
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	if err != nil || pid <= 0 {
		return fmt.Errorf("%s holds no process id", c.path(pidFile))
	}
	server, err := os.FindProcess(pid)
	if err != nil {
		return err
	}
	if server.Signal(syscall.SIGTERM) == nil { // Windows has no such signal
		grace, cancel := context.WithTimeout(ctx, stopTimeout)
		defer cancel()
		if err := c.waitUntil(grace, Stopped); !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	if err := server.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop the process %d: %w", pid, err)
	}
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return c.waitUntil(ctx, Stopped)
}

func (c *Cluster) waitUntil(ctx context.Context, wanted State) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, true, func(context.Context) (bool, error) {
		state, err := c.State()
		return state == wanted, err
	})
}
