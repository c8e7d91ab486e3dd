package harness

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

func TestAMatchPicksRequests(t *testing.T) {
	patch := Entry{User: "alice", Verb: "patch", Resource: "deployments.apps", Namespace: "a", Name: "web"}
	scale := Entry{Verb: "get", Resource: "deployments.apps/scale"}
	for _, test := range []struct {
		match Match
		entry Entry
		want  bool
	}{
		{Match{}, scale, true},
		{Match{Verb: "patch", Resource: "deployments.apps", Namespace: "a", Name: "web", User: "alice"}, patch, true},
		{Match{Verb: "update"}, patch, false},
		{Match{Namespace: "b"}, patch, false},
		{Match{Name: "we"}, patch, false},
		{Match{User: "bob"}, patch, false},
		{Match{Verb: "write"}, patch, true},
		{Match{Verb: "write"}, scale, false},

		{Match{Resource: "deployments"}, patch, true},
		{Match{Resource: "deployments.example.test"}, patch, false},
		{Match{Resource: "deployments"}, scale, false},
		{Match{Resource: "deployments/scale"}, scale, true},
		{Match{Resource: "deployments/scale"}, patch, false},

		{Match{}, Entry{User: BuiltIn}, false},
		{Match{User: BuiltIn}, Entry{User: BuiltIn}, true},
	} {
		if got := test.match.matchesRequest(&test.entry); got != test.want {
			t.Errorf("%s, with %+v: got %t", test.match, test.entry, got)
		}
	}
}

func TestAMisspelledMatchIsRefused(t *testing.T) {
	served := func(group, name, singular string, short ...string) registry.Resource {
		return registry.Resource{
			GroupVersion: schema.GroupVersion{Group: group, Version: "v1"},
			APIResource:  metav1.APIResource{Name: name, SingularName: singular, ShortNames: short},
		}
	}
	h := &Harness{Resources: func() []registry.Resource {
		return []registry.Resource{
			served("", "pods", "pod"),
			served("apps", "deployments", "deployment", "deploy"),
			served("apps", "deployments/scale", ""),
			served("networking.k8s.io", "ingresses", "ingress"),
		}
	}}
	h.permissions = map[permission]bool{{resource: "removed.example.test"}: true}
	const accepted = "<nil>"
	for match, want := range map[Match]string{
		{Verb: "write", Resource: "deployments"}: accepted,
		{Resource: "deployments.apps/scale"}:     accepted,
		{Resource: "widgets.example.test"}:       accepted, // its CRD may yet come
		{Resource: "removed"}:                    accepted, // it has been requested

		{Verb: "post"}:                          `no verb "post"`,
		{Resource: "Pod"}:                       "not a plural in lower case",
		{Resource: "pod"}:                       "the closest is pods",
		{Resource: "pods/stauts"}:               "the closest is pods",
		{Resource: "deploy"}:                    "the closest is deployments.apps",
		{Resource: "deployments.app"}:           "the closest is deployments.apps",
		{Resource: "ingress.networking.k8s.io"}: "the closest is ingresses.networking.k8s.io",
		{Resource: "deploymnets"}:               "add the group: deploymnets.GROUP",
		{Resource: "deploymnets.apps"}:          "is not served",
	} {
		if got := fmt.Sprint(h.Validate(match)); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", match, got, want)
		}
	}
}
