package core

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func canOvercommit(name corev1.ResourceName) bool {
	return !rule.IsExtended(name) && !rule.IsHugePages(name)
}

func isObjectCount(name corev1.ResourceName) bool {
	return slices.Contains([]corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceReplicationControllers, corev1.ResourceSecrets,
		corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
		corev1.ResourceServices, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
	}, name)
}

// isCountable reports whether a resource comes only in whole numbers.
func isCountable(name corev1.ResourceName) bool {
	return isObjectCount(name) || rule.IsExtended(name) && rule.CanHaveQuota(name)
}

// isQuotaResource reports whether a quota knows a name that has no domain.
func isQuotaResource(name corev1.ResourceName) bool {
	if limited, ok := strings.CutPrefix(string(name), "limits."); ok {
		return rule.IsContainerResource(corev1.ResourceName(limited)) && !rule.IsHugePages(corev1.ResourceName(limited))
	}
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
	return rule.IsContainerResource(requested) || name == corev1.ResourceRequestsStorage || isObjectCount(name)
}

// nameProblems validates the name of a resource, which needs a domain unless it is a standard one.
func nameProblems(name corev1.ResourceName, isStandard bool, problem string) []string {
	problems := content.IsLabelKey(string(name))
	if !isStandard && !strings.Contains(string(name), "/") {
		problems = append(problems, problem)
	}
	return problems
}

func resourceNameProblems(name corev1.ResourceName) []string {
	return nameProblems(name, isQuotaResource(name) || name == corev1.ResourceStorage, "must be a standard resource type or fully qualified")
}

func containerResourceProblems(name corev1.ResourceName) []string {
	if rule.IsExtended(name) && !rule.CanHaveQuota(name) {
		return []string{"doesn't follow extended resource name standard"}
	}
	return nameProblems(name, rule.IsContainerResource(name), "must be a standard resource for containers")
}
