// Package nodehealth holds the controllers that act on the state of nodes, simulated or not: one notices silence
// and keeps the taints that follow from conditions (lifecycle.go), and two remove the pods of nodes that are
// tainted (eviction.go) or gone (podgc.go). Start reading at [Lifecycle].
package nodehealth

import (
	"context"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/simulator"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// gracePeriod is how long a node may be silent, unless its Lease lasts longer.
const gracePeriod = 50 * time.Second

type lifecycle struct {
	registry *registry.Registry
	fleet    *simulator.Fleet
	started  time.Time
	nodes    *loop.Cache[*corev1.Node]
	leases   *loop.Cache[*coordinationv1.Lease]
	pods     *loop.Cache[*corev1.Pod]
	podsOn   *loop.Index[*corev1.Pod]
	events   loop.Recorder
	queue    *loop.Queue[loop.Key]
}

// Lifecycle turns a node Unknown when its pushes and its Lease have stopped. One that never had either is left
// with the conditions that its maker gave it.
func Lifecycle(mgr *loop.Manager) {
	l := &lifecycle{
		registry: mgr.Registry, fleet: simulator.FleetOf(mgr), started: time.Now(),
		nodes: loop.Watch[*corev1.Node](mgr), leases: loop.Watch[*coordinationv1.Lease](mgr),
		pods: loop.Watch[*corev1.Pod](mgr), podsOn: loop.PodsByNode(mgr), events: mgr.Recorder("node-controller"),
	}
	l.queue = loop.NewQueue(mgr, "nodelifecycle", l.step)
	l.nodes.Notify(l.queue)
	l.leases.OnChange(func(old, lease *coordinationv1.Lease) {
		if old == nil && lease.Namespace == corev1.NamespaceNodeLease {
			l.queue.Add(loop.Key{Name: lease.Name})
		}
	})
}

func (l *lifecycle) step(ctx context.Context, key loop.Key) error {
	node := l.nodes.Get(key)
	if node == nil {
		return nil
	}
	ready := statusOf(node, corev1.NodeReady)
	if deadline, watched := l.deadline(node); watched && time.Now().Before(deadline) {
		l.queue.AddAfter(key, time.Until(deadline))
	} else if watched && ready != corev1.ConditionUnknown {
		return l.markUnknown(ctx, node.DeepCopy())
	}
	if taints, changed := taintsFor(node); changed {
		node = node.DeepCopy()
		node.Spec.Taints = taints
		return l.nodes.Update(ctx, node)
	}
	if ready == "" || ready == corev1.ConditionTrue {
		return nil
	}
	return loop.Each(l.podsOn.List(node.Name), func(pod *corev1.Pod) error {
		if !apiutil.IsPodReady(pod) {
			return nil
		}
		pod = pod.DeepCopy()
		apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionFalse})
		l.events.Warning(pod, "NodeNotReady", "Node is not ready")
		return l.pods.UpdateStatus(ctx, pod)
	})
}

// deadline does not count the time in which no server ran to hear from the node.
func (l *lifecycle) deadline(node *corev1.Node) (deadline time.Time, watched bool) {
	if l.fleet.Runs(node) {
		return deadline, false // if its reports are late, it is this process that is busy
	}
	signs, grace := []time.Time{l.registry.LastStatsPush(node.Name)}, gracePeriod
	watched = !signs[0].IsZero()
	if lease := l.leases.Get(loop.Key{Namespace: corev1.NamespaceNodeLease, Name: node.Name}); lease != nil && lease.Spec.RenewTime != nil {
		signs, watched = append(signs, lease.Spec.RenewTime.Time), true
		grace = max(grace, loop.Seconds(ptr.Deref(lease.Spec.LeaseDurationSeconds, 0)))
	}
	if ready := apiutil.Find(node.Status.Conditions, ofType(corev1.NodeReady)); ready != nil {
		signs = append(signs, ready.LastHeartbeatTime.Time)
	}
	return slices.MaxFunc(append(signs, l.started, node.CreationTimestamp.Time), time.Time.Compare).Add(grace), watched
}

func ofType(conditionType corev1.NodeConditionType) func(corev1.NodeCondition) bool {
	return func(c corev1.NodeCondition) bool { return c.Type == conditionType }
}

// statusOf returns "" if the node has no such condition.
func statusOf(node *corev1.Node, conditionType corev1.NodeConditionType) corev1.ConditionStatus {
	return apiutil.Deref(apiutil.Find(node.Status.Conditions, ofType(conditionType))).Status
}

func (l *lifecycle) markUnknown(ctx context.Context, node *corev1.Node) error {
	for _, conditionType := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeReady} {
		condition := apiutil.FindOrAdd(&node.Status.Conditions, ofType(conditionType))
		condition.Type, condition.Status, condition.LastTransitionTime = conditionType, corev1.ConditionUnknown, metav1.Now()
		condition.Reason, condition.Message = "NodeStatusUnknown", "Kubelet stopped posting node status."
	}
	if err := l.nodes.UpdateStatus(ctx, node); err != nil {
		return err
	}
	l.events.Normal(node, "NodeNotReady", "Node %s status is now: NodeNotReady", node.Name)
	return nil
}

// taintsFor returns a node's taints with those that follow from its state put right.
func taintsFor(node *corev1.Node) (taints []corev1.Taint, changed bool) {
	taints = slices.Clone(node.Spec.Taints)
	keep := func(wanted bool, key string, effect corev1.TaintEffect) {
		i := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key && taint.Effect == effect })
		if wanted && i < 0 {
			taints, changed = append(taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: new(metav1.Now())}), true
		} else if !wanted && i >= 0 {
			taints, changed = slices.Delete(taints, i, i+1), true
		}
	}
	is := func(condition corev1.NodeConditionType) bool {
		return statusOf(node, condition) == corev1.ConditionTrue
	}
	keep(node.Spec.Unschedulable, corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule)
	keep(is(corev1.NodeMemoryPressure), corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule)
	keep(is(corev1.NodeDiskPressure), corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule)
	keep(is(corev1.NodePIDPressure), corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule)
	keep(is(corev1.NodeNetworkUnavailable), corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule)
	// A node that has said nothing yet keeps the taint that admission gave it.
	if ready := statusOf(node, corev1.NodeReady); ready != "" {
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			keep(ready == corev1.ConditionFalse, corev1.TaintNodeNotReady, effect)
			keep(ready == corev1.ConditionUnknown, corev1.TaintNodeUnreachable, effect)
		}
	}
	return taints, changed
}
