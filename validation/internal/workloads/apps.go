package workloads

import (
	"bytes"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func replicationControllerRules() rule.Set {
	type controller = corev1.ReplicationController
	return rule.For[*controller]{
		Object: func(c *controller) field.ErrorList {
			if c.Spec.Template == nil {
				return nil
			}
			return append(selectsTemplate(labels.SelectorFromValidatedSet(c.Spec.Selector), c.Spec.Template), lastingTemplate(c.Spec.Template)...)
		},
		Subresources: onStatus(func(c, _ *controller) field.ErrorList {
			return replicaCounts(c.Status.Replicas, c.Status.ReadyReplicas, c.Status.AvailableReplicas,
				replicaCount{"fullyLabeledReplicas", c.Status.FullyLabeledReplicas})
		}),
		Warnings: specWarnings(func(c *controller, isNew bool) []string {
			if !isNew {
				return nil
			}
			return podWarnings(c.Name, isNew, c.Spec.Template, rule.Spec("template"))
		}),
	}
}

func replicaSetRules() rule.Set {
	type set = appsv1.ReplicaSet
	return rule.For[*set]{
		Object: func(s *set) field.ErrorList { return replicatedPods(s.Spec.Selector, &s.Spec.Template) },
		Update: func(s, old *set) field.ErrorList {
			return rule.Immutable(s.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Subresources: onStatus(func(s, _ *set) field.ErrorList {
			return replicaCounts(s.Status.Replicas, s.Status.ReadyReplicas, s.Status.AvailableReplicas,
				replicaCount{"fullyLabeledReplicas", s.Status.FullyLabeledReplicas})
		}),
		Warnings: specWarnings(func(s *set, isNew bool) []string {
			return podWarnings(s.Name, isNew, &s.Spec.Template, rule.Spec("template"))
		}),
	}
}

func deploymentRules() rule.Set {
	type deployment = appsv1.Deployment
	return rule.For[*deployment]{
		Object: func(d *deployment) field.ErrorList {
			errs := append(replicatedPods(d.Spec.Selector, &d.Spec.Template), deploymentStrategy(d.Spec.Strategy)...)
			if deadline := d.Spec.ProgressDeadlineSeconds; deadline != nil && *deadline <= d.Spec.MinReadySeconds {
				errs = append(errs, field.Invalid(rule.Spec("progressDeadlineSeconds"), *deadline, "must be greater than minReadySeconds"))
			}
			return errs
		},
		Update: func(d, old *deployment) field.ErrorList {
			return rule.Immutable(d.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Subresources: onStatus(func(d, old *deployment) field.ErrorList {
			return append(collisionsOnlyRise(d.Status.CollisionCount, old.Status.CollisionCount),
				replicaCounts(d.Status.Replicas, d.Status.ReadyReplicas, d.Status.AvailableReplicas,
					replicaCount{"updatedReplicas", d.Status.UpdatedReplicas})...)
		}),
		Warnings: specWarnings(func(d *deployment, isNew bool) []string {
			return podWarnings(d.Name, isNew, &d.Spec.Template, rule.Spec("template"))
		}),
	}
}

func deploymentStrategy(strategy appsv1.DeploymentStrategy) field.ErrorList {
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

func daemonSetRules() rule.Set {
	type set = appsv1.DaemonSet
	return rule.For[*set]{
		Object: func(s *set) field.ErrorList {
			return append(lastingPods(s.Spec.Selector, &s.Spec.Template), daemonSetStrategy(s.Spec.UpdateStrategy)...)
		},
		Update: func(s, old *set) field.ErrorList {
			return rule.Immutable(s.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Subresources: onStatus(func(s, old *set) field.ErrorList {
			return collisionsOnlyRise(s.Status.CollisionCount, old.Status.CollisionCount)
		}),
		Warnings: specWarnings(func(s *set, _ bool) []string { return pods.TemplateWarnings(&s.Spec.Template, rule.Spec("template")) }),
	}
}

func daemonSetStrategy(strategy appsv1.DaemonSetUpdateStrategy) field.ErrorList {
	path, rolling := rule.Spec("updateStrategy"), strategy.RollingUpdate
	switch {
	case strategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
	case strategy.Type != appsv1.RollingUpdateDaemonSetStrategyType:
		return field.ErrorList{field.NotSupported(path, strategy, []string{"RollingUpdate", "OnDelete"})}
	case rolling == nil:
	case isZero(rolling.MaxUnavailable) && isZero(rolling.MaxSurge):
		return field.ErrorList{field.Required(path.Child("rollingUpdate", "maxUnavailable"), "cannot be 0 when maxSurge is 0")}
	case !isZero(rolling.MaxUnavailable) && !isZero(rolling.MaxSurge):
		return field.ErrorList{field.Invalid(path.Child("rollingUpdate", "maxSurge"), rolling.MaxSurge,
			"may not be set when maxUnavailable is non-zero")}
	}
	return nil
}

func revisionRules() rule.Set {
	path := field.NewPath("data")
	return rule.For[*appsv1.ControllerRevision]{
		Create: func(revision *appsv1.ControllerRevision) field.ErrorList {
			if !bytes.HasPrefix(bytes.TrimSpace(revision.Data.Raw), []byte("{")) {
				return field.ErrorList{field.Required(path, "must be a JSON object")}
			}
			return nil
		},
		Update: func(revision, old *appsv1.ControllerRevision) field.ErrorList {
			return rule.Immutable(compact(revision.Data), compact(old.Data), path)
		},
	}
}

// compact returns data as it is stored: without spaces, and with its keys in the order in which they came.
func compact(data runtime.RawExtension) json.RawMessage {
	text, _ := json.Marshal(data) // what is not JSON gives nil, which equals nothing stored
	return text
}
