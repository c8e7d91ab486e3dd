package servertest

import (
	"errors"
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
)

// stopPacingErrors removes client-go's second error handler. It compares the clock with that of the last error,
// which after a change of clocks means sleeping for years.
var stopPacingErrors = sync.OnceFunc(func() {
	if len(utilruntime.ErrorHandlers) > 1 {
		utilruntime.ErrorHandlers = append(utilruntime.ErrorHandlers[:1:1], utilruntime.ErrorHandlers[2:]...)
	}
})

// inVirtualTime calls f in a synctest bubble. Goroutines that f leaves blocked are no error, and a clock that
// cannot advance is an error rather than a hang.
func inVirtualTime(f func()) error {
	if strings.Contains(stackHeader(stacks(false)), "synctest bubble") {
		return errors.New("it makes its own virtual time, so call it outside synctest.Test")
	}
	stopPacingErrors()
	bubble, done := make(chan string, 1), make(chan error, 1)
	go func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil && !strings.Contains(fmt.Sprint(cause), "blocked goroutines remain") {
				err = fmt.Errorf("synctest: %v", cause)
			}
			done <- err
		}()
		// A T of its own, since a Ginkgo spec has none. Nothing is reported through it.
		synctest.Test(new(testing.T), func(*testing.T) {
			bubble <- bubbleName.FindString(stackHeader(stacks(false)))
			f()
			time.Sleep(time.Minute) // for goroutines in a back-off to see that they are to end
		})
	}()
	return watchClock(<-bubble, done)
}

var bubbleName = regexp.MustCompile(`synctest bubble \d+`)

// watchClock returns what done brings, unless the bubble has nothing to run and waits for the outside world.
func watchClock(bubble string, done <-chan error) error {
	const patience = 5 // seconds
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var culprit string
	for stuck := 0; stuck < patience; stuck++ {
		select {
		case err := <-done:
			return err
		case <-ticker.C:
		}
		if culprit = clockStopper(bubble); culprit == "" {
			stuck = -1
		}
	}
	return fmt.Errorf("the virtual clock cannot advance, because a goroutine waits for a port or for something "+
		"made outside the Controller function. With controller-runtime, set Metrics.BindAddress to \"0\", "+
		"and open no port for probes or webhooks.\n%s", culprit)
}

// clockStopper returns the stack of a goroutine that stops a bubble's clock, or "" if any of its goroutines can run.
func clockStopper(bubble string) (culprit string) {
	for stack := range strings.SplitSeq(stacks(true), "\n\n") {
		header := stackHeader(stack)
		switch {
		case bubbleName.FindString(header) != bubble, strings.Contains(header, "(durable)"):
		case strings.Contains(header, "[run"), strings.Contains(header, "[GC"), strings.Contains(header, "[preempted"):
			return ""
		case culprit == "" || strings.Contains(header, "IO wait"):
			culprit = stack
		}
	}
	return culprit
}

func stacks(all bool) string {
	size := 256 // enough for one header
	if all {
		size = 16 << 20
	}
	buffer := make([]byte, size)
	return string(buffer[:runtime.Stack(buffer, all)])
}

func stackHeader(stack string) string {
	header, _, _ := strings.Cut(stack, "\n")
	return header
}
