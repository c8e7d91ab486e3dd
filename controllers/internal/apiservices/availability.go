// Package apiservices keeps the Available condition of APIServices. No request is ever forwarded to one.
package apiservices

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

type controller struct {
	served   []registry.Resource
	apis     *loop.Cache[*aggregatorv1.APIService]
	services *loop.Cache[*corev1.Service]
	slices   *loop.Index[*discoveryv1.EndpointSlice]
}

// Availability marks an APIService as available if this server serves its API itself, as it does metrics.k8s.io.
// Any other gets a cluster's reason.
func Availability(mgr *loop.Manager) {
	endpointSlices := loop.Watch[*discoveryv1.EndpointSlice](mgr)
	serviceOfSlice := func(slice *discoveryv1.EndpointSlice) string {
		return slice.Namespace + "/" + slice.Labels[discoveryv1.LabelServiceName]
	}
	c := &controller{
		served:   mgr.Resources,
		apis:     loop.Watch[*aggregatorv1.APIService](mgr),
		services: loop.Watch[*corev1.Service](mgr),
		slices: endpointSlices.Index("serviceName", func(slice *discoveryv1.EndpointSlice) []string {
			return []string{serviceOfSlice(slice)}
		}),
	}
	queue := loop.NewQueue(mgr, "apiservice-availability", c.sync)
	c.apis.Notify(queue)
	byService := c.apis.Index("service", func(api *aggregatorv1.APIService) []string {
		return []string{serviceOf(api).String()}
	})
	enqueue := func(service string) {
		for _, api := range byService.List(service) {
			queue.Add(loop.KeyOf(api))
		}
	}
	c.services.OnEither(func(service *corev1.Service) { enqueue(loop.KeyOf(service).String()) })
	endpointSlices.OnEither(func(slice *discoveryv1.EndpointSlice) { enqueue(serviceOfSlice(slice)) })
}

func serviceOf(api *aggregatorv1.APIService) loop.Key {
	service := apiutil.Deref(api.Spec.Service)
	return loop.Key{Namespace: service.Namespace, Name: service.Name}
}

func (c *controller) sync(ctx context.Context, key loop.Key) error {
	api := c.apis.Get(key)
	if api == nil || api.Spec.Service == nil {
		return nil
	}
	status, reason, message := aggregatorv1.ConditionTrue, "Passed", "all checks passed"
	version := schema.GroupVersion{Group: api.Spec.Group, Version: api.Spec.Version}
	isBuiltIn := func(r registry.Resource) bool { return r.GroupVersion == version && r.Schema == nil }
	if !slices.ContainsFunc(c.served, isBuiltIn) {
		status = aggregatorv1.ConditionFalse
		reason, message = c.whyUnavailable(api)
	}
	api = api.DeepCopy()
	shown := apiutil.FindOrAdd(&api.Status.Conditions, func(c aggregatorv1.APIServiceCondition) bool {
		return c.Type == aggregatorv1.Available
	})
	if shown.Status == status && shown.Message == message {
		return nil
	}
	if shown.Status != status {
		shown.LastTransitionTime = metav1.Now()
	}
	shown.Type, shown.Status, shown.Reason, shown.Message = aggregatorv1.Available, status, reason, message
	return c.apis.UpdateStatus(ctx, api)
}

func (c *controller) whyUnavailable(api *aggregatorv1.APIService) (reason, message string) {
	key, number := serviceOf(api), apiutil.Deref(api.Spec.Service.Port)
	service, name := c.services.Get(key), fmt.Sprintf("service/%s in %q", key.Name, key.Namespace)
	if service == nil {
		return "ServiceNotFound", name + " is not present"
	}
	port := apiutil.Find(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == number })
	serves := func(slice *discoveryv1.EndpointSlice) bool {
		isReady := func(e discoveryv1.Endpoint) bool { return ptr.Deref(e.Conditions.Ready, true) }
		isPort := func(p discoveryv1.EndpointPort) bool { return apiutil.Deref(p.Name) == port.Name }
		return slices.ContainsFunc(slice.Endpoints, isReady) && slices.ContainsFunc(slice.Ports, isPort)
	}
	switch found := c.slices.List(key.String()); {
	case service.Spec.Type != corev1.ServiceTypeClusterIP: // a cluster checks the endpoints of no other type
	case port == nil:
		return "ServicePortError", fmt.Sprintf("%s is not listening on port %d", name, number)
	case len(found) == 0:
		return "EndpointsNotFound", "cannot find endpointslices for " + name
	case !slices.ContainsFunc(found, serves):
		return "MissingEndpoints", fmt.Sprintf("endpointslices for %s have no addresses with port name %q", name, port.Name)
	}
	return "FailedDiscoveryCheck", fmt.Sprintf(
		"mini-apiserver runs no containers, so nothing answers for %s/%s at the Service %s", api.Spec.Group, api.Spec.Version, key)
}
