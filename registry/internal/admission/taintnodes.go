package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// taintNodesByCondition keeps pods off a new node until something has seen that it is ready.
func taintNodesByCondition() kind.Plugin {
	return kind.Plugin{Name: "TaintNodesByCondition", Mutate: kind.Typed(func(w *kind.Write, node, _ *corev1.Node) error {
		notReady := corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule}
		if w.Operation == kind.Create && !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.MatchTaint(&notReady) }) {
			node.Spec.Taints = append(node.Spec.Taints, notReady)
		}
		return nil
	})}
}
