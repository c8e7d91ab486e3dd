package housekeeping

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Quotas keeps the status of each ResourceQuota true. Admission only adds to the usage; this also takes from it.
func Quotas(mgr *loop.Manager) {
	quotas := loop.Watch[*corev1.ResourceQuota](mgr)
	var queue *loop.Queue[loop.Key]
	queue = loop.NewQueue(mgr, "resourcequota", func(ctx context.Context, key loop.Key) error {
		quota := quotas.Get(key)
		if quota == nil {
			return nil
		}
		queue.Throttle(key, mgr.Registry.Store().Count("pods", key.Namespace))
		// A charge made since the quota was read changes its resourceVersion, so it cannot be overwritten.
		next := quota.DeepCopy()
		next.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: mgr.Registry.QuotaUsage(quota)}
		if equality.Semantic.DeepEqual(next.Status, quota.Status) {
			return nil
		}
		return quotas.UpdateStatus(ctx, next)
	})
	quotas.Notify(queue)

	// Each is also filed under "", for a change that could be in any namespace.
	covering := quotas.Index("covering", func(quota *corev1.ResourceQuota) []string { return []string{"", quota.Namespace} })
	censusOf(mgr).onChange(func(resource registry.Resource, namespace string) {
		if resource.Namespaced && resource.Stored != storedEvents {
			for _, quota := range covering.List(namespace) {
				queue.Add(loop.KeyOf(quota))
			}
		}
	})
}
