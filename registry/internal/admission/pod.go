package admission

import (
	"iter"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// onPod makes a hook for creates and updates of a pod itself. old is nil for a create.
func onPod(hook func(w *kind.Write, pod, old *corev1.Pod) error) kind.Hook {
	return kind.Typed(func(w *kind.Write, pod, old *corev1.Pod) error {
		if pod == nil || w.Subresource != "" {
			return nil
		}
		return hook(w, pod, old)
	})
}

// onNewPod makes a hook for creates of a pod. Its error is a refusal.
func onNewPod(hook func(w *kind.Write, pod *corev1.Pod) error) kind.Hook {
	return onPod(func(w *kind.Write, pod, old *corev1.Pod) error {
		if old != nil {
			return nil
		}
		if err := hook(w, pod); err != nil {
			return w.Forbidden(err)
		}
		return nil
	})
}

// containersOf yields the init containers, the ordinary ones and the ephemeral ones, in place.
func containersOf(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
		for i := range spec.EphemeralContainers {
			if !yield((*corev1.Container)(&spec.EphemeralContainers[i].EphemeralContainerCommon)) {
				return
			}
		}
	}
}
