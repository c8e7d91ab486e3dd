package groups

import (
	nodev1 "k8s.io/api/node/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func nodeRules() []rule.Set {
	return []rule.Set{rule.For[*nodev1.RuntimeClass]{
		AnyFinalizer: true,
		Object:       runtimeClass,
		Update: func(class, old *nodev1.RuntimeClass) field.ErrorList {
			return rule.Immutable(class.Handler, old.Handler, field.NewPath("handler"))
		},
	}}
}

func runtimeClass(class *nodev1.RuntimeClass) (faults field.ErrorList) {
	if scheduling, path := class.Scheduling, field.NewPath("scheduling"); scheduling != nil {
		faults = append(metavalidation.ValidateLabels(scheduling.NodeSelector, path.Child("nodeSelector")),
			pods.Tolerations(scheduling.Tolerations, path.Child("tolerations"))...)
	}
	return faults
}
