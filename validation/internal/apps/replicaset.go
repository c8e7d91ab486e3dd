package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func replicaSetRules(p profile.Profile) rule.Set {
	type set = appsv1.ReplicaSet
	return rule.For[*set]{
		Object: func(s *set) field.ErrorList { return validateReplicaTemplate(s.Spec.Selector, &s.Spec.Template) },
		Update: func(s, old *set) field.ErrorList {
			return rule.Immutable(s.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Gated: func(s *set) field.ErrorList {
			return pods.ValidateGatedTemplate(p, &s.Spec.Template, rule.Spec("template"))
		},
		Subresources: rule.OnStatus(func(s, _ *set) field.ErrorList {
			return pods.ValidateReplicaCounts(s.Status.Replicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas,
				pods.ReplicaCount{Field: "fullyLabeledReplicas", Value: s.Status.FullyLabeledReplicas})
		}),
		Warnings: rule.OnSpecChange(func(s *set, isNew bool) []string {
			return pods.WorkloadWarnings(p, s.Name, isNew, &s.Spec.Template, rule.Spec("template"))
		}),
	}
}
