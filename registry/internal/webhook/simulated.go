package webhook

import (
	"errors"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// errNotMapped is for a Service that nothing stands in for.
var errNotMapped = errors.New("no pods run here")

// skipSimulated returns a response in place of a call that could not be made only because the webhook's pods are
// simulated: on a cluster they would have answered. It returns nil unless the settings ask for that.
func (c *call) skipSimulated(failure error) *admissionv1.AdmissionResponse {
	cluster, service := c.Write.Cluster, c.hook.ClientConfig.Service
	if !cluster.Settings().SkipSimulatedWebhooks || !errors.Is(failure, errNotMapped) || !hasReadySimulatedPod(cluster, service) {
		return nil
	}
	return &admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{fmt.Sprintf(
		"admission webhook %q was not called: the pods of the Service %s/%s are simulated",
		c.hook.Name, service.Namespace, service.Name)}}
}

func hasReadySimulatedPod(cluster kind.Cluster, reference *admissionregistrationv1.ServiceReference) bool {
	service := kind.Get[corev1.Service](cluster, "services", reference.Namespace, reference.Name)
	if service == nil || len(service.Spec.Selector) == 0 ||
		!slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == *reference.Port }) {
		return false
	}
	selector := labels.SelectorFromValidatedSet(service.Spec.Selector)
	return slices.ContainsFunc(kind.List[corev1.Pod](cluster, "pods", reference.Namespace), func(pod *corev1.Pod) bool {
		if !selector.Matches(labels.Set(pod.Labels)) || !apiutil.IsPodReady(pod) || pod.DeletionTimestamp != nil {
			return false
		}
		node := kind.Get[corev1.Node](cluster, "nodes", "", pod.Spec.NodeName)
		return node != nil && apiutil.IsSimulated(node)
	})
}
