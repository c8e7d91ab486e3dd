package apiutil

import corev1 "k8s.io/api/core/v1"

// OutdatedBetaLabels returns what must be set for a node's beta labels of OS and architecture to repeat the stable ones.
func OutdatedBetaLabels(node *corev1.Node) map[string]string {
	labels := map[string]string{}
	for _, key := range []string{corev1.LabelOSStable, corev1.LabelArchStable} {
		if value := node.Labels[key]; value != "" && node.Labels["beta."+key] != value {
			labels["beta."+key] = value
		}
	}
	return labels
}
