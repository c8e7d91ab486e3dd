package authorizer_test

import (
	"fmt"
	"slices"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind/kindtest"
)

const (
	roleBindings = "rolebindings.rbac.authorization.k8s.io"
	toBob        = "{kind: User, name: bob}"
)

var bob = authenticationv1.UserInfo{Username: "bob", Groups: []string{"staff"}}

// withRule returns a cluster in which the ClusterRole "r" has one rule.
func withRule(t *testing.T, rule string) *kindtest.Cluster {
	cluster := kindtest.NewCluster(t, kind.Settings{RBAC: true})
	cluster.Put(authorizer.StoredClusterRoles, "metadata: {name: r}, rules: [{"+rule+"}]")
	return cluster
}

// bind writes the binding "b" of the role "r". Without a namespace it is a ClusterRoleBinding.
func bind(cluster *kindtest.Cluster, namespace, roleKind, subject string) {
	resource, bindingKind := roleBindings, "RoleBinding"
	if namespace == "" {
		resource, bindingKind = authorizer.StoredClusterRoleBindings, "ClusterRoleBinding"
	}
	cluster.Put(resource, fmt.Sprintf(
		"kind: %s, metadata: {name: b, namespace: %q}, roleRef: {kind: %s, name: r}, subjects: [%s]",
		bindingKind, namespace, roleKind, subject))
}

func TestARuleGrantsWhatItNamesAndNoMore(t *testing.T) {
	const core = "verbs: [get], apiGroups: [''], "
	pod := kind.Access{Resource: "pods", Name: "a"}
	log := kind.Access{Resource: "pods", Name: "a", Subresource: "log"}
	for _, test := range []struct {
		rule   string
		access kind.Access
		want   bool
	}{
		{core + "resources: [pods]", pod, true},
		{core + "resources: [nodes]", pod, false},
		{"verbs: [list], apiGroups: [''], resources: [pods]", pod, false},
		{"verbs: [get], apiGroups: [apps], resources: [pods]", pod, false},
		{"verbs: ['*'], apiGroups: ['*'], resources: ['*']", log, true},

		{core + "resources: [pods]", log, false},
		{core + "resources: [pods/log]", log, true},
		{core + "resources: [pods/log]", pod, false},
		{core + "resources: ['*/log']", log, true},
		{core + "resources: ['*/log']", pod, false},
		{core + "resources: ['pods/*']", log, false},

		{core + "resources: [pods], resourceNames: [a]", pod, true},
		{core + "resources: [pods], resourceNames: [b]", pod, false},
		{core + "resources: [pods], resourceNames: ['*']", pod, false},
		{core + "resources: [pods], resourceNames: [a]", kind.Access{Resource: "pods"}, false},

		{"verbs: [get], nonResourceURLs: [/readyz]", kind.Access{Path: "/readyz"}, true},
		{"verbs: [get], nonResourceURLs: [/readyz]", kind.Access{Path: "/readyz/ping"}, false},
		{"verbs: [get], nonResourceURLs: ['/readyz/*']", kind.Access{Path: "/readyz/ping"}, true},
		{"verbs: [get], nonResourceURLs: ['/readyz/*']", kind.Access{Path: "/readyz"}, false},
		{"verbs: [get], nonResourceURLs: ['*']", pod, false},
		{core + "resources: ['*']", kind.Access{Path: "/readyz"}, false},
	} {
		cluster := withRule(t, test.rule)
		bind(cluster, "", "ClusterRole", toBob)
		test.access.User, test.access.Verb = bob, "get"
		if got, _ := authorizer.Decide(cluster, test.access); got != test.want {
			t.Errorf("%s allows %+v: %t, want %t", test.rule, test.access, got, test.want)
		}
	}
}

func TestABindingGrantsToItsSubjectsInItsNamespace(t *testing.T) {
	robot := authenticationv1.UserInfo{Username: "system:serviceaccount:a:robot"}
	for _, test := range []struct {
		boundIn, subject string
		user             authenticationv1.UserInfo
		askedIn          string
		reason           string // empty for a refusal
	}{
		{"", toBob, bob, "a", `RBAC: allowed by ClusterRoleBinding "b" of ClusterRole "r" to User "bob"`},
		{"a", toBob, bob, "a", `RBAC: allowed by RoleBinding "b/a" of ClusterRole "r" to User "bob"`},
		{"a", toBob, bob, "other", ""},
		{"a", toBob, bob, "", ""},
		{"a", "{kind: Group, name: staff}", bob, "a",
			`RBAC: allowed by RoleBinding "b/a" of ClusterRole "r" to Group "staff"`},
		{"a", "{kind: Group, name: bob}", bob, "a", ""},
		{"a", "{kind: User, name: staff}", bob, "a", ""},
		{"a", "{kind: ServiceAccount, name: robot}", robot, "a",
			`RBAC: allowed by RoleBinding "b/a" of ClusterRole "r" to ServiceAccount "robot/a"`},
		{"a", "{kind: ServiceAccount, name: robot, namespace: other}", robot, "a", ""},
	} {
		cluster := withRule(t, "verbs: [get], apiGroups: [''], resources: [pods]")
		bind(cluster, test.boundIn, "ClusterRole", test.subject)
		access := kind.Access{User: test.user, Verb: "get", Resource: "pods", Namespace: test.askedIn}
		allowed, reason := authorizer.Decide(cluster, access)
		if allowed != (test.reason != "") || reason != test.reason {
			t.Errorf("%+v: got %t, %q", test, allowed, reason)
		}
	}
}

func TestAChangedBindingCountsAtOnce(t *testing.T) {
	cluster := withRule(t, "verbs: [get], apiGroups: [''], resources: [pods]")
	for _, subject := range []string{"", toBob, "{kind: User, name: eve}"} {
		bind(cluster, "", "ClusterRole", subject)
		allowed, _ := authorizer.Decide(cluster, kind.Access{User: bob, Verb: "get", Resource: "pods"})
		if allowed != (subject == toBob) {
			t.Errorf("with the subject %q, bob is allowed: %t", subject, allowed)
		}
	}
}

func TestWhoNeedsNoRole(t *testing.T) {
	for _, test := range []struct {
		rbac  bool
		group string
		want  bool
	}{{true, "staff", false}, {true, "system:masters", true}, {false, "staff", true}} {
		access := kind.Access{User: authenticationv1.UserInfo{Groups: []string{test.group}}, Verb: "get", Path: "/"}
		cluster := kindtest.NewCluster(t, kind.Settings{RBAC: test.rbac})
		if got, _ := authorizer.Decide(cluster, access); got != test.want {
			t.Errorf("%+v: got %t", test, got)
		}
	}
}

func TestDenialsAreWordedAsOnACluster(t *testing.T) {
	cluster := kindtest.NewCluster(t, kind.Settings{RBAC: true})
	bind(cluster, "dangling", "Role", toBob)
	for _, test := range []struct {
		access kind.Access
		want   string
	}{
		{kind.Access{Path: "/metrics"}, `forbidden: User "bob" cannot get path "/metrics"`},
		{kind.Access{Group: "apps", Resource: "deployments"}, `deployments.apps is forbidden: ` +
			`User "bob" cannot get resource "deployments" in API group "apps" at the cluster scope`},
		{kind.Access{Resource: "pods", Subresource: "log", Namespace: "a", Name: "p"}, `pods "p" is forbidden: ` +
			`User "bob" cannot get resource "pods/log" in API group "" in the namespace "a"`},
		{kind.Access{Resource: "pods", Namespace: "dangling"}, `pods is forbidden: ` +
			`User "bob" cannot get resource "pods" in API group "" in the namespace "dangling": ` +
			`RBAC: role.rbac.authorization.k8s.io "r" not found`},
	} {
		test.access.User, test.access.Verb = bob, "get"
		if err := authorizer.Authorize(cluster, test.access); !apierrors.IsForbidden(err) || err.Error() != test.want {
			t.Errorf("got %v\nwant %s", err, test.want)
		}
	}
}

func TestRulesAddUpAndNameAMissingRole(t *testing.T) {
	cluster := withRule(t, "verbs: [get]")
	cluster.Put(authorizer.StoredRoles, "metadata: {name: r, namespace: a}, rules: [{verbs: [list]}]")
	bind(cluster, "", "ClusterRole", toBob)
	bind(cluster, "a", "Role", toBob)
	bind(cluster, "dangling", "Role", toBob)
	for namespace, want := range map[string][]string{"": {"get"}, "a": {"get", "list"}, "dangling": {"get"}} {
		rules, err := authorizer.Rules(cluster, bob, namespace)
		var verbs []string
		for _, rule := range rules {
			verbs = append(verbs, rule.Verbs...)
		}
		if !slices.Equal(verbs, want) || (err != nil) != (namespace == "dangling") {
			t.Errorf("in %q: got %q, %v; want %q", namespace, verbs, err, want)
		}
	}
}
