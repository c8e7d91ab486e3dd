package pods

import (
	corev1 "k8s.io/api/core/v1"
)

// DefaultTemplate fills in what a pod template may leave out.
func DefaultTemplate(template *corev1.PodTemplateSpec) {}

// DefaultClaimSpec fills in what a claim, or a template of one, may leave out.
func DefaultClaimSpec(spec *corev1.PersistentVolumeClaimSpec) {}

// RoundUp rounds each quantity up to a whole thousandth, the finest that Kubernetes keeps.
func RoundUp(resources corev1.ResourceList) {
	for name, quantity := range resources {
		quantity.RoundUp(-3)
		resources[name] = quantity
	}
}
