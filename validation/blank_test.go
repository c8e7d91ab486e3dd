package validation_test

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/validation"
)

// blank is an object as YAML with one %s in it, for a case to fill. Of two equal keys, the later counts.
type blank struct {
	t       *testing.T
	version schema.GroupVersion
	goType  reflect.Type
	text    string
}

// verdicts maps what fills a blank to its faults, as sorted "field:Reason" words.
type verdicts map[string]string

func blankOf[T any](t *testing.T, version schema.GroupVersion, text string) blank {
	return blank{t, version, reflect.TypeFor[T](), text}
}

func (b blank) filled(filling string) runtime.Object {
	b.t.Helper()
	object := reflect.New(b.goType).Interface().(runtime.Object)
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{metadata: {name: a}, "+b.text+"}", filling), object); err != nil {
		b.t.Fatalf("%s: %v", filling, err)
	}
	object.GetObjectKind().SetGroupVersionKind(b.version.WithKind(b.goType.Name()))
	object.(metav1.Object).SetResourceVersion("1")
	return object
}

func (b blank) judge(change validation.Change, cases verdicts) blank {
	b.t.Helper()
	for filling, want := range cases {
		change.Object = b.filled(filling)
		errs := validation.Validate(change)
		if got := strings.Join(namesOf(errs), " "); got != want {
			b.t.Errorf("%s with %.200s:\n got %s\nwant %s\n%.500v", b.goType.Name(), filling, got, want, errs.ToAggregate())
		}
	}
	return b
}

func (b blank) creates(cases verdicts) blank {
	b.t.Helper()
	return b.judge(validation.Change{}, cases)
}

func (b blank) updates(subresource, old string, cases verdicts) blank {
	b.t.Helper()
	return b.judge(validation.Change{Old: b.filled(old), Subresource: subresource}, cases)
}

func (b blank) warns(filling, fragment string) blank {
	b.t.Helper()
	if got := validation.Warnings(validation.Change{Object: b.filled(filling)}); len(got) != 1 || !strings.Contains(got[0], fragment) {
		b.t.Errorf("%s with %s warns %q, want %q", b.goType.Name(), filling, got, fragment)
	}
	return b
}

// namesOf returns the faults as sorted "field:Reason" words, each once.
func namesOf(errs field.ErrorList) (names []string) {
	for _, fault := range errs {
		names = append(names, fault.Field+":"+strings.TrimPrefix(string(fault.Type), "FieldValue"))
	}
	slices.Sort(names)
	return slices.Compact(names)
}
