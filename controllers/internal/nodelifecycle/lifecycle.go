// Package nodelifecycle holds the controllers that act on the state of nodes, simulated or not: the node lifecycle
// controller (lifecycle.go), taint eviction (tainteviction.go) and the pod garbage collector (podgc.go).
//
// Their timeouts count only time in which the server ran (uptime.go). Start reading at [Lifecycle].
package nodelifecycle

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/simulator"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// gracePeriod is how long a node may be silent, unless its Lease lasts longer.
const gracePeriod = 50 * time.Second

const reasonSilent = "NodeStatusUnknown"

type lifecycle struct {
	registry *registry.Registry
	fleet    *simulator.Fleet
	uptime   *uptime
	nodes    *loop.Cache[*corev1.Node]
	leases   *loop.Cache[*coordinationv1.Lease]
	pods     *loop.Cache[*corev1.Pod]
	podsOn   *loop.Index[*corev1.Pod]
	events   loop.Recorder
	queue    *loop.Queue[loop.Key]
	// startRevision tells new nodes from those that were there before a restart.
	startRevision int64

	mu         sync.Mutex
	heartbeats map[string]heartbeat
}

// heartbeat is a node's latest sign of life. It is timed by this process, as the node's own clock may be wrong.
type heartbeat struct {
	seen time.Time
	// push is the arrival time that is stored with the last Summary that seen accounts for.
	push time.Time
}

// Lifecycle turns a node Unknown when its pushes and its Lease have stopped, and keeps the taints that follow from its
// conditions. A node that never pushed or held a Lease keeps the conditions that it was given.
func Lifecycle(mgr *loop.Manager) {
	l := &lifecycle{
		registry:   mgr.Registry,
		fleet:      simulator.FleetOf(mgr),
		uptime:     loop.Shared(mgr, newUptime),
		nodes:      loop.Watch[*corev1.Node](mgr),
		leases:     loop.Watch[*coordinationv1.Lease](mgr),
		pods:       loop.Watch[*corev1.Pod](mgr),
		podsOn:     loop.PodsByNode(mgr),
		events:     mgr.Recorder("node-controller"),
		heartbeats: map[string]heartbeat{},
	}
	l.startRevision = mgr.Registry.Store().Revision()
	l.queue = loop.NewQueue(mgr, "nodelifecycle", l.sync)
	l.nodes.OnChange(l.nodeChanged)
	l.nodes.Notify(l.queue)
	l.leases.OnChange(l.leaseChanged)
}

func (l *lifecycle) nodeChanged(old, node *corev1.Node) {
	switch {
	case node == nil:
		l.events.Normal(old, "RemovingNode", "Node %s event: Removing Node %[1]s from Controller", old.Name)
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.heartbeats, old.Name)
	case old == nil:
		if revision, _ := strconv.ParseInt(node.ResourceVersion, 10, 64); revision > l.startRevision {
			l.events.Normal(node, "RegisteredNode", "Node %s event: Registered Node %[1]s in Controller", node.Name)
		}
		l.recordHeartbeat(node.Name)
	case !readyCondition(old).LastHeartbeatTime.Time.Equal(readyCondition(node).LastHeartbeatTime.Time):
		l.recordHeartbeat(node.Name)
	}
}

func (l *lifecycle) leaseChanged(old, lease *coordinationv1.Lease) {
	if lease == nil || lease.Namespace != corev1.NamespaceNodeLease {
		return
	}
	key := loop.Key{Name: lease.Name}
	if l.nodes.Get(key) == nil || old != nil && old.Spec.RenewTime.Equal(lease.Spec.RenewTime) {
		return
	}
	l.recordHeartbeat(lease.Name)
	if old == nil || old.Spec.RenewTime == nil {
		l.queue.Add(key)
	}
}

func (l *lifecycle) recordHeartbeat(node string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.heartbeats[node] = heartbeat{seen: time.Now(), push: l.heartbeats[node].push}
}

// lastHeartbeat takes the node's latest push into account. Most pushes change no object, so no handler sees them.
func (l *lifecycle) lastHeartbeat(node string, push time.Time) time.Time {
	l.mu.Lock()
	defer l.mu.Unlock()
	last, known := l.heartbeats[node]
	if known && !push.Equal(last.push) {
		now := time.Now()
		if arrived := now.Add(-max(now.Sub(push), 0)); arrived.After(last.seen) {
			last.seen = arrived
		}
		last.push = push
		l.heartbeats[node] = last
	}
	return last.seen
}

func (l *lifecycle) sync(ctx context.Context, key loop.Key) error {
	node := l.nodes.Get(key)
	if node == nil {
		return nil
	}
	ready := readyCondition(node).Status
	if left, monitored := l.graceLeft(node); left > 0 {
		l.queue.AddAfter(key, left)
	} else if monitored && ready != corev1.ConditionUnknown {
		return l.markUnknown(ctx, node.DeepCopy())
	}
	taints, changed := desiredTaints(node)
	if beta := apiutil.OutdatedBetaLabels(node); changed || len(beta) > 0 {
		node = node.DeepCopy()
		node.Spec.Taints = taints
		maps.Copy(node.Labels, beta)
		return l.nodes.Update(ctx, node)
	}
	if reason := readyCondition(node).Reason; ready != corev1.ConditionUnknown || reason != reasonSilent {
		return nil // a node that reports on itself reports on its pods too
	}
	return loop.Each(apiutil.Filter(l.podsOn.List(node.Name), apiutil.IsPodReady), func(pod *corev1.Pod) error {
		pod = pod.DeepCopy()
		apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
			Type: corev1.PodReady, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation,
		})
		if err := l.pods.UpdateStatus(ctx, pod); err != nil {
			return err
		}
		l.events.Warning(pod, "NodeNotReady", "Node is not ready")
		return nil
	})
}

// graceLeft returns how much longer a node may be silent, and whether heartbeats are expected of it at all.
func (l *lifecycle) graceLeft(node *corev1.Node) (left time.Duration, monitored bool) {
	if l.fleet.Runs(node) {
		return 0, false // a late heartbeat means only that this process is busy
	}
	push := l.registry.LastStatsPush(node.Name)
	lease := apiutil.Deref(l.leases.Get(loop.Key{Namespace: corev1.NamespaceNodeLease, Name: node.Name})).Spec
	if push.IsZero() && lease.RenewTime == nil {
		return 0, false
	}
	grace := max(gracePeriod, loop.Seconds(apiutil.Deref(lease.LeaseDurationSeconds)))
	return l.uptime.remaining(l.lastHeartbeat(node.Name, push), grace), true
}

func ofType(conditionType corev1.NodeConditionType) func(corev1.NodeCondition) bool {
	return func(c corev1.NodeCondition) bool { return c.Type == conditionType }
}

// readyCondition returns the zero value if the node has none.
func readyCondition(node *corev1.Node) corev1.NodeCondition {
	return apiutil.Deref(apiutil.Find(node.Status.Conditions, ofType(corev1.NodeReady)))
}

func (l *lifecycle) markUnknown(ctx context.Context, node *corev1.Node) error {
	wasReady := readyCondition(node).Status == corev1.ConditionTrue
	for _, conditionType := range []corev1.NodeConditionType{
		corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure,
	} {
		condition := apiutil.FindOrAdd(&node.Status.Conditions, ofType(conditionType))
		condition.Reason, condition.Message = reasonSilent, "Kubelet stopped posting node status."
		if condition.Type == "" {
			condition.Reason, condition.Message = "NodeStatusNeverUpdated", "Kubelet never posted node status."
			condition.LastHeartbeatTime = node.CreationTimestamp
		}
		condition.Type = conditionType
		condition.Status = corev1.ConditionUnknown
		condition.LastTransitionTime = metav1.Now()
	}
	if err := l.nodes.UpdateStatus(ctx, node); err != nil {
		if !loop.IsRace(err) {
			l.recordHeartbeat(node.Name) // the storage that refuses this write refuses the node's heartbeats too
		}
		return err
	}
	if wasReady {
		l.events.Normal(node, "NodeNotReady", "Node %s status is now: NodeNotReady", node.Name)
	}
	return nil
}

// desiredTaints returns a node's taints after adding and removing those that follow from its conditions.
func desiredTaints(node *corev1.Node) (taints []corev1.Taint, changed bool) {
	taints = slices.Clone(node.Spec.Taints)
	set := func(key string, effect corev1.TaintEffect, wanted bool) {
		i := slices.IndexFunc(taints, func(taint corev1.Taint) bool { return taint.Key == key && taint.Effect == effect })
		if wanted && i < 0 {
			taints = append(taints, corev1.Taint{Key: key, Effect: effect, TimeAdded: new(metav1.Now())})
			changed = true
		} else if !wanted && i >= 0 {
			taints = slices.Delete(taints, i, i+1)
			changed = true
		}
	}
	isTrue := func(conditionType corev1.NodeConditionType) bool {
		return apiutil.Deref(apiutil.Find(node.Status.Conditions, ofType(conditionType))).Status == corev1.ConditionTrue
	}
	set(corev1.TaintNodeUnschedulable, corev1.TaintEffectNoSchedule, node.Spec.Unschedulable)
	set(corev1.TaintNodeMemoryPressure, corev1.TaintEffectNoSchedule, isTrue(corev1.NodeMemoryPressure))
	set(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule, isTrue(corev1.NodeDiskPressure))
	set(corev1.TaintNodePIDPressure, corev1.TaintEffectNoSchedule, isTrue(corev1.NodePIDPressure))
	set(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule, isTrue(corev1.NodeNetworkUnavailable))
	// A node without a Ready condition keeps the not-ready taint that admission gave it.
	if ready := readyCondition(node).Status; ready != "" {
		for _, effect := range []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute} {
			set(corev1.TaintNodeNotReady, effect, ready == corev1.ConditionFalse)
			set(corev1.TaintNodeUnreachable, effect, ready == corev1.ConditionUnknown)
		}
	}
	return taints, changed
}
