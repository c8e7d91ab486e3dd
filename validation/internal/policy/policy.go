// Package policy validates the kinds of policy, as far as schemas/constraints/policy.yaml cannot.
package policy

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	type pdb = policyv1.PodDisruptionBudget
	return []rule.Set{rule.For[*pdb]{
		Name:         func(name string, _ bool) []string { return content.IsPathSegmentName(name) },
		AnyFinalizer: true,
		Object: func(b *pdb) field.ErrorList {
			errs := rule.Selector(b.Spec.Selector, rule.Spec("selector"))
			if b.Spec.MinAvailable != nil && b.Spec.MaxUnavailable != nil {
				errs = append(errs, field.Invalid(rule.Spec(), b.Spec, "minAvailable and maxUnavailable cannot be both set"))
			}
			return errs
		},
		Subresources: rule.OnStatus(func(b, _ *pdb) field.ErrorList {
			return metavalidation.ValidateConditions(b.Status.Conditions, rule.Status("conditions"))
		}),
	}}
}
