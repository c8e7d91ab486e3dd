package core

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func quotaRules(p profile.Profile) rule.Set {
	return rule.For[*corev1.ResourceQuota]{
		Object: func(quota *corev1.ResourceQuota) field.ErrorList {
			spec := rule.Spec()
			return slices.Concat(
				validateQuotaAmounts(spec.Child("hard"), quota.Spec.Hard),
				validateScopes(spec.Child("scopes"), spec.Child("scopes"), quota.Spec.Scopes, quota.Spec.Hard),
				validateScopeSelector(spec.Child("scopeSelector", "matchExpressions"), &quota.Spec),
			)
		},
		Update: func(quota, old *corev1.ResourceQuota) field.ErrorList {
			if sets.New(quota.Spec.Scopes...).Equal(sets.New(old.Spec.Scopes...)) {
				return nil
			}
			return field.ErrorList{field.Invalid(rule.Spec("scopes"), quota.Spec.Scopes, "field is immutable")}
		},
		Gated: func(quota *corev1.ResourceQuota) (errs field.ErrorList) {
			check := func(scope corev1.ResourceQuotaScope, path *field.Path) {
				if !p.Knows("core.v1.ScopedResourceSelectorRequirement", "scopeName="+string(scope)) {
					errs = append(errs, field.Invalid(path, scope, "unsupported scope"))
				}
			}
			for _, scope := range quota.Spec.Scopes {
				check(scope, rule.Spec("scopes"))
			}
			for _, term := range apiutil.Deref(quota.Spec.ScopeSelector).MatchExpressions {
				check(term.ScopeName, rule.Spec("scopeSelector", "matchExpressions", "scopeName"))
			}
			return errs
		},
		Subresources: map[string]func(_, _ *corev1.ResourceQuota) field.ErrorList{
			"status": func(quota, _ *corev1.ResourceQuota) field.ErrorList {
				return append(validateQuotaAmounts(rule.Status("hard"), quota.Status.Hard),
					validateQuotaAmounts(rule.Status("used"), quota.Status.Used)...)
			},
		},
	}
}

func validateQuotaAmounts(path *field.Path, amounts corev1.ResourceList) field.ErrorList {
	errs := wholeAmounts(path, amounts)
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		problems := nameProblems(name, isQuotaResource(name), "must be a standard resource for quota")
		errs = append(errs, rule.Invalid(path.Key(string(name)), name, problems...)...)
	}
	return errs
}

// limitedIn returns the standard resources that a quota of a scope can limit, or nil if the scope is unknown.
func limitedIn(scope corev1.ResourceQuotaScope) []corev1.ResourceName {
	switch scope {
	case corev1.ResourceQuotaScopeBestEffort:
		return []corev1.ResourceName{corev1.ResourcePods}
	case corev1.ResourceQuotaScopeVolumeAttributesClass:
		return []corev1.ResourceName{corev1.ResourcePersistentVolumeClaims, corev1.ResourceRequestsStorage}
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating, corev1.ResourceQuotaScopeNotBestEffort,
		corev1.ResourceQuotaScopePriorityClass, corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return []corev1.ResourceName{
			corev1.ResourcePods, corev1.ResourceCPU, corev1.ResourceMemory,
			corev1.ResourceRequestsCPU, corev1.ResourceRequestsMemory, corev1.ResourceLimitsCPU, corev1.ResourceLimitsMemory,
		}
	}
	return nil
}

func validateScopes(path, namePath *field.Path, scopes []corev1.ResourceQuotaScope, hard corev1.ResourceList) (errs field.ErrorList) {
	for _, scope := range scopes {
		limited := limitedIn(scope)
		if limited == nil {
			errs = append(errs, field.Invalid(namePath, scope, "unsupported scope"))
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(hard)) {
			if isQuotaResource(name) && !slices.Contains(limited, name) {
				errs = append(errs, field.Invalid(path, scope, "unsupported scope applied to resource "+string(name)))
			}
		}
		if slices.Contains(scopes, "Not"+scope) {
			errs = append(errs, field.Invalid(path, scopes, "conflicting scopes"))
		}
	}
	return errs
}

func validateScopeSelector(path *field.Path, spec *corev1.ResourceQuotaSpec) (errs field.ErrorList) {
	if spec.ScopeSelector == nil {
		return nil
	}
	var scopes []corev1.ResourceQuotaScope
	operator, values := path.Child("operator"), path.Child("values")
	for _, term := range spec.ScopeSelector.MatchExpressions {
		scopes = append(scopes, term.ScopeName)
		hasClasses := term.ScopeName == corev1.ResourceQuotaScopePriorityClass || term.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass
		if limitedIn(term.ScopeName) != nil && !hasClasses && term.Operator != corev1.ScopeSelectorOpExists {
			errs = append(errs, field.Invalid(operator, term.Operator, fmt.Sprintf("must be 'Exists' when scope is %s", term.ScopeName)))
		}
		switch term.Operator {
		case corev1.ScopeSelectorOpIn, corev1.ScopeSelectorOpNotIn:
			if len(term.Values) == 0 {
				errs = append(errs, field.Required(values, "must have a value when `operator` is 'In' or 'NotIn'"))
			}
		case corev1.ScopeSelectorOpExists, corev1.ScopeSelectorOpDoesNotExist:
			if len(term.Values) > 0 {
				errs = append(errs, field.Invalid(values, term.Values, "must be empty when `operator` is 'Exists' or 'DoesNotExist'"))
			}
		default:
			errs = append(errs, field.Invalid(operator, term.Operator, "not a valid selector operator"))
		}
	}
	return append(errs, validateScopes(path, path.Child("scopeName"), scopes, spec.Hard)...)
}
