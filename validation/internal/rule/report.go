package rule

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// Errors gathers validation errors.
type Errors struct{ List field.ErrorList }

// Add adds errors.
func (r *Errors) Add(errs ...*field.Error) { r.List = append(r.List, errs...) }

// Invalid adds one error for each problem, and so none if there are none.
func (r *Errors) Invalid(path *field.Path, value any, problems ...string) {
	r.Add(Invalid(path, value, problems...)...)
}

// Required adds a [field.Required] error.
func (r *Errors) Required(path *field.Path, detail string) { r.Add(field.Required(path, detail)) }

// Forbidden adds a [field.Forbidden] error.
func (r *Errors) Forbidden(path *field.Path, detail string) { r.Add(field.Forbidden(path, detail)) }

// ExactlyOne validates a union: a struct of pointers, of which one must be set. Of several, all but the first are
// refused. Those named in precedence come first, in that order, where a real server's order is not the struct's.
func (r *Errors) ExactlyOne(union any, what string, path *field.Path, precedence ...string) {
	set := SetFields(union)
	for _, name := range slices.Backward(precedence) {
		if i := slices.Index(set, name); i > 0 {
			set = slices.Insert(slices.Delete(set, i, i+1), 0, name)
		}
	}
	if len(set) == 0 {
		r.Required(path, "must specify a "+what)
		return
	}
	for _, name := range set[1:] {
		r.Forbidden(path.Child(name), "may not specify more than 1 "+what)
	}
}

// SetFields returns the JSON names of the fields that are not empty in the struct pointed to, which may be nil.
func SetFields(pointer any) (names []string) {
	value := reflect.ValueOf(pointer).Elem()
	if !value.IsValid() {
		return nil
	}
	for i := range value.NumField() {
		member := value.Field(i)
		isEmptyList := (member.Kind() == reflect.Slice || member.Kind() == reflect.Map) && member.Len() == 0
		if !member.IsZero() && !isEmptyList {
			name, _, _ := strings.Cut(value.Type().Field(i).Tag.Get("json"), ",")
			names = append(names, name)
		}
	}
	return names
}

// Seen finds repeats.
type Seen[T comparable] map[T]bool

// Again notes a value, and reports whether it had been noted before. The zero value never repeats.
func (s Seen[T]) Again(value T) bool {
	var zero T
	repeated := s[value] && value != zero
	s[value] = true
	return repeated
}

// Equal reports whether two values are semantically equal.
func Equal[T any](a, b T) bool {
	return codec.Equal(&a, &b)
}

// ResourceNames returns the sorted keys of a resource list.
func ResourceNames[V any](list map[corev1.ResourceName]V) []corev1.ResourceName {
	if len(list) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(list))
}

// Warnings gathers warnings.
type Warnings []string

// Add adds a warning about a field.
func (a *Warnings) Add(path *field.Path, format string, args ...any) {
	*a = append(*a, path.String()+": "+fmt.Sprintf(format, args...))
}

// WholeBytes warns of a limit or request that is a fraction of a byte.
func (a *Warnings) WholeBytes(limits, requests corev1.ResourceList, name corev1.ResourceName, parent *field.Path) {
	check := func(bound string, list corev1.ResourceList) {
		if amount := list[name]; IsFractional(amount) {
			a.Add(parent.Child("resources", bound).Key(string(name)), "fractional byte value %q is invalid, must be an integer", amount.String())
		}
	}
	check("limits", limits)
	check("requests", requests)
}
