package core

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

func isNative(name corev1.ResourceName) bool {
	return !strings.Contains(string(name), "/") || strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

func isExtended(name corev1.ResourceName) bool {
	const prefix = corev1.DefaultResourceRequestsPrefix
	return !isNative(name) && !strings.HasPrefix(string(name), prefix) && len(content.IsLabelKey(prefix+string(name))) == 0
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func canOvercommit(name corev1.ResourceName) bool { return isNative(name) && !isHugePages(name) }

func isContainerResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || isHugePages(name)
}

func isObjectCount(name corev1.ResourceName) bool {
	return slices.Contains([]corev1.ResourceName{
		corev1.ResourcePods, corev1.ResourceQuotas, corev1.ResourceReplicationControllers, corev1.ResourceSecrets,
		corev1.ResourceConfigMaps, corev1.ResourcePersistentVolumeClaims,
		corev1.ResourceServices, corev1.ResourceServicesNodePorts, corev1.ResourceServicesLoadBalancers,
	}, name)
}

// isCountable reports whether a resource comes only in whole numbers.
func isCountable(name corev1.ResourceName) bool { return isObjectCount(name) || isExtended(name) }

// isQuotaResource reports whether a quota knows a name that has no domain.
func isQuotaResource(name corev1.ResourceName) bool {
	if limited, ok := strings.CutPrefix(string(name), "limits."); ok {
		return isContainerResource(corev1.ResourceName(limited)) && !isHugePages(corev1.ResourceName(limited))
	}
	requested := corev1.ResourceName(strings.TrimPrefix(string(name), corev1.DefaultResourceRequestsPrefix))
	return isContainerResource(requested) || name == corev1.ResourceRequestsStorage || isObjectCount(name)
}

// nameProblems judges the name of a resource, which needs a domain unless it is a standard one.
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
	if !isNative(name) && !isExtended(name) {
		return []string{"doesn't follow extended resource name standard"}
	}
	return nameProblems(name, isContainerResource(name), "must be a standard resource for containers")
}
