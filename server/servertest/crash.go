package servertest

import (
	"fmt"
	"strings"
	"testing"
)

// EachCrashPoint finds what a controller does when any one of its writes goes wrong. The body must pass its Option to
// [Start], run the controller as the given user, and check the outcome.
//
// The body runs once on t itself, without a fault, to count the user's writes that change something (Leases and
// Events aside). Then it runs twice for each of them, as subtests named like "create-pods-2-fail" and
// "create-pods-2-lose-answer": the second create of a pod is refused, or is made without the controller learning so.
func EachCrashPoint(t *testing.T, user string, body func(t *testing.T, crash Option)) {
	t.Helper()
	// Were this a subtest, -run would skip it when it picks one of the others.
	baseline := &crashRun{}
	baseline.run(t, body)
	if t.Failed() {
		return
	}
	baseline.passed = true
	writes := baseline.server.harness.Effective(Match{User: user})
	if len(writes) == 0 {
		t.Fatalf("the user %q changed nothing, so there is no crash point; give the controller ConfigFor(%[1]q)", user)
	}

	// Counting each kind of write apart keeps a name's meaning when concurrent writes come in another order.
	counts := map[Match]int{}
	for _, write := range writes {
		kind := Match{User: user, Verb: write.Verb, Resource: write.Resource}
		counts[kind]++
		for _, effect := range []Effect{Fail, LoseAnswer} {
			point := &crashRun{fault: &Fault{Effect: effect, On: kind, Skip: counts[kind] - 1, Times: 1}}
			name := fmt.Sprintf("%s-%s-%d-%s", kind.Verb, strings.ReplaceAll(kind.Resource, "/", "-"), counts[kind], effect)
			t.Run(name, func(t *testing.T) { point.run(t, body) })
		}
	}
}

// crashRun is one run of the body of [EachCrashPoint]. Without a fault it is the baseline.
type crashRun struct {
	fault  *Fault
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
	if c.fault == nil {
		return
	}
	id, err := s.harness.InjectCrashPoint(*c.fault)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		// A controller may do in one write what took it two before, and that is no fault of the test.
		if _, err := s.harness.Lift(id); err != nil {
			t.Logf("this run did not reach its crash point: %v", err)
		}
	})
}
