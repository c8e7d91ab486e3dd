package expression

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Validate returns the validation errors of the expressions in a write's object. compile compiles all those of an
// object, in a scope. An update may keep an expression that only the stored environment takes.
func Validate(w *kind.Write, compile func(object kind.Object, scope Scope) []Located) field.ErrorList {
	if w.Old != nil && w.Old.GetGeneration() == w.Object.GetGeneration() {
		return nil
	}
	release := Scope{Minor: w.Cluster.Settings().Profile.Minor()}
	failed := slices.DeleteFunc(compile(w.Object, release), func(l Located) bool {
		return l.Error == nil || strings.TrimSpace(l.text()) == "" // package validation reports a blank one
	})
	if len(failed) > 0 && w.Old != nil {
		before, after := compile(w.Old, Scope{}), compile(w.Object, Scope{})
		failed = slices.DeleteFunc(failed, func(l Located) bool {
			isOld := slices.ContainsFunc(before, func(other Located) bool { return other.text() == l.text() })
			stillFails := func(other Located) bool { return other.Error != nil && other.text() == l.text() }
			return isOld && !slices.ContainsFunc(after, stillFails)
		})
	}
	var errs field.ErrorList
	for _, l := range failed {
		errs = append(errs, field.Invalid(l.Path, l.text(), l.Error.Detail))
	}
	return errs
}

func (l Located) text() string { return l.ExpressionAccessor.GetExpression() }
