//nolint:staticcheck // Endpoints are deprecated, and clusters still mirror them.
package services

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// EndpointSlices keeps the slices of each Service that has a selector.
func EndpointSlices(mgr *loop.Manager) {
	var b backends
	var s *slicer
	nodes := loop.Watch[*corev1.Node](mgr)
	b = newBackends(mgr, "endpointslice", func(ctx context.Context, key loop.Key) error {
		service := b.services.Get(key)
		if service == nil || !selectsPods(service) {
			return s.keep(ctx, key, nil, nil, nil)
		}
		addressType := addressTypeOf(isIPv6(service))
		wanted := shapes{}
		for _, one := range b.of(service) {
			serving, terminating := apiutil.IsPodReady(one.pod), one.pod.DeletionTimestamp != nil
			endpoint := discoveryv1.Endpoint{
				Addresses: []string{one.address}, Hostname: nilIfEmpty(one.hostname), NodeName: nilIfEmpty(one.pod.Spec.NodeName), TargetRef: one.target(),
				Conditions: discoveryv1.EndpointConditions{
					Ready: new(service.Spec.PublishNotReadyAddresses || serving && !terminating), Serving: &serving, Terminating: &terminating,
				},
			}
			if node := nodes.Get(loop.Key{Name: one.pod.Spec.NodeName}); node != nil {
				endpoint.Zone = nilIfEmpty(node.Labels[corev1.LabelTopologyZone])
			}
			wanted.add(addressType, one.ports, endpoint)
		}
		if len(wanted) == 0 { // an empty slice tells "no endpoints" from "not looked at yet"
			wanted.add(addressType, nil)
		}
		return s.keep(ctx, key, service, inheritedLabels(service, nil), wanted)
	})
	s = newSlicer(mgr, "endpointslice-controller.k8s.io", b.queue)
}

// Mirroring keeps slices for the Endpoints that users write for Services with no selector.
func Mirroring(mgr *loop.Manager) {
	var s *slicer
	services, cache := loop.Watch[*corev1.Service](mgr), loop.Watch[*corev1.Endpoints](mgr)
	queue := loop.NewQueue(mgr, "endpointslicemirroring", func(ctx context.Context, key loop.Key) error {
		service, endpoints := services.Get(key), cache.Get(key)
		if service == nil || endpoints == nil || len(service.Spec.Selector) > 0 || endpoints.Labels[discoveryv1.LabelSkipMirror] == "true" {
			return s.keep(ctx, key, nil, nil, nil)
		}
		wanted := shapes{}
		for _, subset := range endpoints.Subsets {
			for i, address := range slices.Concat(subset.Addresses, subset.NotReadyAddresses) {
				wanted.add(addressTypeOf(netutils.IsIPv6String(address.IP)), subset.Ports, discoveryv1.Endpoint{
					Addresses: []string{address.IP}, Hostname: nilIfEmpty(address.Hostname), NodeName: address.NodeName, TargetRef: address.TargetRef,
					Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(subset.Addresses))},
				})
			}
		}
		return s.keep(ctx, key, endpoints, endpoints.Labels, wanted)
	})
	s = newSlicer(mgr, "endpointslicemirroring-controller.k8s.io", queue)
	services.Notify(queue)
	cache.Notify(queue)
}

func addressTypeOf(ipv6 bool) discoveryv1.AddressType {
	if ipv6 {
		return discoveryv1.AddressTypeIPv6
	}
	return discoveryv1.AddressTypeIPv4
}
