package servertest

import (
	"sync"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server/internal/testcontrols"
)

type (
	// Fault is a way for the server to misbehave: an Effect On the requests that match, after Skip of them and at
	// most Times times (zero for all). Error is for [Fail]; Duration is for [Delay] and [HoldEvents].
	Fault = testcontrols.Fault
	// Match picks requests or changes by Verb, Resource, Namespace, Name and User. An empty field matches anything.
	// The verb "write" stands for all that write. A resource is written "pods", "pods/status" or "deployments.apps".
	Match = testcontrols.Match
	// Effect is what a [Fault] does.
	Effect = testcontrols.Effect
)

// The effects on requests.
const (
	// Fail answers with the fault's Error, or with 500, and does nothing.
	Fail = testcontrols.Fail
	// Conflict answers as if the object had been changed meanwhile.
	Conflict = testcontrols.Conflict
	// Throttle answers 429, with a Retry-After of one second.
	Throttle = testcontrols.Throttle
	// Delay serves the request after the fault's Duration.
	Delay = testcontrols.Delay
	// LoseAnswer serves the request, and breaks the connection in place of answering.
	LoseAnswer = testcontrols.LoseAnswer
)

// The effects on watches, those that are open as well as new ones.
const (
	// DropWatch ends the watch. The client can resume it.
	DropWatch = testcontrols.DropWatch
	// HoldEvents makes the client's cache stale: events wait until the fault is lifted or, if it has one, for its Duration.
	HoldEvents = testcontrols.HoldEvents
	// ExpireHistory ends open watches with 410, and new ones that resume from before the fault. The client has to list.
	ExpireHistory = testcontrols.ExpireHistory
)

// Inject puts a fault in force until lift is called or the test ends. If it has hit nothing by then, the test fails.
// Where faults overlap, a request is hit by the oldest. Built-in controllers make no requests, so none hits them.
func (s *Server) Inject(t testing.TB, fault Fault) (lift func()) {
	t.Helper()
	id, err := s.controls.Inject(fault)
	if err != nil {
		t.Fatalf("inject a fault: %v", err)
	}
	liftOnce := sync.OnceFunc(func() {
		if _, err := s.controls.Lift(id); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(liftOnce)
	return liftOnce
}
