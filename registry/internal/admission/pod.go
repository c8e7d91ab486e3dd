package admission

import (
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
