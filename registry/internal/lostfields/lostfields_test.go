package lostfields_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/internal/yamltest"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/lostfields"
)

func lostIn(t *testing.T, release string, object any) *lostfields.Set {
	t.Helper()
	chosen, err := profile.New(profile.Options{KubernetesVersion: release})
	if err != nil {
		t.Fatal(err)
	}
	return lostfields.For(chosen, reflect.TypeOf(object).Elem())
}

// dropCase gives specs. Without an old one it is a create.
type dropCase struct{ name, release, old, sent, want string }

func runDrops[T any](t *testing.T, cases []dropCase) {
	parse := func(spec string) *T { return yamltest.Parse[T](t, "spec: {"+spec+"}") }
	for _, test := range cases {
		object := parse(test.sent)
		var old any
		if test.old != "" {
			old = parse(test.old)
		}
		lostIn(t, test.release, object).Drop(object, old)
		if diff := cmp.Diff(parse(test.want), object, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", test.name, diff)
		}
		if test.old != "" && !cmp.Equal(old, any(parse(test.old))) {
			t.Errorf("%s: the old object was changed", test.name)
		}
	}
}

func TestDropFromAPod(t *testing.T) {
	const (
		resources  = "resources: {limits: {cpu: 1}}"
		stopSignal = "containers: [{lifecycle: {stopSignal: SIGINT}}]"
	)
	runDrops[corev1.Pod](t, []dropCase{
		{"unknown to the release", "1.31", "", resources, ""},
		{"unknown, though the old object has it", "1.31", resources, resources, ""},
		{"behind a closed gate", "1.33", "", "hostname: a, " + resources, "hostname: a"},
		{"behind a gate that the old object uses", "1.33", resources, resources, resources},
		{"the old object uses another gate", "1.33", stopSignal, resources, ""},
		{"behind an open gate", "1.34", "", resources, resources},
		{"what is left empty collapses", "1.33", "", stopSignal, "containers: [{}]"},
		{"what is not empty stays", "1.33", "",
			"containers: [{lifecycle: {stopSignal: SIGINT, preStop: {}}}]", "containers: [{lifecycle: {preStop: {}}}]"},
		{"a gated value gives way to the default", "1.32", "",
			"containers: [{securityContext: {procMount: Unmasked}}]",
			"containers: [{securityContext: {procMount: Default}}]"},
		{"an image volume takes its mounts along", "1.33", "",
			"volumes: [{name: a, image: {}}, {name: b}], containers: [{volumeMounts: [{name: a}, {name: b}]}]",
			"volumes: [{name: b}], containers: [{volumeMounts: [{name: b}]}]"},
	})
}

func TestSomeFieldsAreDroppedFromOneKindOnly(t *testing.T) {
	const managed, inTemplate = "managedBy: a.test/b", "jobTemplate: {spec: {managedBy: a.test/b}}"
	runDrops[batchv1.Job](t, []dropCase{{"a Job", "1.31", "", managed, ""}})
	runDrops[batchv1.CronJob](t, []dropCase{{"a CronJob", "1.31", "", inTemplate, inTemplate}})
}

func TestPruneNamesTheUnknownFields(t *testing.T) {
	for _, test := range []struct {
		release, sent, want string
		unknown             []string
	}{
		{"1.32", "containers: [{}, {lifecycle: {stopSignal: SIGINT}}]", "containers: [{}, {lifecycle: {}}]",
			[]string{"spec.containers[1].lifecycle.stopSignal"}},
		{"1.33", "resources: {}", "resources: {}", nil}, // gated, and so for Drop
		{"1.34", "workloadRef: {}", "", []string{"spec.workloadRef"}},
		{"1.35", "workloadRef: {}", "", nil}, // known to the release, but not to k8s.io/api
	} {
		parse := func(spec string) map[string]any { return *yamltest.Parse[map[string]any](t, "spec: {"+spec+"}") }
		tree := parse(test.sent)
		unknown, changed := lostIn(t, test.release, &corev1.Pod{}).Prune(tree)
		if !cmp.Equal(tree, parse(test.want)) || !slices.Equal(unknown, test.unknown) ||
			changed != (test.sent != test.want) {
			t.Errorf("%+v: got %v, %q, changed: %t", test, tree, unknown, changed)
		}
	}
}
