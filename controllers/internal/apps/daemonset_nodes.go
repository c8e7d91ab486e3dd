package apps

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const templateGenerationLabel = "pod-template-generation"

// The flags of a DaemonSet's nodes.
const (
	// The status counts these.
	nodeDesired = workloads.Recheck << (iota + 1)
	nodeScheduled
	nodeReady
	nodeAvailable
	nodeUpdated
	nodeMisscheduled

	// nodeNeedsSync means that a pod is to be created or deleted, apart from any update.
	nodeNeedsSync

	// nodeUpdating counts against maxUnavailable or maxSurge.
	nodeUpdating
	// nodeServing has an available pod, whether or not it should run one.
	nodeServing
	// These have an outdated pod and no other: one that is available, one that is not, and one that is available
	// but can get no successor.
	nodeOutdated
	nodeOutdatedUnavailable
	nodeOutdatedMisscheduled
)

// daemonNode is a DaemonSet's view of one node.
type daemonNode struct {
	exists bool
	// shouldRun says that a pod should start here, and mayStay that one which is here may stay.
	shouldRun, mayStay bool
	// pods are in order of preference: scheduled ones first, then the oldest.
	pods []*corev1.Pod
}

func (d *daemonSetState) node(name string) daemonNode {
	if name == "" {
		return daemonNode{}
	}
	// A pod that has ended and is being deleted holds nothing up, though a finalizer may keep it for long.
	n := daemonNode{pods: apiutil.Filter(d.nodes.Pods(name), func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil || !apiutil.IsPodTerminal(pod)
	})}
	slices.SortFunc(n.pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(b.Spec.NodeName, a.Spec.NodeName), loop.OldestFirst(a, b))
	})
	node := d.allNodes.Get(loop.Key{Name: name})
	if node == nil {
		return n
	}
	n.exists = true
	// An affinity that does not parse matches nothing.
	if matches, _ := d.affinity.Match(node); !matches || cmp.Or(d.template.Spec.NodeName, name) != name {
		return n
	}
	hasUntolerated := func(effect corev1.TaintEffect) bool {
		return slices.ContainsFunc(node.Spec.Taints, func(taint corev1.Taint) bool {
			return taint.Effect == effect && !apiutil.Tolerates(&d.template.Spec, &taint)
		})
	}
	n.mayStay = !hasUntolerated(corev1.TaintEffectNoExecute)
	n.shouldRun = n.mayStay && !hasUntolerated(corev1.TaintEffectNoSchedule)
	return n
}

func (d *daemonSetState) hasHash(pod *corev1.Pod) bool {
	return podRevision(pod) == podRevision(d.template)
}

// isUpdated also goes by the template's generation, as a cluster does. So a DaemonSet that is made again takes the
// orphans of the same generation as its own, whatever their template was.
func (d *daemonSetState) isUpdated(pod *corev1.Pod) bool {
	generation := d.template.Labels[templateGenerationLabel]
	return d.hasHash(pod) || generation != "" && pod.Labels[templateGenerationLabel] == generation
}

// plan says whether a node needs a pod, and which of its pods have ended or are too many.
func (d *daemonSetState) plan(n daemonNode) (create bool, ended, excess []*corev1.Pod) {
	staying := apiutil.Filter(n.pods, workloads.HasNoDeletionTimestamp)
	if !n.exists { // the pod garbage collector removes those that are bound
		return false, nil, apiutil.Filter(staying, func(pod *corev1.Pod) bool { return pod.Spec.NodeName == "" })
	}
	if !n.mayStay {
		return false, nil, staying
	}
	ended = apiutil.Filter(staying, apiutil.IsPodTerminal)
	active := apiutil.Filter(staying, workloads.IsPodActive)
	if !d.surges() {
		return n.shouldRun && len(n.pods) == 0, ended, active[min(1, len(active)):]
	}
	var updated, outdated *corev1.Pod
	for _, pod := range active {
		switch {
		case d.hasHash(pod) && updated == nil:
			updated = pod
		case !d.hasHash(pod) && outdated == nil:
			outdated = pod
		default:
			excess = append(excess, pod)
		}
	}
	if updated != nil && outdated != nil && (d.available(updated) || !apiutil.IsPodReady(outdated)) {
		excess = append(excess, outdated)
	}
	return n.shouldRun && len(active) == 0, ended, excess
}

func (d *daemonSetState) flagsOf(name string) workloads.Flags {
	n := d.node(name)
	create, ended, excess := d.plan(n)
	flags := nodeDesired.If(n.shouldRun) | nodeNeedsSync.If(create || len(ended)+len(excess) > 0)
	switch {
	case len(n.pods) == 0:
	case n.shouldRun:
		pod := n.pods[0]
		flags |= nodeScheduled | nodeReady.If(apiutil.IsPodReady(pod)) | nodeAvailable.If(d.available(pod)) |
			nodeUpdated.If(d.isUpdated(pod))
	case n.exists:
		flags |= nodeMisscheduled
	}
	for _, pod := range n.pods {
		flags |= workloads.Recheck.If(apiutil.IsPodReady(pod) && !d.available(pod))
	}
	return flags | d.updateFlagsOf(n)
}

func (d *daemonSetState) updateFlagsOf(n daemonNode) workloads.Flags {
	staying := apiutil.Filter(n.pods, workloads.HasNoDeletionTimestamp)
	flags := nodeServing.If(slices.ContainsFunc(staying, d.available))
	switch {
	case len(staying) == 0:
		return nodeUpdating.If(!d.surges() && (n.shouldRun || len(n.pods) > 0))
	case len(staying) > 1:
		return flags | nodeUpdating
	case d.isUpdated(staying[0]):
		return flags | nodeUpdating.If(!d.surges() && !d.available(staying[0]))
	case d.surges() && !n.shouldRun:
		return flags | nodeOutdatedMisscheduled.If(d.available(staying[0]))
	case d.available(staying[0]):
		return flags | nodeOutdated
	default:
		return nodeOutdatedUnavailable | nodeUpdating.If(!d.surges())
	}
}

// daemonPod returns a DaemonSet's pod, which tolerates the node conditions that drive other pods away.
func daemonPod(ds *appsv1.DaemonSet, hash string) *corev1.Pod {
	pod := workloads.NewPod(ds, &ds.Spec.Template)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.DefaultDaemonSetUniqueLabelKey, hash)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, templateGenerationLabel, ds.Annotations[appsv1.DeprecatedTemplateGeneration])
	tolerate := func(effect corev1.TaintEffect, keys ...string) {
		for _, key := range keys {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: effect}
			place := apiutil.FindOrAdd(&pod.Spec.Tolerations, func(own corev1.Toleration) bool {
				return own.MatchToleration(&toleration)
			})
			*place = toleration
		}
	}
	tolerate(corev1.TaintEffectNoExecute, corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable)
	tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure,
		corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable)
	if pod.Spec.HostNetwork {
		tolerate(corev1.TaintEffectNoSchedule, corev1.TaintNodeNetworkUnavailable)
	}
	return pod
}

// podFor pins the template to a node by affinity, which leaves the binding to the scheduler.
func (d *daemonSetState) podFor(node string) *corev1.Pod {
	pod := d.template.DeepCopy()
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	byName := corev1.NodeSelectorRequirement{
		Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node},
	}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{byName}}},
	}
	return pod
}

// nodeOf returns the node that a pod is on or is pinned to, or "".
func nodeOf(pod *corev1.Pod) string { return cmp.Or(pod.Spec.NodeName, apiutil.PinnedNode(&pod.Spec)) }
