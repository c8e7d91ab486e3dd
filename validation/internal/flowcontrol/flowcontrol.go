// Package flowcontrol validates the kinds of flowcontrol.apiserver.k8s.io, as far as
// schemas/constraints/flowcontrol.yaml cannot.
package flowcontrol

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		rule.For[*flowcontrolv1.FlowSchema]{Object: flowRules},
		rule.For[*flowcontrolv1.PriorityLevelConfiguration]{Object: validatePriorityLevel},
	}
}

func flowRules(flow *flowcontrolv1.FlowSchema) (errs field.ErrorList) {
	for i, matched := range flow.Spec.Rules {
		if len(matched.ResourceRules)+len(matched.NonResourceRules) == 0 {
			errs = append(errs, field.Required(rule.Spec("rules").Index(i), "a rule needs resourceRules or nonResourceRules"))
		}
	}
	return errs
}

func validatePriorityLevel(level *flowcontrolv1.PriorityLevelConfiguration) field.ErrorList {
	if exempt := level.Spec.Type == flowcontrolv1.PriorityLevelEnablementExempt; exempt != (level.Name == flowcontrolv1.PriorityLevelConfigurationNameExempt) {
		return rule.Invalid(rule.Spec("type"), level.Spec.Type, "must be 'Exempt' if and only if the name is 'exempt'")
	}
	return nil
}
