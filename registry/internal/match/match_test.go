package match_test

import (
	"cmp"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/yamltest"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind/kindtest"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
)

const (
	anyVersion = "apiGroups: ['*'], apiVersions: ['*'], "
	anyWrite   = anyVersion + "operations: ['*'], "
	everything = "resourceRules: [{" + anyWrite + "resources: ['*/*']}], "
)

func kindOf(group, version, plural string, namespaced bool, subresources ...kind.Subresource) *kind.Kind {
	return &kind.Kind{
		Type:   kind.Type{GVK: schema.GroupVersionKind{Group: group, Version: version}},
		Plural: plural, Namespaced: namespaced, Subresources: subresources,
	}
}

var (
	widgetsV1  = kindOf("example.test", "v1", "widgets", true, kind.Subresource{Name: "status"})
	widgetsV2  = kindOf("example.test", "v2", "widgets", true)
	nodes      = kindOf("", "v1", "nodes", false)
	namespaces = kindOf("", "v1", "namespaces", false)
)

func labelled(value string) kind.Object {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"picked": value}}}
}

// updateOf returns an update of an object, in a cluster whose namespace "picked" has the label picked=true.
func updateOf(t *testing.T, call kind.Call) *kind.Write {
	cluster := kindtest.NewCluster(t, kind.Settings{})
	cluster.Kinds = []*kind.Kind{widgetsV1, widgetsV2}
	cluster.Put("namespaces", "metadata: {name: picked, labels: {picked: 'true'}}")
	cluster.Put("namespaces", "metadata: {name: plain}")
	call.Cluster, call.Kind = cluster, cmp.Or(call.Kind, widgetsV1)
	return &kind.Write{Call: call, Operation: kind.Update}
}

// criteria fills in the selectors, as the defaults of a webhook or a policy do.
func criteria(t *testing.T, fields string) *match.Criteria {
	resources := yamltest.Parse[registrationv1.MatchResources](t, fields)
	kind.FillPointer(&resources.NamespaceSelector, metav1.LabelSelector{})
	kind.FillPointer(&resources.ObjectSelector, metav1.LabelSelector{})
	return match.New(resources)
}

func TestRulesPickWrites(t *testing.T) {
	widget, status := kind.Call{Name: "a"}, kind.Call{Name: "a", Subresource: "status"}
	for _, test := range []struct {
		rule string
		call kind.Call
		want bool
	}{
		{"apiGroups: [example.test], apiVersions: [v1], operations: [UPDATE], resources: [widgets]", widget, true},
		{"apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [widgets]", widget, false},
		{anyVersion + "operations: [CREATE, DELETE], resources: [widgets]", widget, false},
		{anyWrite + "resources: [pods]", widget, false},

		{anyWrite + "resources: ['*']", widget, true},
		{anyWrite + "resources: ['*']", status, false},
		{anyWrite + "resources: ['*/status']", status, true},
		{anyWrite + "resources: ['*/status']", widget, false},
		{anyWrite + "resources: ['widgets/*']", status, true},
		{anyWrite + "resources: ['widgets/*']", widget, true},

		{anyWrite + "resources: ['*'], scope: Namespaced", widget, true},
		{anyWrite + "resources: ['*'], scope: Cluster", widget, false},
		{anyWrite + "resources: ['*'], scope: Cluster", kind.Call{Kind: namespaces, Name: "a"}, true},

		{anyWrite + "resources: ['*'], resourceNames: [a]", widget, true},
		{anyWrite + "resources: ['*'], resourceNames: [b]", widget, false},
		{anyWrite + "resources: ['*'], resourceNames: [a]", kind.Call{Name: "a", OfCollection: true}, false},
	} {
		write := updateOf(t, test.call)
		including := criteria(t, "resourceRules: [{"+test.rule+"}]")
		if as, err := including.Match(write); err != nil || (as != nil) != test.want {
			t.Errorf("%s with %+v: matched %t, %v", test.rule, test.call, as != nil, err)
		}
		excluding := criteria(t, everything+"excludeResourceRules: [{"+test.rule+"}]")
		if as, err := excluding.Match(write); err != nil || (as == nil) != test.want {
			t.Errorf("%s with %+v: excluded %t, %v", test.rule, test.call, as == nil, err)
		}
	}
}

func TestTheVersionInWhichAWriteIsSeen(t *testing.T) {
	rule := func(version string) string {
		return "{apiGroups: ['*'], apiVersions: [" + version + "], operations: ['*'], resources: ['*/*']}"
	}
	for _, test := range []struct{ policy, rules, subresource, want string }{
		{"Exact", rule("v2"), "", ""},
		{"Equivalent", rule("v2"), "", "v2"},
		{"Equivalent", rule("v3"), "", ""},
		{"Equivalent", rule("v2") + "," + rule("v1"), "", "v1"},
		{"Equivalent", rule("v2"), "status", ""}, // v2 has none
	} {
		as, err := criteria(t, "matchPolicy: "+test.policy+", resourceRules: ["+test.rules+"]").
			Match(updateOf(t, kind.Call{Subresource: test.subresource}))
		if got := cmp.Or(as, &kind.Kind{}).GVK.Version; err != nil || got != test.want {
			t.Errorf("%+v: got %q, %v", test, got, err)
		}
	}
}

func TestSelectorsPickWrites(t *testing.T) {
	const (
		byObject    = "objectSelector: {matchLabels: {picked: 'true'}}"
		byNamespace = "namespaceSelector: {matchLabels: {picked: 'true'}}"
		malformed   = "objectSelector: {matchExpressions: [{key: a, operator: Near}]}"
	)
	yes, no := labelled("true"), labelled("false")
	for name, test := range map[string]struct {
		selector    string
		call        kind.Call
		object, old kind.Object
		want, fails bool
	}{
		"the new object": {selector: byObject, object: yes, old: no, want: true},
		"the old object": {selector: byObject, object: no, old: yes, want: true},
		"neither object": {selector: byObject, object: no},
		"malformed":      {selector: malformed, object: yes, fails: true},

		"its namespace":       {selector: byNamespace, call: kind.Call{Namespace: "picked"}, want: true},
		"another namespace":   {selector: byNamespace, call: kind.Call{Namespace: "plain"}, object: yes},
		"a missing namespace": {selector: byNamespace, call: kind.Call{Namespace: "gone"}, fails: true},
		"the cluster scope":   {selector: byNamespace, call: kind.Call{Kind: nodes}, want: true},
		"a Namespace by its new labels": {
			selector: byNamespace, call: kind.Call{Kind: namespaces, Name: "plain"}, object: yes, want: true,
		},
		"a Namespace's status by the stored labels": {
			selector: byNamespace, call: kind.Call{Kind: namespaces, Name: "plain", Subresource: "status"}, object: yes,
		},
	} {
		write := updateOf(t, test.call)
		write.Object, write.Old = test.object, test.old
		as, err := criteria(t, everything+test.selector).Match(write)
		if (as != nil) != test.want || (err != nil) != test.fails {
			t.Errorf("%s: matched %t, %v", name, as != nil, err)
		}
	}
}

func TestOnlyABindingDoesWithoutRules(t *testing.T) {
	for fields, want := range map[string][2]bool{
		"":         {false, true},
		everything: {true, true},
		"resourceRules: [{" + anyWrite + "resources: [pods]}]": {false, false},
	} {
		write := updateOf(t, kind.Call{})
		as, matchErr := criteria(t, fields).Match(write)
		narrowed, narrowErr := criteria(t, fields).Narrow(write)
		if got := [2]bool{as != nil, narrowed}; got != want || matchErr != nil || narrowErr != nil {
			t.Errorf("%q: Match and Narrow gave %v, want %v: %v, %v", fields, got, want, matchErr, narrowErr)
		}
	}
}
