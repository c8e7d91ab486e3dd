//nolint:staticcheck // Endpoints are deprecated, and clusters still keep them.
package services

import (
	"cmp"
	"context"
	"maps"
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
	maxAddresses        = 1000
)

// Endpoints keeps the Endpoints of each Service that has a selector.
func Endpoints(mgr *loop.Manager) {
	var b backends
	cache, events := loop.Watch[*corev1.Endpoints](mgr), mgr.Recorder(endpointsController)
	labelled := mgr.Registry.Profile().Enabled("EndpointsManagedByLabel")
	isManaged := func(endpoints *corev1.Endpoints) bool {
		return endpoints.Labels[endpointsManagedBy] == endpointsController ||
			!labelled && metav1.HasAnnotation(endpoints.ObjectMeta, corev1.EndpointsLastChangeTriggerTime)
	}
	b = newBackends(mgr, "endpoint", func(ctx context.Context, key loop.Key) error {
		service, existing := b.services.Get(key), cache.Get(key)
		if service == nil && existing != nil && isManaged(existing) {
			return cache.Delete(ctx, existing) // made just after the registry deleted the Service with its Endpoints
		}
		if service == nil || !selectsPods(service) {
			return nil
		}
		wanted := &corev1.Endpoints{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		wanted.APIVersion, wanted.Kind = "v1", "Endpoints"
		if existing != nil {
			existing.ObjectMeta.DeepCopyInto(&wanted.ObjectMeta)
		}
		wanted.Labels = inheritedLabels(service)
		if labelled {
			wanted.Labels[endpointsManagedBy] = endpointsController
		}
		found := b.of(service)
		setSubsets(wanted, service, found)
		if existing != nil && maps.Equal(wanted.Labels, existing.Labels) &&
			maps.Equal(wanted.Annotations, existing.Annotations) && equality.Semantic.DeepEqual(wanted.Subsets, existing.Subsets) {
			return nil
		}
		setTriggerTime(&wanted.ObjectMeta, triggerTime(service, found))

		var err error
		action, reason := "create", "FailedToCreateEndpoint"
		if existing == nil {
			_, err = cache.Create(ctx, wanted)
		} else {
			action, reason = "update", "FailedToUpdateEndpoint"
			err = cache.Update(ctx, wanted)
		}
		if err != nil && !loop.IsRace(err) {
			events.Warning(wanted, reason, "Failed to %s endpoint for service %s: %v", action, key, err)
		}
		return err
	})
	cache.OnChange(func(old, endpoints *corev1.Endpoints) {
		if old == nil || endpoints == nil { // as on a cluster, an edit lasts until the Service or a pod changes
			b.queue.Add(loop.KeyOf(cmp.Or(old, endpoints)))
		}
	})
}

// setSubsets makes one subset of the ports that the same pods offer. A pod can so be in several.
func setSubsets(endpoints *corev1.Endpoints, service *corev1.Service, backends []backend) {
	isReady := func(b backend) bool { return service.Spec.PublishNotReadyAddresses || apiutil.IsPodReady(b.pod) }
	var ready, notReady []backend
	for _, b := range backends {
		switch {
		case b.pod.DeletionTimestamp != nil && !service.Spec.PublishNotReadyAddresses:
		case len(b.ports) == 0 && len(service.Spec.Ports) > 0:
		case isReady(b):
			ready = append(ready, b)
		default:
			notReady = append(notReady, b)
		}
	}
	backends = append(ready, notReady...)
	delete(endpoints.Annotations, corev1.EndpointsOverCapacity)
	if len(backends) > maxAddresses {
		metav1.SetMetaDataAnnotation(&endpoints.ObjectMeta, corev1.EndpointsOverCapacity, "truncated")
		backends = backends[:maxAddresses]
	}

	type portKey struct {
		name   string
		number int32
	}
	var ports []corev1.EndpointPort
	offeredBy := map[portKey][]int{} // indexes of backends
	for i, b := range backends {
		offered := b.ports
		if len(offered) == 0 {
			offered = []corev1.EndpointPort{{}} // a headless Service needs no port
		}
		for _, port := range offered {
			key := portKey{port.Name, port.Port}
			if offeredBy[key] == nil {
				ports = append(ports, port)
			}
			offeredBy[key] = append(offeredBy[key], i)
		}
	}
	var members [][]int // of each subset
	for _, port := range ports {
		offering := offeredBy[portKey{port.Name, port.Port}]
		i := slices.IndexFunc(members, func(other []int) bool { return slices.Equal(other, offering) })
		if i < 0 {
			i, members = len(members), append(members, offering)
			var subset corev1.EndpointSubset
			for _, member := range offering {
				if member < len(ready) {
					subset.Addresses = append(subset.Addresses, backends[member].endpointAddress())
				} else {
					subset.NotReadyAddresses = append(subset.NotReadyAddresses, backends[member].endpointAddress())
				}
			}
			endpoints.Subsets = append(endpoints.Subsets, subset)
		}
		if port.Port != 0 {
			endpoints.Subsets[i].Ports = append(endpoints.Subsets[i].Ports, port)
		}
	}
}

func (b backend) endpointAddress() corev1.EndpointAddress {
	return corev1.EndpointAddress{IP: b.address, Hostname: b.hostname, NodeName: nilIfEmpty(b.pod.Spec.NodeName), TargetRef: b.target()}
}
