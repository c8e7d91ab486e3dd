package housekeeping

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// quotaResync is how often usage is counted while a pod is terminating: it stops counting when it is overdue.
const quotaResync = 5 * time.Minute

// Quotas recalculates the status of each ResourceQuota. Admission only raises the usage; this also lowers it.
func Quotas(mgr *loop.Manager) {
	quotas, informers := loop.Watch[*corev1.ResourceQuota](mgr), informersOf(mgr)
	var queue *loop.Queue[loop.Key]
	queue = loop.NewQueue(mgr, "resourcequota", func(ctx context.Context, key loop.Key) error {
		quota := quotas.Get(key)
		if quota == nil {
			return nil
		}
		pods := informers.list(storedPods, key.Namespace)
		queue.Throttle(key, len(pods))
		if slices.ContainsFunc(pods, func(pod *metadata) bool { return pod.terminating }) {
			queue.AddAfter(key, quotaResync)
		}
		// A charge made since the quota was read changes its resourceVersion, so it cannot be overwritten.
		used, err := mgr.Registry.QuotaUsage(ctx, quota)
		next := quota.DeepCopy()
		next.Status = corev1.ResourceQuotaStatus{Hard: quota.Spec.Hard, Used: used}
		if err != nil || equality.Semantic.DeepEqual(next.Status, quota.Status) {
			return err
		}
		return quotas.UpdateStatus(ctx, next)
	})
	quotas.Notify(queue)

	enqueue := func(quotas []*corev1.ResourceQuota) {
		for _, quota := range quotas {
			queue.Add(loop.KeyOf(quota))
		}
	}
	informers.onChange = append(informers.onChange, func(old, current *metadata) {
		if ref := cmp.Or(current, old).ref; ref.Resource != storedEvents {
			enqueue(quotas.In(ref.Key.Namespace))
		}
	})
	informers.onList = append(informers.onList, func(registry.Resource) { enqueue(quotas.All()) })
}
