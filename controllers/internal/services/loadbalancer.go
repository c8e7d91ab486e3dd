package services

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// loadBalancerRange is set aside for test networks (RFC 2544), so its addresses lead nowhere.
const loadBalancerRange = "198.18.0.0/15"

// LoadBalancers gives an address to each LoadBalancer Service that has none, and names no class of its own.
func LoadBalancers(mgr *loop.Manager) {
	cache, events := loop.Watch[*corev1.Service](mgr), mgr.Recorder("service-controller")
	isWaiting := func(service *corev1.Service) bool {
		return service != nil && service.Spec.Type == corev1.ServiceTypeLoadBalancer && service.Spec.LoadBalancerClass == nil &&
			len(service.Status.LoadBalancer.Ingress) == 0 && service.DeletionTimestamp == nil
	}
	waiting := cache.Subset("waiting", isWaiting)
	byAddress := cache.Index("ingress", func(service *corev1.Service) (addresses []string) {
		for _, ingress := range service.Status.LoadBalancer.Ingress {
			addresses = append(addresses, ingress.IP)
		}
		return addresses
	})
	next := netip.MustParsePrefix(loadBalancerRange).Addr()
	// One key for all, so that no two syncs hand out one address.
	queue := loop.NewQueue(mgr, "service-lb", func(ctx context.Context, _ struct{}) (failures error) {
		for _, service := range slices.SortedFunc(slices.Values(waiting.All()), loop.OldestFirst) {
			address, err := netip.ParseAddr(service.Spec.LoadBalancerIP)
			if err != nil && service.Spec.LoadBalancerIP != "" {
				events.Warning(service, "SyncLoadBalancerFailed", "spec.loadBalancerIP %q is not an IP address", service.Spec.LoadBalancerIP)
				continue
			}
			for !address.IsValid() {
				next = next.Next()
				if byAddress.Count(next.String()) == 0 {
					address = next
				}
			}
			service = service.DeepCopy()
			service.Status.LoadBalancer.Ingress = []corev1.LoadBalancerIngress{{IP: address.String(), IPMode: new(corev1.LoadBalancerIPModeVIP)}}
			if err = cache.UpdateStatus(ctx, service); err == nil {
				events.Normal(service, "EnsuredLoadBalancer", "Ensured load balancer")
			}
			failures = errors.Join(failures, err)
		}
		return failures
	})
	cache.OnChange(func(_, service *corev1.Service) {
		if isWaiting(service) {
			queue.Add(struct{}{})
		}
	})
}
