package rule

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
)

// IsHugePages reports whether a resource is memory in pages of a stated size.
func IsHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// IsContainerResource reports whether the name is one that a container may use without a domain.
func IsContainerResource(name corev1.ResourceName) bool {
	return name == corev1.ResourceCPU || name == corev1.ResourceMemory || name == corev1.ResourceEphemeralStorage || IsHugePages(name)
}

// IsExtended reports whether the name is in a domain other than Kubernetes' own.
func IsExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

// CanHaveQuota reports whether an extended resource's name leaves room for the prefix that a quota gives it.
func CanHaveQuota(name corev1.ResourceName) bool {
	const prefix = corev1.DefaultResourceRequestsPrefix
	return !strings.HasPrefix(string(name), prefix) && len(content.IsLabelKey(prefix+string(name))) == 0
}

// IsFractional reports whether an amount is no whole number.
func IsFractional(amount resource.Quantity) bool { return amount.MilliValue()%1000 != 0 }
