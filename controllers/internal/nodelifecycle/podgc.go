package nodelifecycle

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const (
	// nodeQuarantine is how long a pod may name a node that has not registered yet.
	nodeQuarantine = 40 * time.Second
	// maxTerminatedPods is the default of kube-controller-manager's --terminated-pod-gc-threshold.
	maxTerminatedPods = 12500
)

type podGC struct {
	uptime *uptime
	nodes  *loop.Cache[*corev1.Node]
	pods   *loop.Cache[*corev1.Pod]
	queue  *loop.Queue[podGCKey]
}

type podGCKey struct {
	pod loop.Key
	// deletedNode is the name of a node that was seen to be deleted. Its pods need no quarantine.
	deletedNode string
}

// PodGC fails and removes the pods that no kubelet will: those whose node does not exist, and terminating ones that
// have no node, or whose node is out of service. It also limits the number of terminated pods.
func PodGC(mgr *loop.Manager) {
	gc := &podGC{
		uptime: loop.Shared(mgr, newUptime),
		nodes:  loop.Watch[*corev1.Node](mgr),
		pods:   loop.Watch[*corev1.Pod](mgr),
	}
	gc.queue = loop.NewQueue(mgr, "podgc", gc.sync)
	podsOn := loop.PodsByNode(mgr)
	gc.nodes.OnChange(func(old, node *corev1.Node) {
		switch {
		case node == nil:
			for _, pod := range podsOn.List(old.Name) {
				gc.queue.Add(podGCKey{loop.KeyOf(pod), old.Name})
			}
		case isOutOfService(node):
			for _, pod := range podsOn.List(node.Name) {
				gc.queue.Add(podGCKey{pod: loop.KeyOf(pod)})
			}
		}
	})
	gc.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && (pod.DeletionTimestamp != nil || gc.isOrphaned(pod)) {
			gc.queue.Add(podGCKey{pod: loop.KeyOf(pod)})
		}
	})
	gc.limitTerminatedPods(mgr, maxTerminatedPods)
}

func isOutOfService(node *corev1.Node) bool {
	return node != nil && readyCondition(node).Status != corev1.ConditionTrue &&
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeOutOfService })
}

func (gc *podGC) isOrphaned(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && gc.nodes.Get(loop.Key{Name: pod.Spec.NodeName}) == nil
}

func (gc *podGC) sync(ctx context.Context, key podGCKey) error {
	pod := gc.pods.Get(key.pod)
	if pod == nil || apiutil.IsPodTerminal(pod) && ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0))) {
		return nil // it is gone, or only finalizers hold it
	}
	terminating := pod.DeletionTimestamp != nil
	switch node := pod.Spec.NodeName; {
	case gc.isOrphaned(pod):
		if node != key.deletedNode && !terminating {
			if left := gc.uptime.remaining(pod.CreationTimestamp.Time, nodeQuarantine); left > 0 {
				gc.queue.AddAfter(key, left)
				return nil
			}
		}
		return gc.remove(ctx, pod, &corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue, ObservedGeneration: pod.Generation,
			Reason: "DeletionByPodGC", Message: "PodGC: node no longer exists",
		})
	case terminating && (node == "" || isOutOfService(gc.nodes.Get(loop.Key{Name: node}))):
		return gc.remove(ctx, pod, nil)
	}
	return nil
}

// remove force-deletes a pod. One that has not terminated first becomes Failed, and gets the condition if there is one.
func (gc *podGC) remove(ctx context.Context, pod *corev1.Pod, condition *corev1.PodCondition) error {
	if !apiutil.IsPodTerminal(pod) {
		pod = pod.DeepCopy()
		pod.Status.Phase = corev1.PodFailed
		pod.Status.ObservedGeneration = pod.Generation
		if condition != nil {
			apiutil.SetPodCondition(&pod.Status, *condition)
		}
		if err := gc.pods.UpdateStatus(ctx, pod); err != nil {
			return utilerrors.FilterOut(err, apierrors.IsNotFound)
		}
	}
	return gc.pods.DeleteWith(ctx, pod, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))})
}

// limitTerminatedPods removes the terminated pods beyond a number: evicted ones first, and then the oldest.
func (gc *podGC) limitTerminatedPods(mgr *loop.Manager, limit int) {
	isCounted := func(pod *corev1.Pod) bool { return apiutil.IsPodTerminal(pod) && pod.DeletionTimestamp == nil }
	terminated := gc.pods.Index("terminated", func(pod *corev1.Pod) []string {
		if isCounted(pod) {
			return []string{""}
		}
		return nil
	})
	var queue *loop.Queue[struct{}]
	queue = loop.NewQueue(mgr, "podgc-terminated", func(ctx context.Context, key struct{}) error {
		pods := terminated.List("")
		queue.Throttle(key, len(pods))
		slices.SortFunc(pods, evictedThenOldest)
		return loop.Each(pods[:max(len(pods)-limit, 0)], func(pod *corev1.Pod) error { return gc.remove(ctx, pod, nil) })
	})
	gc.pods.OnChange(func(_, pod *corev1.Pod) {
		if pod != nil && isCounted(pod) && terminated.Count("") > limit {
			queue.Add(struct{}{})
		}
	})
}

func evictedThenOldest(a, b *corev1.Pod) int {
	switch aEvicted, bEvicted := a.Status.Reason == "Evicted", b.Status.Reason == "Evicted"; {
	case aEvicted == bEvicted:
		return loop.OldestFirst(a, b)
	case aEvicted:
		return -1
	}
	return 1
}
