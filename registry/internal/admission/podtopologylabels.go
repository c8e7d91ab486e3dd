package admission

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// podTopologyLabels gives a pod the zone and the region of its node, by way of its Binding if it gets one.
func podTopologyLabels() kind.Plugin {
	return kind.Plugin{Name: "PodTopologyLabels", Mutate: func(w *kind.Write) error {
		switch object := w.Object.(type) {
		case *corev1.Pod:
			if w.Operation == kind.Create {
				copyTopologyLabels(w.Cluster, object.Spec.NodeName, &object.ObjectMeta)
			}
		case *corev1.Binding:
			if w.Subresource != "" && object.Target.Kind == "Node" {
				copyTopologyLabels(w.Cluster, object.Target.Name, &object.ObjectMeta)
			}
		}
		return nil
	}}
}

func copyTopologyLabels(cluster kind.Cluster, nodeName string, to *metav1.ObjectMeta) {
	if nodeName == "" || !cluster.Settings().Profile.Enabled("PodTopologyLabelsAdmission") {
		return
	}
	node := kind.Get[corev1.Node](cluster, "nodes", "", nodeName)
	for _, key := range []string{corev1.LabelTopologyZone, corev1.LabelTopologyRegion} {
		if node != nil && metav1.HasLabel(node.ObjectMeta, key) {
			metav1.SetMetaDataLabel(to, key, node.Labels[key])
		}
	}
}
