package apiutil

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SimulatedLabel, with the value "true", has a Node or a StorageClass simulated.
const SimulatedLabel = "mini-apiserver.io/simulated"

// IsSimulated reports whether an object has [SimulatedLabel].
func IsSimulated(object metav1.Object) bool { return object.GetLabels()[SimulatedLabel] == "true" }

// SimulatedCapacity is what a simulated node has, where its Node does not say otherwise.
func SimulatedCapacity() corev1.ResourceList {
	return corev1.ResourceList{
		corev1.ResourceCPU:              resource.MustParse("32"),
		corev1.ResourceMemory:           resource.MustParse("128Gi"),
		corev1.ResourceEphemeralStorage: resource.MustParse("1Ti"),
		corev1.ResourcePods:             resource.MustParse("110"),
	}
}
