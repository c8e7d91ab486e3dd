package apps

import (
	"cmp"
	"context"
	"errors"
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
	pods    workloads.PodControl[*appsv1.DaemonSet]
	history history[*appsv1.DaemonSet]
	nodes   *loop.Cache[*corev1.Node]
	// failedPodBackoff slows the replacement of pods that keep failing on a node.
	failedPodBackoff *flowcontrol.Backoff
}

// DaemonSets runs a pod of each DaemonSet on each node that suits it.
func DaemonSets(mgr *loop.Manager) {
	c := &daemonSetController{nodes: loop.Watch[*corev1.Node](mgr), failedPodBackoff: flowcontrol.NewBackOff(time.Second, 15*time.Minute)}
	c.Controller = workloads.NewController(mgr, "daemonset-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(ds *appsv1.DaemonSet) *metav1.LabelSelector { return ds.Spec.Selector })
	c.history = newHistory(mgr, c.pods, appsv1.DefaultDaemonSetUniqueLabelKey, func(ds *appsv1.DaemonSet) (*corev1.PodTemplateSpec, **int32) {
		return &ds.Spec.Template, &ds.Status.CollisionCount
	})
	c.nodes.OnChange(func(old, node *corev1.Node) {
		if old == nil || node == nil || !maps.Equal(old.Labels, node.Labels) || !equality.Semantic.DeepEqual(old.Spec.Taints, node.Spec.Taints) {
			for _, ds := range c.Objects.All() {
				c.Queue.Add(loop.KeyOf(ds))
			}
		}
	})
}

// daemonSetState is one sync's view of a DaemonSet, and what it means to do.
type daemonSetState struct {
	*appsv1.DaemonSet
	// template is the pod for any node.
	template  *corev1.Pod
	available func(*corev1.Pod) bool
	status    appsv1.DaemonSetStatus
	create    []*corev1.Pod
	remove    []*corev1.Pod
}

// nodePods is a node that should run a daemon, with the pods that it has. Either may be nil.
type nodePods struct {
	node              string
	updated, outdated *corev1.Pod
}

func (c *daemonSetController) sync(ctx context.Context, ds *appsv1.DaemonSet) error {
	pods, ok, err := c.pods.Claim(ctx, ds)
	if !ok || ds.DeletionTimestamp != nil {
		return err
	}
	revisions, err := c.history.syncRevisions(ctx, ds)
	if revisions == nil {
		return err
	}
	d := &daemonSetState{
		DaemonSet: ds, template: daemonPod(ds, revisions[len(revisions)-1]), available: c.pods.Availability(ds, ds.Spec.MinReadySeconds),
		status: appsv1.DaemonSetStatus{ObservedGeneration: ds.Generation, CollisionCount: ds.Status.CollisionCount, Conditions: ds.Status.Conditions},
	}
	slices.SortFunc(pods, loop.OldestFirst)
	onNode, used := map[string][]*corev1.Pod{}, map[string]bool{}
	for _, pod := range pods {
		onNode[nodeOf(pod)] = append(onNode[nodeOf(pod)], pod)
		used[pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]] = true
	}
	nodes := c.nodes.All()
	c.Queue.Throttle(loop.KeyOf(ds), len(nodes))
	slices.SortFunc(nodes, loop.OldestFirst)

	var rollable []nodePods
	affinity := nodeaffinity.GetRequiredNodeAffinity(d.template)
	for _, node := range nodes {
		shouldStart, shouldStay := d.shouldRun(node, affinity)
		d.countNode(shouldStart, apiutil.Filter(onNode[node.Name], workloads.HasNoDeletionTimestamp))
		if !shouldStay {
			continue
		}
		if p, settled := c.syncNode(d, node.Name, shouldStart, onNode[node.Name]); settled && shouldStart {
			rollable = append(rollable, p)
		}
		delete(onNode, node.Name)
	}
	for _, unwanted := range onNode {
		d.remove = append(d.remove, apiutil.Filter(unwanted, workloads.HasNoDeletionTimestamp)...)
	}
	d.rollingUpdate(rollable)

	next := *ds
	next.Status = d.status
	return errors.Join(c.pods.CreatePods(ctx, ds, d.create), c.pods.DeletePods(ctx, ds, d.remove), c.UpdateStatus(ctx, ds, &next),
		c.history.truncate(ctx, revisions, *ds.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool {
			return used[r.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]]
		}))
}

// shouldRun says whether a daemon should start on a node, and whether one that is there may stay.
func (d *daemonSetState) shouldRun(node *corev1.Node, affinity nodeaffinity.RequiredNodeAffinity) (shouldStart, shouldStay bool) {
	// An affinity that does not parse matches nothing.
	if matches, _ := affinity.Match(node); !matches || d.template.Spec.NodeName != "" && d.template.Spec.NodeName != node.Name {
		return false, false
	}
	hasUntolerated := func(effect corev1.TaintEffect) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == effect && !apiutil.Tolerates(&d.template.Spec, &taint)
		})
	}
	shouldStay = !hasUntolerated(corev1.TaintEffectNoExecute)
	return shouldStay && !hasUntolerated(corev1.TaintEffectNoSchedule), shouldStay
}

func (d *daemonSetState) isUpdated(pod *corev1.Pod) bool {
	return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == d.template.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
}

// countNode counts a node by its oldest pod.
func (d *daemonSetState) countNode(wanted bool, pods []*corev1.Pod) {
	status := &d.status
	if !wanted {
		status.NumberMisscheduled += workloads.OneIf(len(pods) > 0)
		return
	}
	status.DesiredNumberScheduled++
	if len(pods) > 0 {
		status.CurrentNumberScheduled++
		status.NumberReady += workloads.OneIf(apiutil.IsPodReady(pods[0]))
		status.NumberAvailable += workloads.OneIf(d.available(pods[0]))
		status.UpdatedNumberScheduled += workloads.OneIf(d.isUpdated(pods[0]))
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
}

// syncNode gives a node a pod if it has none, and removes those that are over or too many.
// The post is settled if it has an active pod and none that is on its way out.
func (c *daemonSetController) syncNode(d *daemonSetState, node string, shouldStart bool, pods []*corev1.Pod) (p nodePods, settled bool) {
	if len(pods) == 0 && shouldStart {
		d.create = append(d.create, d.podFor(node))
	}
	p.node = node
	for _, pod := range pods {
		switch {
		case pod.DeletionTimestamp != nil:
		case apiutil.IsPodTerminal(pod):
			if c.mayReplace(d.DaemonSet, pod) {
				d.remove = append(d.remove, pod)
			}
		case d.isUpdated(pod) && p.updated == nil:
			p.updated = pod
		case !d.isUpdated(pod) && p.outdated == nil:
			p.outdated = pod
		default:
			d.remove = append(d.remove, pod)
		}
	}
	return p, len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !workloads.IsPodActive(pod) })
}

func (c *daemonSetController) mayReplace(ds *appsv1.DaemonSet, pod *corev1.Pod) bool {
	key, now := string(ds.UID)+"/"+nodeOf(pod), time.Now()
	if c.failedPodBackoff.IsInBackOffSinceUpdate(key, now) {
		c.Queue.AddAfter(loop.KeyOf(ds), c.failedPodBackoff.Get(key))
		return false
	}
	c.failedPodBackoff.GC()
	c.failedPodBackoff.Next(key, now)
	if pod.Status.Phase == corev1.PodFailed {
		c.Events.Warning(ds, "FailedDaemonPod", "Found failed daemon pod %s on node %s, will try to kill it", loop.KeyOf(pod), nodeOf(pod))
	}
	return true
}

// rollingUpdate replaces outdated pods: those that serve nobody at once, and the rest as far as the strategy allows.
func (d *daemonSetState) rollingUpdate(settled []nodePods) {
	rolling, wanted := d.Spec.UpdateStrategy.RollingUpdate, d.status.DesiredNumberScheduled
	if d.Spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	allowed := workloads.ScaledValue(rolling.MaxSurge, wanted, true)
	surges := allowed > 0
	if !surges {
		allowed = max(1, workloads.ScaledValue(rolling.MaxUnavailable, wanted, true)) - (wanted - int32(len(settled)))
	}
	replace := func(p nodePods) {
		if surges {
			d.create = append(d.create, d.podFor(p.node))
		} else {
			d.remove = append(d.remove, p.outdated)
		}
	}

	var candidates []nodePods
	for _, p := range settled {
		switch {
		case p.outdated == nil:
			allowed -= workloads.OneIf(!surges && !d.available(p.updated))
		case p.updated == nil && d.available(p.outdated):
			candidates = append(candidates, p)
		case p.updated == nil:
			replace(p)
			allowed--
		case !surges || d.available(p.updated) || !apiutil.IsPodReady(p.outdated):
			d.remove = append(d.remove, p.outdated)
		default:
			allowed--
		}
	}
	for _, p := range candidates[:min(len(candidates), int(max(0, allowed)))] {
		replace(p)
	}
}

// daemonPod returns a set's pod, which puts up with the troubles of a node that drive other pods away.
func daemonPod(ds *appsv1.DaemonSet, revision *appsv1.ControllerRevision) *corev1.Pod {
	pod := workloads.NewPod(ds, &ds.Spec.Template)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDaemonSetUniqueLabelKey, revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "pod-template-generation", ds.Annotations[appsv1.DeprecatedTemplateGeneration])
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			place := apiutil.FindOrAdd(&pod.Spec.Tolerations, func(own corev1.Toleration) bool { return own.MatchToleration(&toleration) })
			*place = toleration
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return pod
}

// podFor pins the model to a node by affinity, which leaves the binding to the scheduler.
func (d *daemonSetState) podFor(node string) *corev1.Pod {
	pod := d.template.DeepCopy()
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}}
	return pod
}

// nodeOf returns the node that a pod is on or is pinned to, or "".
func nodeOf(pod *corev1.Pod) string { return cmp.Or(pod.Spec.NodeName, apiutil.PinnedNode(&pod.Spec)) }
