package services

import (
	"context"
	"fmt"
	"net/netip"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// KubernetesName is the Service, in the default namespace, by which pods find the API.
const KubernetesName = "kubernetes"

// Kubernetes returns the Service named [KubernetesName] as a new cluster has it.
func Kubernetes(cluster kind.Cluster) *schemas.Service {
	return schemas.ServiceFrom(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: KubernetesName,
			Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"},
		},
		Spec: corev1.ServiceSpec{
			ClusterIP:      firstAddressIfFree(cluster),
			IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack),
			Ports:          []corev1.ServicePort{{Name: "https", Port: 443}},
		},
	})
}

// firstAddressIfFree returns "", which asks for any address, if a Service has the first one. That can be
// after the range has changed.
func firstAddressIfFree(cluster kind.Cluster) string {
	first := cluster.Settings().ServiceRange.Masked().Addr().Next()
	if cluster.Store().Get(addressKey(first)) != nil {
		return ""
	}
	return first.String()
}

// FollowRange moves the API's Service into the range, if the store was last used with another.
// Other Services keep the addresses that they have.
func FollowRange(ctx context.Context, cluster kind.Cluster) error {
	serviceRange := cluster.Settings().ServiceRange
	isPlaced := func(service *schemas.Service) bool {
		address, err := netip.ParseAddr(service.Spec.ClusterIP)
		return err != nil || serviceRange.Contains(address) && firstAddressIfFree(cluster) == ""
	}
	if service := kind.Get[schemas.Service](cluster, "services", metav1.NamespaceDefault, KubernetesName); service == nil || isPlaced(service) {
		return nil
	}
	target := kind.Target{
		Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: metav1.NamespaceDefault, Name: KubernetesName,
	}
	_, err := cluster.Amend(ctx, target,
		kind.Typed(func(w *kind.Write, service, old *schemas.Service) error {
			if isPlaced(service) {
				return kind.ErrUnchanged
			}
			service.Spec.ClusterIP = firstAddressIfFree(cluster)
			service.Spec.IPFamilies = []corev1.IPFamily{familyOf(serviceRange.Addr())}
			allocations := newAllocator(w, old)
			if err := allocations.assignAddress(&service.Spec.ServiceSpec); err != nil {
				return err
			}
			allocations.freeUnused(service)
			return nil
		}))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("moving the %s service to %s: %w", KubernetesName, serviceRange, err)
	}
	return nil
}
