package webhook

import (
	"cmp"
	"fmt"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// localPodFor returns the URL and the authority of the [apiutil.LocalPod] behind a Service's port, or no URL.
func localPodFor(cluster kind.Cluster, reference *admissionregistrationv1.ServiceReference) (url, caBundle string) {
	service := kind.Get[corev1.Service](cluster, "services", reference.Namespace, reference.Name)
	if service == nil || len(service.Spec.Selector) == 0 {
		return "", ""
	}
	port := apiutil.Find(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == *reference.Port })
	if port == nil {
		return "", ""
	}
	selector := labels.ValidatedSetSelector(service.Spec.Selector)
	for _, lease := range kind.List[coordinationv1.Lease](cluster, "leases.coordination.k8s.io", metav1.NamespaceSystem) {
		pod := apiutil.LocalPodOf(lease)
		if pod == nil || pod.Namespace != service.Namespace || !selector.Matches(labels.Set(pod.Labels)) {
			continue
		}
		if target := cmp.Or(port.TargetPort.IntVal, pod.NamedPorts[port.TargetPort.StrVal]); target != 0 {
			return fmt.Sprintf("https://127.0.0.1:%d", cmp.Or(pod.Port, target)), pod.CABundle
		}
	}
	return "", ""
}
