package servertest

import (
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/harness"
)

// Entry is a request or a change. Both have a Time, User, Agent, Verb, Resource, Namespace and Name.
// A request adds its Code and the Fault that hit it; a change its ResourceVersion and, for an update, a Diff.
type Entry = harness.Entry

// BuiltIn is the User of the built-in controllers' writes, and of the changes that the server itself makes.
// Faults and [Server.Requests] leave those writes out unless their [Match] names it.
const BuiltIn = harness.BuiltIn

// Requests returns the requests about resources that match, oldest first.
func (s *Server) Requests(t testing.TB, m Match) []Entry {
	t.Helper()
	s.validate(t, m)
	return s.harness.Requests(m)
}

// Changes returns the changes to objects that match, oldest first. Their verbs are create, update and delete.
func (s *Server) Changes(t testing.TB, m Match) []Entry {
	t.Helper()
	s.validate(t, m)
	return s.harness.Changes(m)
}

func (s *Server) validate(t testing.TB, m Match) {
	t.Helper()
	if err := s.harness.Validate(m); err != nil {
		t.Fatal(err)
	}
}

// Timeline returns the writes, failures and faults so far, with diffs, for a person to read. Its form may change.
func (s *Server) Timeline() string { return s.harness.Timeline() }

// AssertQuiet waits until nothing but Leases has been written for a whole period. It ends the test, naming the object
// and its writers, if one object is written 100 times meanwhile, or if there is no quiet within 100 periods.
func (s *Server) AssertQuiet(t testing.TB, period time.Duration) {
	t.Helper()
	if err := s.harness.WaitQuiet(t.Context(), period); err != nil {
		t.Fatal(err)
	}
}

// Rules returns the least RBAC rules that allow the requests that a user has made: under each namespace those for
// a Role, and under "" those for a ClusterRole. They name no objects.
func (s *Server) Rules(user string) map[string][]rbacv1.PolicyRule { return s.harness.Rules(user) }
