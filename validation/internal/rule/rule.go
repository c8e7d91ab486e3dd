// Package rule is the form in which each API group states what a schema cannot: rules across fields,
// rules of updates, and warnings. Start reading at [For].
package rule

import (
	"reflect"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// For holds the rules of the Go type P. Every field is optional. No function may change its arguments,
// and each must cope with an object that has failed the schema check.
type For[P runtime.Object] struct {
	// Name validates metadata.name and generateName. The default asks for a DNS subdomain.
	Name apivalidation.ValidateNameFunc
	// AnyFinalizer allows finalizers without a domain, which most built-in kinds refuse.
	AnyFinalizer bool
	// Object validates every create, and every update of the object itself.
	Object func(object P) field.ErrorList
	// Create and Update add to Object.
	Create func(object P) field.ErrorList
	Update func(object, old P) field.ErrorList
	// Subresources validate an update through "status" and the like, in place of Object and Update.
	Subresources map[string]func(object, old P) field.ErrorList
	// Gated holds the rules that only some releases, or some settings of the feature gates, have. The schema and the
	// fields above hold what all have. Gated runs on every write, but an error that the old object has too is
	// dropped, so that neither an upgrade nor a closed gate locks a stored object.
	Gated func(object P) field.ErrorList
	// Exempt picks the errors, the schema's included, that are not reported. old is nil for a create.
	Exempt func(err *field.Error, object, old P) bool
	// Warnings are asked of a valid write. old is nil for a create.
	Warnings func(object, old P, subresource string) []string
}

// Set is a [For] of any type.
type Set interface {
	Type() reflect.Type
	Metadata() (name apivalidation.ValidateNameFunc, anyFinalizer bool)
	Validate(object, old runtime.Object, subresource string) field.ErrorList
	WithoutExempt(errs field.ErrorList, object, old runtime.Object) field.ErrorList
	Warn(object, old runtime.Object, subresource string) []string
}

// Type returns P.
func (For[P]) Type() reflect.Type { return reflect.TypeFor[P]() }

// Metadata returns the rules for names and finalizers.
func (f For[P]) Metadata() (apivalidation.ValidateNameFunc, bool) {
	if f.Name == nil {
		return apivalidation.NameIsDNSSubdomain, f.AnyFinalizer
	}
	return f.Name, f.AnyFinalizer
}

// Validate runs the rules that apply to a write. old is nil for a create.
func (f For[P]) Validate(object, old runtime.Object, subresource string) field.ErrorList {
	return append(f.validate(object, old, subresource), f.validateGated(object, old)...)
}

func (f For[P]) validateGated(object, old runtime.Object) field.ErrorList {
	if f.Gated == nil {
		return nil
	}
	errs := f.Gated(object.(P))
	if len(errs) == 0 || old == nil {
		return errs
	}
	// The path is left out, since an item may move in its list.
	inherited := Seen[string]{}
	for _, err := range f.Gated(old.(P)) {
		inherited[err.ErrorBody()] = true
	}
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return inherited[err.ErrorBody()] })
}

// WithoutExempt applies [For.Exempt].
func (f For[P]) WithoutExempt(errs field.ErrorList, object, old runtime.Object) field.ErrorList {
	if f.Exempt == nil {
		return errs
	}
	previous, _ := old.(P)
	return slices.DeleteFunc(errs, func(err *field.Error) bool { return f.Exempt(err, object.(P), previous) })
}

func (f For[P]) validate(object, old runtime.Object, subresource string) (errs field.ErrorList) {
	if subresource != "" && old != nil {
		if check := f.Subresources[subresource]; check != nil {
			return check(object.(P), old.(P))
		}
		return nil
	}
	if f.Object != nil {
		errs = f.Object(object.(P))
	}
	if old == nil && f.Create != nil {
		errs = append(errs, f.Create(object.(P))...)
	}
	if old != nil && f.Update != nil {
		errs = append(errs, f.Update(object.(P), old.(P))...)
	}
	return errs
}

// Warn returns the warnings for a write.
func (f For[P]) Warn(object, old runtime.Object, subresource string) []string {
	if f.Warnings == nil {
		return nil
	}
	previous, _ := old.(P)
	return f.Warnings(object.(P), previous, subresource)
}

// OnStatus returns the [For.Subresources] of a kind that has only a status.
func OnStatus[P any](check func(object, old P) field.ErrorList) map[string]func(object, old P) field.ErrorList {
	return map[string]func(object, old P) field.ErrorList{"status": check}
}

// OnSpecChange makes the warnings of a kind, which are given on a create and when the spec changes.
func OnSpecChange[T any, P interface {
	*T
	metav1.Object
}](warn func(object P, isNew bool) []string) func(object, old P, subresource string) []string {
	return func(object, old P, subresource string) []string {
		if subresource != "" || old != nil && object.GetGeneration() == old.GetGeneration() {
			return nil
		}
		return warn(object, old == nil)
	}
}
