package harness

import (
	"net/http"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
)

func TestRulesAreTheLeastThatAllowAUsersRequests(t *testing.T) {
	type rules = map[string][]rbacv1.PolicyRule
	type call struct {
		user, verb, resource, namespace string
		initialEvents, created          bool
	}
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	alice := func(verb, resource, namespace string) call {
		return call{user: "alice", verb: verb, resource: resource, namespace: namespace}
	}
	for name, test := range map[string]struct {
		calls []call
		want  rules
	}{
		"verbs are gathered and sorted": {
			[]call{alice("list", "pods", "a"), alice("get", "pods", "a"), alice("get", "deployments.apps/scale", "a")},
			rules{"a": {rule("apps", "deployments/scale", "get"), rule("", "pods", "get", "list")}},
		},
		"what is held everywhere is not repeated": {
			[]call{alice("list", "pods", "a"), alice("get", "pods", "a"), alice("list", "pods", "")},
			rules{"": {rule("", "pods", "list")}, "a": {rule("", "pods", "get")}},
		},
		"other users do not count": {
			[]call{alice("list", "pods", "a"), {user: "bob", verb: "list", resource: "pods"}},
			rules{"a": {rule("", "pods", "list")}},
		},
		"a watch list may fall back on a list": {
			[]call{{user: "alice", verb: "watch", resource: "pods", initialEvents: true}},
			rules{"": {rule("", "pods", "list", "watch")}},
		},
		"an apply that creates needs create": {
			[]call{{user: "alice", verb: "patch", resource: "nodes", created: true}},
			rules{"": {rule("", "nodes", "create", "patch")}},
		},
	} {
		var r record
		r.clear()
		for _, c := range test.calls {
			info := Entry{User: c.user, Verb: c.verb, Resource: c.resource, Namespace: c.namespace}
			x := &request{info: info, initialEvents: c.initialEvents}
			r.addRequest(x)
			if c.created {
				r.setCode(x, http.StatusCreated)
			}
		}
		r.Restart() // the rules outlive the entries
		if diff := cmp.Diff(test.want, r.Rules("alice")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
