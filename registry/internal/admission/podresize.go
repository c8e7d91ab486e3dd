package admission

import (
	"cmp"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// podResizeValidator refuses a resize that the pod's node could never carry out.
func podResizeValidator() kind.Plugin {
	return kind.Plugin{Name: "PodResizeValidator",
		Validate: kind.Typed(func(w *kind.Write, pod, old *corev1.Pod) error {
			if w.Subresource != "resize" || !w.Cluster.Settings().Profile.Enabled("PodResizeAdmission") {
				return nil
			}
			node := kind.Get[corev1.Node](w.Cluster, "nodes", "", pod.Spec.NodeName)
			if node == nil || pod.Generation == old.Generation {
				return nil
			}
			if system := cmp.Or(node.Labels[corev1.LabelOSStable], "linux"); system != "linux" {
				return w.Forbidden(errors.New("pod resize is only supported on linux nodes"))
			}
			requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
			for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
				if request, allocatable := requests[name], node.Status.Allocatable[name]; request.Cmp(allocatable) > 0 {
					return w.Forbidden(fmt.Errorf("node didn't have enough allocatable resources: %s, requested: %s, allocatable: %s",
						name, &request, &allocatable))
				}
			}
			return nil
		})}
}
