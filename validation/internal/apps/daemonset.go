package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func daemonSetRules(p profile.Profile) rule.Set {
	type set = appsv1.DaemonSet
	return rule.For[*set]{
		Object: func(s *set) field.ErrorList {
			return append(validateSelectorAndTemplate(s.Spec.Selector, &s.Spec.Template), validateDaemonSetStrategy(s.Spec.UpdateStrategy)...)
		},
		Update: func(s, old *set) field.ErrorList {
			return rule.Immutable(s.Spec.Selector, old.Spec.Selector, rule.Spec("selector"))
		},
		Gated: func(s *set) field.ErrorList {
			return pods.ValidateGatedTemplate(p, &s.Spec.Template, rule.Spec("template"))
		},
		Subresources: rule.OnStatus(func(s, old *set) field.ErrorList {
			return validateCollisionCount(s.Status.CollisionCount, old.Status.CollisionCount)
		}),
		Warnings: func(s, old *set, _ string) []string {
			if old != nil && rule.Equal(&s.Spec.Template, &old.Spec.Template) {
				return nil
			}
			return pods.TemplateWarnings(p, &s.Spec.Template, rule.Spec("template"))
		},
	}
}

func validateDaemonSetStrategy(strategy appsv1.DaemonSetUpdateStrategy) field.ErrorList {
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
