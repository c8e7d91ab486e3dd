// Package scheduling validates the kinds of scheduling.k8s.io, as far as schemas/constraints/scheduling.yaml cannot.
package scheduling

import (
	"fmt"
	"strings"

	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const highestUserPriority = 1_000_000_000

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*schedulingv1.PriorityClass]{
		Create: validateReservedPriorities,
		Update: func(class, old *schedulingv1.PriorityClass) field.ErrorList {
			return append(rule.ForbidUpdate(class.Value, old.Value, "value"),
				rule.Immutable(class.PreemptionPolicy, old.PreemptionPolicy, field.NewPath("preemptionPolicy"))...)
		},
	}}
}

func validateReservedPriorities(class *schedulingv1.PriorityClass) field.ErrorList {
	if strings.HasPrefix(class.Name, "system-") {
		system := map[string]int32{"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}
		if value, known := system[class.Name]; !known || value != class.Value || class.GlobalDefault {
			return field.ErrorList{field.Forbidden(field.NewPath("metadata", "name"),
				"priority class names with 'system-' prefix are reserved for system use only")}
		}
	} else if class.Value > highestUserPriority {
		return field.ErrorList{field.Forbidden(field.NewPath("value"),
			fmt.Sprintf("maximum allowed value of a user defined priority is %d", highestUserPriority))}
	}
	return nil
}
