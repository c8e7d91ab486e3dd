// Package ruletest holds what the tests of the API groups share: two ways to state objects and their errors in
// tables. They validate through package validation, so that the schema and the rules are tested together.
//
// Start with [TemplateOf], whose cases fill a gap in a short object. [RunPatchCases] suits a large object, such as
// a Deployment, whose cases each patch a valid one.
package ruletest

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/validation"
)

// CoreTemplate is [TemplateOf] for a kind of core/v1.
func CoreTemplate[T any](t *testing.T, text string) Template {
	return TemplateOf[T](t, corev1.SchemeGroupVersion, text)
}

// Below writes out each "~" in the wanted errors as a path.
func (v Cases) Below(path string) Cases {
	for text, want := range v {
		v[text] = strings.ReplaceAll(want, "~", path)
	}
	return v
}

// PatchCase is a valid object after a merge patch, and its errors as "path Reason, path Reason".
// A case with old is an update from the object with that patch, and its own patch comes on top.
type PatchCase = struct{ Name, Old, Patch, Want string }

// Parts of valid objects, as YAML.
const (
	Metadata    = `metadata: {name: a, namespace: default, uid: u, resourceVersion: "1"}`
	PodTemplate = `{metadata: {labels: {app: a}}, spec: {restartPolicy: Always, dnsPolicy: ClusterFirst, terminationGracePeriodSeconds: 30,
  containers: [{name: main, image: app, imagePullPolicy: Always, terminationMessagePolicy: File}]}}`
	ReplicatedSpec = `spec: {selector: {matchLabels: {app: a}}, template: ` + PodTemplate + `}`
	Unchanged      = "{}"
)

// Merged returns the object that a series of merge patches, in YAML, makes.
func Merged[T any](t *testing.T, layers ...string) runtime.Object {
	t.Helper()
	merged := []byte("{}")
	for _, layer := range layers {
		patch, err := yaml.YAMLToJSON([]byte(layer))
		if err == nil {
			merged, err = jsonpatch.MergePatch(merged, patch)
		}
		if err != nil {
			t.Fatalf("%s: %v", layer, err)
		}
	}
	object := new(T)
	if err := yaml.UnmarshalStrict(merged, object); err != nil {
		t.Fatal(err)
	}
	return any(object).(runtime.Object)
}

// RunPatchCases sends an update through the status subresource if its patch begins with the status.
func RunPatchCases[T any](t *testing.T, base []string, cases []PatchCase) {
	for _, c := range append(cases, PatchCase{Name: "valid", Patch: Unchanged}, PatchCase{Name: "unchanged", Old: Unchanged, Patch: Unchanged}) {
		t.Run(c.Name, func(t *testing.T) {
			layers, change := append([]string{Metadata}, base...), validation.Change{Namespaced: true}
			if c.Old != "" {
				layers = append(layers, c.Old)
				change.Old = Merged[T](t, layers...)
			}
			if strings.HasPrefix(c.Patch, "status:") {
				change.Subresource = "status"
			}
			change.Object = Merged[T](t, append(layers, c.Patch)...)
			errs := validation.Validate(change)
			if got := strings.ReplaceAll(strings.Join(Names(errs), ", "), ":", " "); got != c.Want {
				t.Errorf("got %q, want %q\n%v", got, c.Want, errs)
			}
		})
	}
}

// Template is an object as YAML with one %s in it, for a case to fill. Of two equal keys, the later counts.
type Template struct {
	t       *testing.T
	version schema.GroupVersion
	goType  reflect.Type
	text    string
}

// Cases maps what fills a Template to its errors, as sorted "field:Reason" words.
type Cases map[string]string

// TemplateOf returns a template of the Go type T.
func TemplateOf[T any](t *testing.T, version schema.GroupVersion, text string) Template {
	return Template{t, version, reflect.TypeFor[T](), text}
}

// Filled returns the object with the text in place of the %s.
func (b Template) Filled(text string) runtime.Object {
	b.t.Helper()
	object := reflect.New(b.goType).Interface().(runtime.Object)
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: a}, "+b.text+"}", text), object); err != nil {
		b.t.Fatalf("%s: %v", text, err)
	}
	object.GetObjectKind().SetGroupVersionKind(b.version.WithKind(b.goType.Name()))
	object.(metav1.Object).SetResourceVersion("1")
	return object
}

// Run validates each case as the object of a change.
func (b Template) Run(change validation.Change, cases Cases) Template {
	b.t.Helper()
	for text, want := range cases {
		change.Object = b.Filled(text)
		errs := validation.Validate(change)
		if got := strings.Join(Names(errs), " "); got != want {
			b.t.Errorf("%s with %.200s:\n got %s\nwant %s\n%.500v", b.goType.Name(), text, got, want, errs.ToAggregate())
		}
	}
	return b
}

// Creates validates each case as a create.
func (b Template) Creates(cases Cases) Template {
	b.t.Helper()
	return b.Run(validation.Change{}, cases)
}

// Updates validates each case as an update of the template filled with old.
func (b Template) Updates(subresource, old string, cases Cases) Template {
	b.t.Helper()
	return b.Run(validation.Change{Old: b.Filled(old), Subresource: subresource}, cases)
}

// Warns checks that a create gets one warning, which holds the fragment.
func (b Template) Warns(text, fragment string) Template {
	b.t.Helper()
	if got := validation.Warnings(validation.Change{Object: b.Filled(text)}); len(got) != 1 || !strings.Contains(got[0], fragment) {
		b.t.Errorf("%s with %s warns %q, want %q", b.goType.Name(), text, got, fragment)
	}
	return b
}

// Names returns the errors as sorted "field:Reason" words, each once.
func Names(errs field.ErrorList) (names []string) {
	for _, err := range errs {
		names = append(names, err.Field+":"+strings.TrimPrefix(string(err.Type), "FieldValue"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
