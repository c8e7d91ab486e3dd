// Package services holds the controllers that give Services their effects: Endpoints (endpoints.go),
// EndpointSlices (endpointslices.go, hints.go, reconciler.go) and addresses for load balancers
// (loadbalancer.go). No traffic flows.
//
// Start reading at [backends], which finds a Service's pods for the first two.
package services

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// backends links Services and the pods that they select, in both directions, without scanning either.
type backends struct {
	services *loop.Cache[*corev1.Service]
	byLabel  *loop.Index[*corev1.Service]
	pods     loop.LabelIndex[*corev1.Pod]
	queue    *loop.Queue[loop.Key]
}

func canServe(pod *corev1.Pod) bool { return pod.Status.PodIP != "" && !apiutil.IsPodTerminal(pod) }

func selectsPods(service *corev1.Service) bool {
	return len(service.Spec.Selector) > 0 && service.Spec.Type != corev1.ServiceTypeExternalName
}

// newBackends has a sync run for each Service that changes, or one of whose pods does.
func newBackends(mgr *loop.Manager, name string, sync func(context.Context, loop.Key) error) backends {
	pods := loop.Watch[*corev1.Pod](mgr)
	b := backends{
		services: loop.Watch[*corev1.Service](mgr), pods: loop.IndexLabels(pods, "serving", canServe),
		queue: loop.NewQueue(mgr, name, sync),
	}
	// A pod that a Service selects has every label of its selector, so any one will do to index it by.
	b.byLabel = b.services.Index("selector", func(service *corev1.Service) []string {
		if !selectsPods(service) {
			return nil
		}
		key := slices.Min(slices.Collect(maps.Keys(service.Spec.Selector)))
		return []string{loop.LabelEntry(service.Namespace, key, service.Spec.Selector[key])}
	})
	b.services.Notify(b.queue)
	pods.OnEither(b.enqueueServicesOf)
	return b
}

func (b backends) enqueueServicesOf(pod *corev1.Pod) {
	if !canServe(pod) {
		return
	}
	for key, value := range pod.Labels {
		for _, service := range b.byLabel.List(loop.LabelEntry(pod.Namespace, key, value)) {
			if loop.HasLabels(pod, service.Spec.Selector) {
				b.queue.Add(loop.KeyOf(service))
			}
		}
	}
}

// backend is a pod as one Service sees it.
type backend struct {
	pod               *corev1.Pod
	address, hostname string
	ports             []corev1.EndpointPort
}

// of returns a Service's backends in the order of their addresses.
func (b backends) of(service *corev1.Service) (found []backend) {
	pods := b.pods.Find(service.Namespace, &metav1.LabelSelector{MatchLabels: service.Spec.Selector})
	b.queue.Throttle(loop.KeyOf(service), len(pods))
	for _, pod := range pods {
		i := slices.IndexFunc(pod.Status.PodIPs, func(ip corev1.PodIP) bool { return netutils.IsIPv6String(ip.IP) == isIPv6(service) })
		if i < 0 {
			continue
		}
		one := backend{pod: pod, address: pod.Status.PodIPs[i].IP}
		if pod.Spec.Subdomain == service.Name {
			one.hostname = pod.Spec.Hostname
		}
		for _, port := range service.Spec.Ports {
			if number := targetOf(port, pod); number != 0 {
				one.ports = append(one.ports, corev1.EndpointPort{
					Name: port.Name, Port: number, Protocol: port.Protocol, AppProtocol: port.AppProtocol,
				})
			}
		}
		found = append(found, one)
	}
	slices.SortFunc(found, func(a, b backend) int {
		return cmp.Or(cmp.Compare(a.address, b.address), cmp.Compare(a.pod.Name, b.pod.Name))
	})
	return found
}

// triggerTime returns when the Service was made or a backend last became ready or unready, whichever is later.
func triggerTime(service *corev1.Service, backends []backend) string {
	latest := service.CreationTimestamp.Time
	for _, b := range backends {
		if ready := apiutil.PodCondition(&b.pod.Status, corev1.PodReady); ready != nil && ready.LastTransitionTime.After(latest) {
			latest = ready.LastTransitionTime.Time
		}
	}
	return latest.UTC().Format(time.RFC3339)
}

// setTriggerTime copies the annotations, which may be a cache's.
func setTriggerTime(meta *metav1.ObjectMeta, triggered string) {
	if triggered != "" {
		meta.Annotations = maps.Clone(meta.Annotations)
		metav1.SetMetaDataAnnotation(meta, corev1.EndpointsLastChangeTriggerTime, triggered)
	}
}

func isIPv6(service *corev1.Service) bool {
	return len(service.Spec.IPFamilies) > 0 && service.Spec.IPFamilies[0] == corev1.IPv6Protocol
}

// targetOf returns zero if the pod has no port of the target's name.
func targetOf(port corev1.ServicePort, pod *corev1.Pod) int32 {
	if port.TargetPort.Type == intstr.Int {
		return port.TargetPort.IntVal
	}
	for container := range apiutil.LongRunningContainers(&pod.Spec) {
		for _, offered := range container.Ports {
			if offered.Name == port.TargetPort.StrVal && offered.Protocol == port.Protocol {
				return offered.ContainerPort
			}
		}
	}
	return 0
}

func (b backend) target() *corev1.ObjectReference {
	return &corev1.ObjectReference{Kind: "Pod", Namespace: b.pod.Namespace, Name: b.pod.Name, UID: b.pod.UID}
}

func nilIfEmpty(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

// inheritedLabels returns the labels that a Service's endpoints carry.
func inheritedLabels(service *corev1.Service) map[string]string {
	labels := map[string]string{}
	maps.Copy(labels, service.Labels)
	delete(labels, corev1.IsHeadlessService)
	if service.Spec.ClusterIP == corev1.ClusterIPNone {
		labels[corev1.IsHeadlessService] = ""
	}
	return labels
}
