// Package apiregistration validates the kinds of apiregistration.k8s.io, as far as
// schemas/constraints/apiregistration.yaml cannot.
package apiregistration

import (
	"k8s.io/apimachinery/pkg/util/validation/field"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*aggregatorv1.APIService]{
		Name:         rule.AnySegment,
		AnyFinalizer: true,
		Object: func(api *aggregatorv1.APIService) field.ErrorList {
			if name := api.Spec.Version + "." + api.Spec.Group; api.Name != name {
				return rule.Invalid(field.NewPath("metadata", "name"), api.Name, "must be the version and the group: "+name)
			}
			return nil
		},
	}}
}
