package quota

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

// InScope reports whether an object is within all the scopes of a quota.
func InScope(quota *corev1.ResourceQuota, object kind.Object) bool {
	for _, scope := range scopesOf(quota) {
		matches := false
		switch object := object.(type) {
		case *corev1.Pod:
			matches = podInScope(object, scope)
		case *corev1.PersistentVolumeClaim:
			matches = scope.ScopeName == corev1.ResourceQuotaScopeVolumeAttributesClass && selects(scope, attributeClasses(object)...)
		}
		if !matches {
			return false
		}
	}
	return true
}

func scopesOf(quota *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, name := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if selector := quota.Spec.ScopeSelector; selector != nil {
		scopes = append(scopes, selector.MatchExpressions...)
	}
	return scopes
}

func podInScope(pod *corev1.Pod, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating:
		return pod.Spec.ActiveDeadlineSeconds != nil
	case corev1.ResourceQuotaScopeNotTerminating:
		return pod.Spec.ActiveDeadlineSeconds == nil
	case corev1.ResourceQuotaScopeBestEffort:
		return pod.Status.QOSClass == corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopeNotBestEffort:
		return pod.Status.QOSClass != corev1.PodQOSBestEffort
	case corev1.ResourceQuotaScopePriorityClass:
		return selects(scope, pod.Spec.PriorityClassName)
	case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
		return slices.ContainsFunc(pods.AffinityTerms(pod.Spec.Affinity), func(term corev1.PodAffinityTerm) bool {
			return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
		})
	}
	return false
}

// selects reports whether a scope picks any of an object's classes. The class "" stands for having none.
func selects(scope corev1.ScopedResourceSelectorRequirement, classes ...string) bool {
	return slices.ContainsFunc(classes, func(class string) bool {
		isListed := class != "" && slices.Contains(scope.Values, class)
		switch scope.Operator {
		case corev1.ScopeSelectorOpIn:
			return isListed
		case corev1.ScopeSelectorOpNotIn:
			return !isListed
		case corev1.ScopeSelectorOpExists:
			return class != ""
		}
		return class == ""
	})
}

// attributeClasses returns the classes that a claim asks for, has, and is on its way to.
func attributeClasses(claim *corev1.PersistentVolumeClaim) []string {
	classes := slices.DeleteFunc([]string{
		ptr.Deref(claim.Spec.VolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.CurrentVolumeAttributesClassName, ""),
		ptr.Deref(claim.Status.ModifyVolumeStatus, corev1.ModifyVolumeStatus{}).TargetVolumeAttributesClassName,
	}, func(class string) bool { return class == "" })
	if len(classes) == 0 {
		return []string{""}
	}
	return classes
}
