package servertest

import (
	"sync/atomic"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/internal/harness"
)

type (
	// Fault is a way for the server to misbehave: an Effect On the requests that match, after Skip of them and at
	// most Times times (zero for all). Error is for [Fail]; Duration is for [Delay] and [HoldEvents].
	Fault = harness.Fault
	// Match picks requests or changes by Verb, Resource, Namespace, Name and User. An empty field matches anything.
	// The verb "write" stands for all that write. A resource is written "pods", "pods/status" or "deployments.apps".
	Match = harness.Match
	// Effect is what a [Fault] does.
	Effect = harness.Effect
)

// The effects on requests.
const (
	// Fail responds with the fault's Error, or with 500, and does nothing.
	Fail = harness.Fail
	// Conflict responds 409. It first writes to the object, if there is one, so that its watchers get an event.
	Conflict = harness.Conflict
	// Throttle responds 429, with a Retry-After of one second.
	Throttle = harness.Throttle
	// Delay serves the request after the fault's Duration.
	Delay = harness.Delay
	// LoseAnswer serves the request, and breaks the connection in place of responding.
	LoseAnswer = harness.LoseAnswer
)

// The effects on watches, those that are open as well as new ones.
const (
	// DropWatch ends the watch. The client can resume it.
	DropWatch = harness.DropWatch
	// HoldEvents makes the client's cache stale: events wait until the fault is lifted or, if it has one, for its Duration.
	HoldEvents = harness.HoldEvents
	// ExpireHistory ends open watches with 410, and new ones that resume from before the fault. The client has to list.
	ExpireHistory = harness.ExpireHistory
)

// Inject puts a fault in force until lift is called or the test ends. If it has hit nothing by then, the test fails.
// Where faults overlap, a request is hit by the oldest. The built-in controllers are spared, unless the fault's User
// is [BuiltIn]: then it hits their writes.
func (s *Server) Inject(t testing.TB, fault Fault) (lift func()) {
	t.Helper()
	id, err := s.harness.Inject(fault)
	if err != nil {
		t.Fatalf("inject a fault: %v", err)
	}
	var lifted atomic.Bool
	lift = func() {
		t.Helper()
		if lifted.Swap(true) {
			return
		}
		if _, err := s.harness.Lift(id); err != nil {
			t.Error(err)
		}
	}
	t.Cleanup(lift)
	return lift
}
