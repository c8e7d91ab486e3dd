package nodehealth

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// nodeQuarantine is how long a pod may name a node that never existed, which may be about to.
const nodeQuarantine = 40 * time.Second

// PodGC fails and removes the pods whose node does not exist, as no kubelet will.
func PodGC(mgr *loop.Manager) {
	nodes, pods, podsOn := loop.Watch[*corev1.Node](mgr), loop.Watch[*corev1.Pod](mgr), loop.PodsByNode(mgr)
	started := time.Now()
	type orphanage struct {
		node loop.Key
		// wasDeleted says that the node has been seen to go, so there is no reason to wait for it.
		wasDeleted bool
	}
	var queue *loop.Queue[orphanage]
	queue = loop.NewQueue(mgr, "podgc", func(ctx context.Context, key orphanage) (failures error) {
		if nodes.Get(key.node) != nil {
			return nil
		}
		for _, pod := range podsOn.List(key.node.Name) {
			wait := nodeQuarantine - min(time.Since(pod.CreationTimestamp.Time), time.Since(started))
			switch {
			case ptr.Deref(pod.DeletionGracePeriodSeconds, 1) == 0 && apiutil.IsPodTerminal(pod): // only finalizers hold it
			case wait > 0 && !key.wasDeleted && pod.DeletionTimestamp == nil:
				queue.AddAfter(key, wait)
			default:
				pod = pod.DeepCopy()
				if !apiutil.IsPodTerminal(pod) {
					pod.Status.Phase = corev1.PodFailed
				}
				failures = errors.Join(failures, disrupt(ctx, pods, pod, "DeletionByPodGC", "PodGC: node no longer exists", new(int64(0))))
			}
		}
		return failures
	})
	nodes.OnChange(func(old, node *corev1.Node) {
		if node == nil {
			queue.Add(orphanage{loop.KeyOf(old), true})
		}
	})
	pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && pod.Spec.NodeName != "" && nodes.Get(loop.Key{Name: pod.Spec.NodeName}) == nil {
			queue.Add(orphanage{node: loop.Key{Name: pod.Spec.NodeName}})
		}
	})
}
