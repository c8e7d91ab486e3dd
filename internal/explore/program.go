package explore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

// Program is the controller, or a part of the scenario. It must return soon after ctx ends.
type Program func(ctx context.Context, session *Session) error

// Session is one start of a [Program].
type Session struct {
	// Endpoint is the program's own way to the cluster. It is closed once the program has returned.
	*cluster.Endpoint
	// Cluster serves an admin, unobserved. It is for setting the program up.
	Cluster http.Handler

	isBusy atomic.Pointer[func() bool]
	cancel context.CancelFunc
	done   chan struct{}
	err    error // set before done is closed
}

// SetBusy gives a way to tell whether the program wants a CPU. Time in which it does is not counted as silence.
func (s *Session) SetBusy(isBusy func() bool) { s.isBusy.Store(&isBusy) }

func (r *run) launch(program Program, handler http.Handler) *Session {
	s := &Session{Endpoint: cluster.Serve(handler, nil), Cluster: r.cluster, done: make(chan struct{})}
	ctx, cancel := context.WithCancel(r.ctx)
	s.cancel = cancel
	go func() {
		defer close(s.done)
		defer func() {
			if cause := recover(); cause != nil {
				s.err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
			}
		}()
		s.err = errors.New("its goroutine was ended, as by t.Fatal")
		s.err = program(ctx, s)
	}()
	return s
}

func (s *Session) busy() bool {
	isBusy := s.isBusy.Load()
	return isBusy != nil && (*isBusy)()
}

// stop gives up on a program that does not return. Without its endpoint it can do no more harm.
func (s *Session) stop() {
	s.cancel()
	select {
	case <-s.done:
	case <-time.After(time.Minute):
	}
	_ = s.Close() // a run is no worse for a port that fails to close
}
