package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// defaultTolerationSeconds lets a pod stay five minutes on a node that has failed, unless it says otherwise.
func defaultTolerationSeconds() kind.Plugin {
	return kind.Plugin{Name: "DefaultTolerationSeconds", Mutate: onPod(func(_ *kind.Write, pod, _ *corev1.Pod) error {
		for _, taint := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
			if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
				return (t.Key == "" || t.Key == taint) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoExecute)
			}) {
				pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
					Key: taint, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
				})
			}
		}
		return nil
	})}
}
