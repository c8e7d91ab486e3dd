package apiutil

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SimulatedLabel has a Node or a StorageClass simulated, if its value is "true".
const SimulatedLabel = "mini-apiserver.io/simulated"

// SimulatedProvisioner is the name of the built-in provisioner, and the CSI driver of its volumes.
const SimulatedProvisioner = "simulated.mini-apiserver.io"

// A load sets these annotations, so that controllers leave a dump as it is.
const (
	// AbsentOwnersAnnotation lists, with commas, the uids of an object's owners that the load lacked.
	// The garbage collector takes them to exist.
	AbsentOwnersAnnotation = "load.mini-apiserver.io/absent-owners"
	// AbsentSourcesAnnotation, on a Namespace, lists as KIND/NAME the Secrets and ConfigMaps that running pods had and
	// the load lacked. Simulated nodes take them to exist.
	AbsentSourcesAnnotation = "load.mini-apiserver.io/absent-sources"
	// NoScaleDownAnnotation keeps a HorizontalPodAutoscaler from taking idle simulated pods for a drop in load.
	NoScaleDownAnnotation = "load.mini-apiserver.io/no-scale-down"
)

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
