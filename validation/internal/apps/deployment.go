package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func deploymentRules(p profile.Profile) rule.Set {
	type deployment = appsv1.Deployment
	return rule.For[*deployment]{
		Object: func(d *deployment) field.ErrorList {
			errs := append(validateReplicaTemplate(d.Spec.Selector, &d.Spec.Template), validateDeploymentStrategy(d.Spec.Strategy)...)
			if deadline := d.Spec.ProgressDeadlineSeconds; deadline != nil && *deadline <= d.Spec.MinReadySeconds {
				errs = append(errs, field.Invalid(rule.Spec("progressDeadlineSeconds"), *deadline, "must be greater than minReadySeconds"))
			}
			return errs
		},
		Update: func(d, old *deployment) field.ErrorList {
			return rule.Immutable(d.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Gated: func(d *deployment) field.ErrorList {
			return pods.ValidateGatedTemplate(p, &d.Spec.Template, rule.Spec("template"))
		},
		Subresources: rule.OnStatus(func(d, old *deployment) field.ErrorList {
			return append(validateCollisionCount(d.Status.CollisionCount, old.Status.CollisionCount),
				pods.ValidateReplicaCounts(d.Status.Replicas, d.Status.ReadyReplicas, d.Status.AvailableReplicas,
					pods.ReplicaCount{Field: "updatedReplicas", Value: d.Status.UpdatedReplicas})...)
		}),
		Warnings: rule.OnSpecChange(func(d *deployment, isNew bool) []string {
			return pods.WorkloadWarnings(p, d.Name, isNew, &d.Spec.Template, rule.Spec("template"))
		}),
	}
}

func validateDeploymentStrategy(strategy appsv1.DeploymentStrategy) field.ErrorList {
	path, rolling := rule.Spec("strategy"), strategy.RollingUpdate
	switch strategy.Type {
	case appsv1.RecreateDeploymentStrategyType:
		if rolling != nil {
			return field.ErrorList{field.Forbidden(path.Child("rollingUpdate"), "may not be specified when strategy `type` is 'Recreate'")}
		}
	case appsv1.RollingUpdateDeploymentStrategyType:
		if rolling != nil && isZero(rolling.MaxUnavailable) && isZero(rolling.MaxSurge) {
			return field.ErrorList{field.Invalid(path.Child("rollingUpdate", "maxUnavailable"), rolling.MaxUnavailable,
				"may not be 0 when `maxSurge` is 0")}
		}
	default:
		return field.ErrorList{field.NotSupported(path, strategy, []string{"Recreate", "RollingUpdate"})}
	}
	return nil
}
