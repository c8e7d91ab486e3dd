package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type daemonSetController struct {
	workloads.Controller[*appsv1.DaemonSet]
	pods     workloads.PodControl[*appsv1.DaemonSet]
	nodes    workloads.Slots[*appsv1.DaemonSet, string]
	history  history[*appsv1.DaemonSet]
	allNodes *loop.Cache[*corev1.Node]
	// failedPodBackoff slows the replacement of pods that keep failing on a node.
	failedPodBackoff *flowcontrol.Backoff
}

// DaemonSets runs a pod of each DaemonSet on each node that suits it. daemonset_nodes.go works out the state of
// each node, and this file acts on it.
func DaemonSets(mgr *loop.Manager) {
	c := &daemonSetController{
		allNodes:         loop.Watch[*corev1.Node](mgr),
		failedPodBackoff: flowcontrol.NewBackOff(time.Second, 15*time.Minute),
	}
	c.Controller = workloads.NewController(mgr, "daemonset-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(ds *appsv1.DaemonSet) *metav1.LabelSelector {
		return ds.Spec.Selector
	})
	c.nodes = workloads.NewSlots(c.pods, func(_ *appsv1.DaemonSet, pod *corev1.Pod) string { return nodeOf(pod) })
	c.history = newHistory(mgr, c.pods, appsv1.DefaultDaemonSetUniqueLabelKey,
		func(ds *appsv1.DaemonSet) (*corev1.PodTemplateSpec, **int32) {
			return &ds.Spec.Template, &ds.Status.CollisionCount
		})
	c.allNodes.OnChange(func(old, node *corev1.Node) {
		if old != nil && node != nil && maps.Equal(old.Labels, node.Labels) &&
			equality.Semantic.DeepEqual(old.Spec.Taints, node.Spec.Taints) {
			return
		}
		for _, ds := range c.Objects.All() {
			c.nodes.Touch(ds, cmp.Or(node, old).Name)
			c.Queue.Add(loop.KeyOf(ds))
		}
	})
}

// daemonSetState is one sync's view of a DaemonSet, and what it means to do.
type daemonSetState struct {
	*appsv1.DaemonSet
	nodes    *workloads.SlotTable[string]
	allNodes *loop.Cache[*corev1.Node]
	// template is the pod for any node.
	template       *corev1.Pod
	affinity       nodeaffinity.RequiredNodeAffinity
	available      func(*corev1.Pod) bool
	create, remove []*corev1.Pod
}

// revisionHash falls back on the name for a revision that has lost its label.
func revisionHash(revision *appsv1.ControllerRevision) string {
	return cmp.Or(revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], revision.Name)
}

func (c *daemonSetController) sync(ctx context.Context, ds *appsv1.DaemonSet) error {
	if ds.DeletionTimestamp != nil {
		return nil
	}
	nodes, ok, err := c.nodes.Claim(ctx, ds)
	if !ok {
		return err
	}
	revisions, err := c.history.syncRevisions(ctx, ds, "") // its pods are also known by the template's generation
	if revisions == nil {
		return err
	}
	hash := revisionHash(revisions[len(revisions)-1])
	d := &daemonSetState{DaemonSet: ds, nodes: nodes, allNodes: c.allNodes, template: daemonPod(ds, hash)}
	d.affinity = nodeaffinity.GetRequiredNodeAffinity(d.template)
	d.available = c.pods.Availability(ds, ds.Spec.MinReadySeconds)
	c.Queue.Throttle(loop.KeyOf(ds), nodes.Classify([...]any{ds.Generation, hash}, c.nodeNames, d.flagsOf))

	c.manage(d)
	if len(d.create)+len(d.remove) == 0 && ds.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		d.rollingUpdate()
	}
	inUse := func(revision *appsv1.ControllerRevision) bool { return c.history.hasPods(ds, revisionHash(revision)) }
	return errors.Join(
		c.pods.CreatePods(ctx, ds, d.create),
		c.pods.DeletePods(ctx, ds, d.remove),
		c.history.truncate(ctx, revisions, *ds.Spec.RevisionHistoryLimit, inUse),
		c.UpdateStatus(ctx, ds, d.withStatus()))
}

func (c *daemonSetController) nodeNames(yield func(string) bool) {
	for _, node := range c.allNodes.All() {
		if !yield(node.Name) {
			return
		}
	}
}

func (d *daemonSetState) withStatus() *appsv1.DaemonSet {
	next := *d.DaemonSet
	next.Status = appsv1.DaemonSetStatus{
		ObservedGeneration:     d.Generation,
		CollisionCount:         d.Status.CollisionCount,
		Conditions:             d.Status.Conditions,
		DesiredNumberScheduled: d.nodes.Count(nodeDesired),
		CurrentNumberScheduled: d.nodes.Count(nodeScheduled),
		UpdatedNumberScheduled: d.nodes.Count(nodeUpdated),
		NumberMisscheduled:     d.nodes.Count(nodeMisscheduled),
		NumberReady:            d.nodes.Count(nodeReady),
		NumberAvailable:        d.nodes.Count(nodeAvailable),
		NumberUnavailable:      d.nodes.Count(nodeDesired) - d.nodes.Count(nodeAvailable),
	}
	return &next
}

// manage gives each node the pod that it lacks, and removes those that have ended or are too many.
func (c *daemonSetController) manage(d *daemonSetState) {
	for name := range d.nodes.Ascending(nodeNeedsSync) {
		if len(d.create)+len(d.remove) >= workloads.BurstReplicas {
			return
		}
		create, ended, excess := d.plan(d.node(name))
		if create {
			d.create = append(d.create, d.podFor(name))
		}
		d.remove = append(d.remove, excess...)
		for _, pod := range ended {
			if c.mayDeleteEnded(d.DaemonSet, pod) {
				d.remove = append(d.remove, pod)
			}
		}
	}
}

// mayDeleteEnded applies the back-off to succeeded pods too: a simulated node ends pods with no delay.
func (c *daemonSetController) mayDeleteEnded(ds *appsv1.DaemonSet, pod *corev1.Pod) bool {
	key, now := fmt.Sprint(ds.UID, "/", ds.Generation, "/", nodeOf(pod)), time.Now()
	if c.failedPodBackoff.IsInBackOffSinceUpdate(key, now) {
		c.Queue.AddAfter(loop.KeyOf(ds), c.failedPodBackoff.Get(key))
		return false
	}
	c.failedPodBackoff.GC()
	c.failedPodBackoff.Next(key, now)
	if pod.Status.Phase == corev1.PodFailed {
		c.Events.Warning(ds, "FailedDaemonPod", "Found failed daemon pod %s on node %s, will try to kill it",
			loop.KeyOf(pod), nodeOf(pod))
	} else {
		c.Events.Normal(ds, "SucceededDaemonPod", "Found succeeded daemon pod %s on node %s, will try to delete it",
			loop.KeyOf(pod), nodeOf(pod))
	}
	return true
}

func (d *daemonSetState) surges() bool {
	rolling := d.Spec.UpdateStrategy.RollingUpdate
	return d.Spec.UpdateStrategy.Type == appsv1.RollingUpdateDaemonSetStrategyType &&
		rolling != nil && workloads.ScaledValue(rolling.MaxSurge, 1, true) > 0
}

// rollingUpdate replaces outdated pods: unavailable ones at once, and the rest as far as the strategy allows.
func (d *daemonSetState) rollingUpdate() {
	rolling, desired := d.Spec.UpdateStrategy.RollingUpdate, d.nodes.Count(nodeDesired)
	limit := rolling.MaxUnavailable
	if d.surges() {
		limit = rolling.MaxSurge
	}
	allowed := workloads.ScaledValue(limit, desired, true) - d.nodes.Count(nodeUpdating)
	toDelete := slices.Concat(
		d.nodes.Lowest(nodeOutdatedUnavailable, workloads.BurstReplicas),
		d.nodes.Lowest(nodeOutdated, min(allowed, workloads.BurstReplicas)))
	if d.surges() {
		for _, name := range toDelete {
			d.create = append(d.create, d.podFor(name))
		}
		toDelete = d.nodes.Lowest(nodeOutdatedMisscheduled, d.nodes.Count(nodeServing)-desired)
	}
	for _, name := range toDelete {
		d.remove = append(d.remove, apiutil.Filter(d.nodes.Pods(name), workloads.HasNoDeletionTimestamp)...)
	}
}
