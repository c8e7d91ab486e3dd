package servertest

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/internal/harness"
)

// EachCrashPoint finds what a controller does when any one of its writes goes wrong. The body must pass its Option to
// [Start], run the controller as the given user, and check the outcome.
//
// The body runs once on t itself, without a fault, to count the user's writes that change something (Leases and
// Events aside). Then it runs twice for each of them, as subtests named like "create-pods-2-fail" and
// "create-pods-2-lose-answer": the second create of a pod is refused, or is made without the controller learning so.
//
// If the user watches that resource, a lost response has a subtest of its own, "lagging-cache", in which the watch
// does not show the write until the controller has had the chance to repeat it. After the first failure the body
// runs once more, as "without-fault", so that no fault is blamed for a body that fails anyway.
func EachCrashPoint(t *testing.T, user string, body func(t *testing.T, crash Option)) {
	t.Helper()
	// Were this a subtest, -run would skip it when it picks one of the others.
	baseline := &crashRun{}
	baseline.run(t, body)
	if t.Failed() {
		return
	}
	baseline.passed = true
	points := baseline.server.harness.CrashPoints(user)
	if len(points) == 0 {
		t.Fatalf("the user %q changed nothing, so there is no crash point; give the controller ConfigFor(%[1]q)", user)
	}

	controlled := false
	for _, point := range points {
		for _, effect := range []Effect{Fail, LoseAnswer} {
			if runCrashPoint(t, harness.Crash{At: point, Effect: effect}, body) || controlled {
				continue
			}
			controlled = true
			if !t.Run("without-fault", func(t *testing.T) { new(crashRun).run(t, body) }) {
				t.Fatal("the body also fails without a fault when it runs again, so no fault is to blame")
			}
		}
	}
}

// runCrashPoint runs the body as a subtest, and reports whether that passed.
func runCrashPoint(t *testing.T, crash harness.Crash, body func(*testing.T, Option)) bool {
	t.Helper()
	resource := strings.ReplaceAll(crash.At.Resource, "/", "-")
	return t.Run(fmt.Sprintf("%s-%s-%d-%s", crash.At.Verb, resource, crash.At.Ordinal, crash.Effect), func(t *testing.T) {
		(&crashRun{crash: crash}).run(t, body)
		if crash.Effect == LoseAnswer && crash.At.Watched && !t.Failed() {
			crash.Lag = true
			t.Run("lagging-cache", func(t *testing.T) { (&crashRun{crash: crash}).run(t, body) })
		}
	})
}

// crashRun is one run of the body of [EachCrashPoint]. Its crash is zero in a run without a fault.
type crashRun struct {
	crash  harness.Crash
	server *Server
	passed bool
}

func (c *crashRun) run(t *testing.T, body func(*testing.T, Option)) {
	t.Helper()
	body(t, Option{func(s *settings) { s.crash = c }})
	if c.server == nil {
		t.Fatal("the body of EachCrashPoint did not pass its option to servertest.Start")
	}
}

// isPassedBaseline reports a run that has no part in the failure of its test. Like join, it can be called on nil.
func (c *crashRun) isPassedBaseline() bool { return c != nil && c.passed }

func (c *crashRun) join(t testing.TB, s *Server) {
	t.Helper()
	if c == nil {
		return
	}
	c.server = s
	if c.crash.Effect == "" {
		return
	}
	var hit atomic.Pointer[string]
	c.crash.OnHit = func(write string) { hit.Store(&write) }
	s.harness.InjectCrash(c.crash)
	t.Cleanup(func() {
		t.Helper()
		switch write := hit.Load(); {
		case write == nil && t.Failed():
			t.Log("this run did not reach its crash point, so it failed without a fault")
		case write == nil: // a controller may do in one write what took it two before
			t.Log("this run did not reach its crash point")
		case t.Failed():
			t.Logf("the fault, %s, hit %s", c.crash.Effect, *write)
		}
	})
}
