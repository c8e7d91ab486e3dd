package pods

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// computeResources are the resources that decide a pod's quality of service.
func computeResources() []corev1.ResourceName {
	return []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
}

// qosClass is Guaranteed if everything requests just what it is limited to, and BestEffort if nothing asks for anything.
func qosClass(p profile.Profile, spec *corev1.PodSpec) corev1.PodQOSClass {
	var demands []*corev1.ResourceRequirements
	whole := spec.Resources
	if whole != nil && (len(whole.Requests)+len(whole.Limits) > 0 || !p.Enabled("EmptyPodResourcesLeaveQOS")) {
		demands = append(demands, whole)
	} else {
		for _, container := range AllContainers(spec)[:len(spec.InitContainers)+len(spec.Containers)] {
			demands = append(demands, &container.Resources)
		}
	}
	asks, exact := false, true
	for _, demand := range demands {
		for _, name := range computeResources() {
			request, limit := demand.Requests[name], demand.Limits[name]
			asks = asks || request.Sign() > 0 || limit.Sign() > 0
			exact = exact && limit.Sign() > 0 && request.Cmp(limit) == 0
		}
	}
	switch {
	case !asks:
		return corev1.PodQOSBestEffort
	case exact:
		return corev1.PodQOSGuaranteed
	}
	return corev1.PodQOSBurstable
}

func checkQOSKept(w *kind.Write, pod, old *corev1.Pod) error {
	if w.Subresource != "resize" || qosClass(w.Cluster.Settings().Profile, &pod.Spec) == old.Status.QOSClass {
		return nil
	}
	return w.Invalid(field.Invalid(field.NewPath("spec"), old.Status.QOSClass, "Pod QOS Class may not change as a result of resizing"))
}
