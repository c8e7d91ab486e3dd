// Package apps validates the kinds of apps, as far as schemas/constraints/apps.yaml cannot.
package apps

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{controllerRevisionRules(), daemonSetRules(p), deploymentRules(p), replicaSetRules(p),
		statefulSetRules(p)}
}

// validateReplicaTemplate is [validateSelectorAndTemplate] for the kinds with replicas, which also blame a bad selector as a whole.
func validateReplicaTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := validateSelectorAndTemplate(selector, template)
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		errs = append(errs, field.Invalid(rule.Spec("selector"), selector, "invalid label selector"))
	}
	return errs
}

// validateSelectorAndTemplate validates the selector and the template of a kind of the apps group.
func validateSelectorAndTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := append(pods.ValidateSelector(selector, template), pods.ValidateLongRunningTemplate(template)...)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		errs = append(errs, field.Invalid(rule.Spec("selector"), selector, "empty selector is invalid"))
	}
	return errs
}

func validateCollisionCount(count, old *int32) field.ErrorList {
	if old != nil && (count == nil || *count < *old) {
		return field.ErrorList{field.Invalid(rule.Status("collisionCount"), ptr.Deref(count, 0), "cannot be decremented")}
	}
	return nil
}

// isZero reports whether a number or a percentage comes to nothing. One that is neither does.
func isZero(amount *intstr.IntOrString) bool {
	value, _ := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	return value == 0
}
