//nolint:staticcheck // Endpoints are deprecated, and clusters still mirror them.
package services

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

const (
	leaderAnnotation     = "control-plane.alpha.kubernetes.io/leader"
	maxMirroredPerSubset = 1000
)

type sliceController struct {
	backends
	slices  *reconciler
	nodes   *loop.Cache[*corev1.Node]
	events  loop.Recorder
	profile profile.Profile
}

// EndpointSlices keeps the slices of each Service that has a selector. As on a cluster, it leaves those of a Service
// that has lost its selector, and those of a deleted one are for the garbage collector.
func EndpointSlices(mgr *loop.Manager) {
	c := &sliceController{
		nodes:   loop.Watch[*corev1.Node](mgr),
		events:  mgr.Recorder("endpoint-slice-controller"),
		profile: mgr.Registry.Profile(),
	}
	c.backends = newBackends(mgr, "endpointslice", c.sync)
	c.slices = newReconciler(mgr, "endpointslice-controller.k8s.io", c.queue)
	podsOn, hinted := loop.PodsByNode(mgr), c.services.Subset("autoHints", hasAutoHints)
	c.nodes.OnChange(func(old, node *corev1.Node) {
		if old == nil {
			for _, pod := range podsOn.List(node.Name) {
				c.enqueueServicesOf(pod)
			}
		}
		if weightOf(old) != weightOf(node) {
			for _, service := range hinted.All() {
				c.queue.Add(loop.KeyOf(service))
			}
		}
	})
}

func (c *sliceController) sync(ctx context.Context, key loop.Key) error {
	service := c.services.Get(key)
	if service == nil || !selectsPods(service) {
		return nil
	}
	found := c.of(service)
	var placed []backend
	var endpoints []*discoveryv1.Endpoint
	var skipped *corev1.Pod
	for _, backend := range found {
		node := c.nodes.Get(loop.Key{Name: backend.pod.Spec.NodeName})
		if node == nil && !service.Spec.PublishNotReadyAddresses {
			skipped = backend.pod
			continue
		}
		placed = append(placed, backend)
		endpoints = append(endpoints, endpointOf(service, backend, node))
	}
	if skipped != nil {
		c.reportFailure(service, fmt.Errorf("skipping Pod %s for Service %s: Node %s Not Found",
			skipped.Name, key, skipped.Spec.NodeName))
	}
	c.setHints(service, endpoints)

	addressType, wanted := addressTypeOf(isIPv6(service)), portGroups{}
	for i, backend := range placed {
		wanted.add(addressType, backend.ports, *endpoints[i])
	}
	if len(wanted) == 0 { // an empty slice tells "no endpoints" from "not looked at yet"
		wanted.add(addressType, nil)
	}
	meta := sliceMeta{labels: inheritedLabels(service), triggerTime: triggerTime(service, found)}
	err := c.slices.reconcile(ctx, service, meta, wanted)
	if err != nil && !loop.IsRace(err) {
		c.reportFailure(service, err)
	}
	return err
}

func (c *sliceController) reportFailure(service *corev1.Service, err error) {
	c.events.Warning(service, "FailedToUpdateEndpointSlices", "Error updating Endpoint Slices for Service %s: %v",
		loop.KeyOf(service), err)
}

func (c *sliceController) setHints(service *corev1.Service, endpoints []*discoveryv1.Endpoint) {
	switch distribution := service.Spec.TrafficDistribution; {
	case hasAutoHints(service) && c.profile.Enabled("TopologyAwareHints"):
		const message = "%s, addressType: %s"
		addressType := addressTypeOf(isIPv6(service))
		if problem := setAutoHints(endpoints, c.nodes.All()); problem != "" {
			c.events.Warning(service, "TopologyAwareHintsDisabled", message, problem, addressType)
		} else if !slices.ContainsFunc(c.slices.list(loop.KeyOf(service)), hasHints) {
			c.events.Normal(service, "TopologyAwareHintsEnabled", message, "Topology Aware Hints has been enabled", addressType)
		}
	case distribution != nil && c.profile.Enabled("ServiceTrafficDistribution"):
		for _, endpoint := range endpoints {
			if *endpoint.Conditions.Ready {
				setDistributionHints(endpoint, *distribution)
			}
		}
	}
}

func hasHints(slice *discoveryv1.EndpointSlice) bool {
	return slices.ContainsFunc(slice.Endpoints, func(e discoveryv1.Endpoint) bool { return e.Hints != nil })
}

// endpointOf takes a node that may be nil.
func endpointOf(service *corev1.Service, b backend, node *corev1.Node) *discoveryv1.Endpoint {
	serving, terminating := apiutil.IsPodReady(b.pod), b.pod.DeletionTimestamp != nil
	ready := service.Spec.PublishNotReadyAddresses || serving && !terminating
	endpoint := &discoveryv1.Endpoint{
		Addresses: []string{b.address}, Hostname: nilIfEmpty(b.hostname), NodeName: nilIfEmpty(b.pod.Spec.NodeName),
		TargetRef:  b.target(),
		Conditions: discoveryv1.EndpointConditions{Ready: &ready, Serving: &serving, Terminating: &terminating},
	}
	if node != nil {
		endpoint.Zone = nilIfEmpty(node.Labels[corev1.LabelTopologyZone])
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
		return r.reconcile(ctx, endpoints, sliceMeta{labels: endpoints.Labels, annotations: annotations}, wanted)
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
