//nolint:staticcheck // Endpoints are deprecated, and clusters still mirror them.
package services

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	leaderAnnotation     = "control-plane.alpha.kubernetes.io/leader"
	maxMirroredPerSubset = 1000
)

// EndpointSlices keeps the slices of each Service that has a selector. As on a cluster, it leaves those of a Service
// that has lost its selector, and those of a deleted one are for the garbage collector.
func EndpointSlices(mgr *loop.Manager) {
	var b backends
	var r *reconciler
	nodes, events := loop.Watch[*corev1.Node](mgr), mgr.Recorder("endpoint-slice-controller")
	b = newBackends(mgr, "endpointslice", func(ctx context.Context, key loop.Key) error {
		service := b.services.Get(key)
		if service == nil || !selectsPods(service) {
			return nil
		}
		const failure = "Error updating Endpoint Slices for Service %s: "
		addressType, wanted := addressTypeOf(isIPv6(service)), portGroups{}
		var skipped *corev1.Pod
		for _, backend := range b.of(service) {
			node := nodes.Get(loop.Key{Name: backend.pod.Spec.NodeName})
			if node == nil && !service.Spec.PublishNotReadyAddresses {
				skipped = backend.pod
				continue
			}
			wanted.add(addressType, backend.ports, endpointOf(service, backend, node))
		}
		if skipped != nil {
			events.Warning(service, "FailedToUpdateEndpointSlices", failure+"skipping Pod %s for Service %[1]s: Node %[3]s Not Found",
				key, skipped.Name, skipped.Spec.NodeName)
		}
		if len(wanted) == 0 { // an empty slice tells "no endpoints" from "not looked at yet"
			wanted.add(addressType, nil)
		}
		err := r.reconcile(ctx, service, inheritedLabels(service), nil, wanted)
		if err != nil && !loop.IsRace(err) {
			events.Warning(service, "FailedToUpdateEndpointSlices", failure+"%v", key, err)
		}
		return err
	})
	r = newReconciler(mgr, "endpointslice-controller.k8s.io", b.queue)
	podsOn := loop.PodsByNode(mgr)
	nodes.OnChange(func(old, node *corev1.Node) {
		if old == nil {
			for _, pod := range podsOn.List(node.Name) {
				b.enqueueServicesOf(pod)
			}
		}
	})
}

// endpointOf takes a node that may be nil.
func endpointOf(service *corev1.Service, b backend, node *corev1.Node) discoveryv1.Endpoint {
	serving, terminating := apiutil.IsPodReady(b.pod), b.pod.DeletionTimestamp != nil
	ready := service.Spec.PublishNotReadyAddresses || serving && !terminating
	endpoint := discoveryv1.Endpoint{
		Addresses: []string{b.address}, Hostname: nilIfEmpty(b.hostname), NodeName: nilIfEmpty(b.pod.Spec.NodeName),
		TargetRef:  b.target(),
		Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating},
	}
	if node != nil {
		endpoint.Zone = nilIfEmpty(node.Labels[corev1.LabelTopologyZone])
	}

	distribution := ptr.Deref(service.Spec.TrafficDistribution, "")
	if !ready || distribution == "" {
		return endpoint
	}
	var hints discoveryv1.EndpointHints
	if endpoint.Zone != nil {
		hints.ForZones = []discoveryv1.ForZone{{Name: *endpoint.Zone}}
	}
	if endpoint.NodeName != nil && distribution == corev1.ServiceTrafficDistributionPreferSameNode {
		hints.ForNodes = []discoveryv1.ForNode{{Name: *endpoint.NodeName}}
	}
	if hints.ForZones != nil || hints.ForNodes != nil {
		endpoint.Hints = &hints
	}
	return endpoint
}

// Mirroring keeps slices for the Endpoints that users write for Services with no selector.
func Mirroring(mgr *loop.Manager) {
	var r *reconciler
	services, cache := loop.Watch[*corev1.Service](mgr), loop.Watch[*corev1.Endpoints](mgr)
	queue := loop.NewQueue(mgr, "endpointslicemirroring", func(ctx context.Context, key loop.Key) error {
		service, endpoints := services.Get(key), cache.Get(key)
		if service == nil || len(service.Spec.Selector) > 0 || endpoints == nil ||
			endpoints.Labels[discoveryv1.LabelSkipMirror] == "true" || metav1.HasAnnotation(endpoints.ObjectMeta, leaderAnnotation) {
			return r.delete(ctx, r.list(key))
		}
		wanted := portGroups{}
		for _, subset := range endpoints.Subsets {
			addresses := slices.Concat(subset.Addresses, subset.NotReadyAddresses)
			for i, address := range addresses[:min(len(addresses), maxMirroredPerSubset)] {
				wanted.add(addressTypeOf(netutils.IsIPv6String(address.IP)), subset.Ports, discoveryv1.Endpoint{
					Addresses: []string{address.IP}, Hostname: nilIfEmpty(address.Hostname),
					NodeName: address.NodeName, TargetRef: address.TargetRef,
					Conditions: discoveryv1.EndpointConditions{Ready: new(i < len(subset.Addresses))},
				})
			}
		}
		annotations := map[string]string{}
		maps.Copy(annotations, endpoints.Annotations)
		delete(annotations, corev1.LastAppliedConfigAnnotation)
		delete(annotations, corev1.EndpointsLastChangeTriggerTime)
		return r.reconcile(ctx, endpoints, endpoints.Labels, annotations, wanted)
	})
	r = newReconciler(mgr, "endpointslicemirroring-controller.k8s.io", queue)
	services.Notify(queue)
	cache.Notify(queue)
}

func addressTypeOf(ipv6 bool) discoveryv1.AddressType {
	if ipv6 {
		return discoveryv1.AddressTypeIPv6
	}
	return discoveryv1.AddressTypeIPv4
}
