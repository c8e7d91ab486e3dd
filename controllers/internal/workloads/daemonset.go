package workloads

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
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type daemonSetController struct {
	base[*appsv1.DaemonSet]
	pods    podFamily[*appsv1.DaemonSet]
	history history[*appsv1.DaemonSet]
	nodes   *loop.Cache[*corev1.Node]
	// failures slows the replacement of pods that keep failing on a node.
	failures *flowcontrol.Backoff
}

// DaemonSets runs a pod of each DaemonSet on each node that suits it.
func DaemonSets(mgr *loop.Manager) {
	c := &daemonSetController{nodes: loop.Watch[*corev1.Node](mgr), failures: flowcontrol.NewBackOff(time.Second, 15*time.Minute)}
	c.base = newBase(mgr, "daemonset-controller", c.step)
	c.pods = newPodFamily(mgr, c.base, func(set *appsv1.DaemonSet) *metav1.LabelSelector { return set.Spec.Selector })
	c.history = newHistory(mgr, c.pods, appsv1.DefaultDaemonSetUniqueLabelKey, func(set *appsv1.DaemonSet) (*corev1.PodTemplateSpec, **int32) {
		return &set.Spec.Template, &set.Status.CollisionCount
	})
	c.nodes.OnChange(func(old, node *corev1.Node) {
		if old == nil || node == nil || !maps.Equal(old.Labels, node.Labels) || !equality.Semantic.DeepEqual(old.Spec.Taints, node.Spec.Taints) {
			for _, set := range c.objects.All() {
				c.queue.Add(loop.KeyOf(set))
			}
		}
	})
}

// daemons is one step's view of a DaemonSet, and what it means to do.
type daemons struct {
	*appsv1.DaemonSet
	// model is the pod for any node.
	model     *corev1.Pod
	available func(*corev1.Pod) bool
	status    appsv1.DaemonSetStatus
	create    []*corev1.Pod
	remove    []*corev1.Pod
}

// post is a node that should run a daemon, with the pods that it has. Either may be nil.
type post struct {
	node              string
	updated, outdated *corev1.Pod
}

func (c *daemonSetController) step(ctx context.Context, set *appsv1.DaemonSet) error {
	pods, ok, err := c.pods.claim(ctx, set)
	if !ok || set.DeletionTimestamp != nil {
		return err
	}
	revisions, err := c.history.record(ctx, set)
	if revisions == nil {
		return err
	}
	d := &daemons{
		DaemonSet: set, model: daemonPod(set, revisions[len(revisions)-1]), available: c.pods.availability(set, set.Spec.MinReadySeconds),
		status: appsv1.DaemonSetStatus{ObservedGeneration: set.Generation, CollisionCount: set.Status.CollisionCount, Conditions: set.Status.Conditions},
	}
	slices.SortFunc(pods, loop.OldestFirst)
	onNode, used := map[string][]*corev1.Pod{}, map[string]bool{}
	for _, pod := range pods {
		onNode[nodeOf(pod)] = append(onNode[nodeOf(pod)], pod)
		used[pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]] = true
	}
	nodes := c.nodes.All()
	c.queue.Rest(loop.KeyOf(set), len(nodes))
	slices.SortFunc(nodes, loop.OldestFirst)

	var posts []post
	affinity := nodeaffinity.GetRequiredNodeAffinity(d.model)
	for _, node := range nodes {
		starts, stays := d.suits(node, affinity)
		d.tally(starts, apiutil.Filter(onNode[node.Name], isStaying))
		if !stays {
			continue
		}
		if p, settled := c.staff(d, node.Name, starts, onNode[node.Name]); settled && starts {
			posts = append(posts, p)
		}
		delete(onNode, node.Name)
	}
	for _, unwanted := range onNode {
		d.remove = append(d.remove, apiutil.Filter(unwanted, isStaying)...)
	}
	d.update(posts)

	next := *set
	next.Status = d.status
	return errors.Join(c.pods.create(ctx, set, d.create), c.pods.remove(ctx, set, d.remove), c.saveStatus(ctx, set, &next),
		c.history.trim(ctx, revisions, *set.Spec.RevisionHistoryLimit, func(r *appsv1.ControllerRevision) bool {
			return used[r.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]]
		}))
}

// suits says whether a daemon should start on a node, and whether one that is there may stay.
func (d *daemons) suits(node *corev1.Node, affinity nodeaffinity.RequiredNodeAffinity) (starts, stays bool) {
	// An affinity that does not parse matches nothing.
	if matches, _ := affinity.Match(node); !matches || d.model.Spec.NodeName != "" && d.model.Spec.NodeName != node.Name {
		return false, false
	}
	repelledBy := func(effect corev1.TaintEffect) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == effect && !apiutil.Tolerates(&d.model.Spec, &taint)
		})
	}
	stays = !repelledBy(corev1.TaintEffectNoExecute)
	return stays && !repelledBy(corev1.TaintEffectNoSchedule), stays
}

func (d *daemons) isUpdated(pod *corev1.Pod) bool {
	return pod.Labels[appsv1.DefaultDaemonSetUniqueLabelKey] == d.model.Labels[appsv1.DefaultDaemonSetUniqueLabelKey]
}

// tally counts a node by its oldest pod.
func (d *daemons) tally(wanted bool, pods []*corev1.Pod) {
	status := &d.status
	if !wanted {
		status.NumberMisscheduled += oneIf(len(pods) > 0)
		return
	}
	status.DesiredNumberScheduled++
	if len(pods) > 0 {
		status.CurrentNumberScheduled++
		status.NumberReady += oneIf(apiutil.IsPodReady(pods[0]))
		status.NumberAvailable += oneIf(d.available(pods[0]))
		status.UpdatedNumberScheduled += oneIf(d.isUpdated(pods[0]))
	}
	status.NumberUnavailable = status.DesiredNumberScheduled - status.NumberAvailable
}

// staff gives a node a pod if it has none, and removes those that are over or too many.
// The post is settled if it has an active pod and none that is on its way out.
func (c *daemonSetController) staff(d *daemons, node string, starts bool, pods []*corev1.Pod) (p post, settled bool) {
	if len(pods) == 0 && starts {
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
	return p, len(pods) > 0 && !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !isActive(pod) })
}

func (c *daemonSetController) mayReplace(set *appsv1.DaemonSet, pod *corev1.Pod) bool {
	key, now := string(set.UID)+"/"+nodeOf(pod), time.Now()
	if c.failures.IsInBackOffSinceUpdate(key, now) {
		c.queue.AddAfter(loop.KeyOf(set), c.failures.Get(key))
		return false
	}
	c.failures.GC()
	c.failures.Next(key, now)
	if pod.Status.Phase == corev1.PodFailed {
		c.events.Warning(set, "FailedDaemonPod", "Found failed daemon pod %s on node %s, will try to kill it", loop.KeyOf(pod), nodeOf(pod))
	}
	return true
}

// update replaces outdated pods: those that serve nobody at once, and the rest as far as the strategy allows.
func (d *daemons) update(settled []post) {
	rolling, wanted := d.Spec.UpdateStrategy.RollingUpdate, d.status.DesiredNumberScheduled
	if d.Spec.UpdateStrategy.Type != appsv1.RollingUpdateDaemonSetStrategyType {
		return
	}
	budget := share(rolling.MaxSurge, wanted, true)
	surges := budget > 0
	if !surges {
		budget = max(1, share(rolling.MaxUnavailable, wanted, true)) - (wanted - int32(len(settled)))
	}
	replace := func(p post) {
		if surges {
			d.create = append(d.create, d.podFor(p.node))
		} else {
			d.remove = append(d.remove, p.outdated)
		}
	}

	var inLine []post
	for _, p := range settled {
		switch {
		case p.outdated == nil:
			budget -= oneIf(!surges && !d.available(p.updated))
		case p.updated == nil && d.available(p.outdated):
			inLine = append(inLine, p)
		case p.updated == nil:
			replace(p)
			budget--
		case !surges || d.available(p.updated) || !apiutil.IsPodReady(p.outdated):
			d.remove = append(d.remove, p.outdated)
		default:
			budget--
		}
	}
	for _, p := range inLine[:min(len(inLine), int(max(0, budget)))] {
		replace(p)
	}
}

// daemonPod returns a set's pod, which puts up with the troubles of a node that drive other pods away.
func daemonPod(set *appsv1.DaemonSet, revision *appsv1.ControllerRevision) *corev1.Pod {
	pod := newPod(set, &set.Spec.Template)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDaemonSetUniqueLabelKey, revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey])
	metav1.SetMetaDataLabel(&pod.ObjectMeta, "pod-template-generation", set.Annotations[appsv1.DeprecatedTemplateGeneration])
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
func (d *daemons) podFor(node string) *corev1.Pod {
	pod := d.model.DeepCopy()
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
