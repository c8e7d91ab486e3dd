//nolint:staticcheck // Endpoints are deprecated, and clusters still keep them.
package services

import (
	"context"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	endpointsManagedBy  = "endpoints.kubernetes.io/managed-by"
	endpointsController = "endpoint-controller"
	mostAddresses       = 1000
)

// Endpoints keeps the Endpoints of each Service that has a selector.
func Endpoints(mgr *loop.Manager) {
	var b backends
	cache := loop.Watch[*corev1.Endpoints](mgr)
	b = newBackends(mgr, "endpoint", func(ctx context.Context, key loop.Key) error {
		service, existing := b.services.Get(key), cache.Get(key)
		if service == nil && existing != nil && existing.Labels[endpointsManagedBy] == endpointsController {
			return cache.Delete(ctx, existing)
		}
		if service == nil || !selectsPods(service) || service.DeletionTimestamp != nil {
			return nil
		}
		wanted := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		if existing != nil {
			existing.ObjectMeta.DeepCopyInto(&wanted.ObjectMeta)
		}
		wanted.Labels = inheritedLabels(service, map[string]string{endpointsManagedBy: endpointsController})
		fill(wanted, service, b.of(service))
		if existing == nil {
			_, err := cache.Create(ctx, wanted)
			return err
		}
		if maps.Equal(wanted.Labels, existing.Labels) && maps.Equal(wanted.Annotations, existing.Annotations) &&
			equality.Semantic.DeepEqual(wanted.Subsets, existing.Subsets) {
			return nil
		}
		return cache.Update(ctx, wanted)
	})
	cache.Notify(b.queue)
}

// fill gives each set of ports a subset.
func fill(endpoints *corev1.Endpoints, service *corev1.Service, backends []backend) {
	backends = slices.DeleteFunc(backends, func(b backend) bool {
		return b.pod.DeletionTimestamp != nil && !service.Spec.PublishNotReadyAddresses || len(b.ports) == 0 && len(service.Spec.Ports) > 0
	})
	delete(endpoints.Annotations, corev1.EndpointsOverCapacity)
	if len(backends) > mostAddresses {
		metav1.SetMetaDataAnnotation(&endpoints.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
		backends = backends[:mostAddresses]
	}
	for _, b := range backends {
		subset := apiutil.FindOrAdd(&endpoints.Subsets, func(subset corev1.EndpointSubset) bool { return reflect.DeepEqual(subset.Ports, b.ports) })
		subset.Ports = b.ports
		list := &subset.NotReadyAddresses
		if apiutil.IsPodReady(b.pod) || service.Spec.PublishNotReadyAddresses {
			list = &subset.Addresses
		}
		*list = append(*list, corev1.EndpointAddress{IP: b.address, Hostname: b.hostname, NodeName: nilIfEmpty(b.pod.Spec.NodeName), TargetRef: b.target()})
	}
}
