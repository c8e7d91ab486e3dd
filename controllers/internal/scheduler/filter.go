package scheduler

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// failure is why a pod does not fit a node, in kube-scheduler's words.
type failure struct {
	reasons []string
	// unresolvable says that removing other pods would not help.
	unresolvable bool
}

func unschedulable(reasons ...string) *failure { return &failure{reasons: reasons} }

func unresolvable(reasons ...string) *failure { return &failure{reasons: reasons, unresolvable: true} }

// reasonCounts is how many nodes failed for each reason.
type reasonCounts map[string]int

func (r reasonCounts) add(f *failure, nodes int) {
	for _, reason := range f.reasons {
		r[reason] += nodes
	}
}

func (r reasonCounts) String() string {
	var counted []string
	for reason, nodes := range r {
		if nodes > 0 {
			counted = append(counted, fmt.Sprintf("%d %s", nodes, reason))
		}
	}
	slices.Sort(counted)
	return strings.Join(counted, ", ")
}

func (c *cache) noNodeMessage(reasons any) string {
	return fmt.Sprintf("0/%d nodes are available: %s.", len(c.ring), reasons)
}

// cycle is one attempt to schedule a pod. It has what the pod asks of a node, worked out once for all nodes.
type cycle struct {
	*podInfo
	cache    *cache
	required nodeaffinity.RequiredNodeAffinity
	affinity podAffinity
	spread   topologySpread
	storage  *podStorage
	devices  podDevices
	// namesTaints is for the older releases, whose messages say which taint it is.
	namesTaints bool

	// failures and preemptible describe the nodes that did not fit: why, and where removing pods might help.
	failures    reasonCounts
	preemptible []*nodeInfo
}

func (c *cache) newCycle(pod *corev1.Pod, storage *podStorage, devices podDevices) *cycle {
	c.prepareCounters()
	return &cycle{
		podInfo:  newPodInfo(pod),
		cache:    c,
		required: nodeaffinity.GetRequiredNodeAffinity(pod),
		affinity: c.counters.podAffinityOf(pod),
		spread:   c.counters.topologySpreadOf(pod),
		storage:  storage,
		devices:  devices,
		failures: reasonCounts{},
	}
}

// candidates returns all nodes, unless the pod's affinity lists some by name, as that of a DaemonSet's pod does.
func (c *cycle) candidates() []*nodeInfo {
	terms := apiutil.RequiredNodeTerms(&c.pod.Spec)
	if len(terms) == 0 {
		return c.cache.ring
	}
	var named []*nodeInfo
	for _, term := range terms {
		field := apiutil.Find(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool {
			return field.Key == metav1.ObjectNameField && field.Operator == corev1.NodeSelectorOpIn
		})
		if field == nil {
			return c.cache.ring
		}
		for _, name := range field.Values {
			if n := c.cache.existing(name); n != nil && !slices.Contains(named, n) {
				named = append(named, n)
			}
		}
	}
	return named
}

// feasibleNodes stops once it has found as many as kube-scheduler compares, which bounds the cost of a pod.
func (c *cycle) feasibleNodes() (feasible []*nodeInfo) {
	all, candidates := len(c.cache.ring), c.candidates()
	c.failures.add(unresolvable("node(s) didn't satisfy plugin(s) [NodeAffinity]"), all-len(candidates))
	enough := max(100, all*max(5, 50-all/125)/100)
	seen := 0
	for ; seen < len(candidates) && len(feasible) < enough; seen++ {
		n := candidates[(c.cache.cursor+seen)%len(candidates)]
		f := c.filter(n)
		if f == nil {
			feasible = append(feasible, n)
			continue
		}
		c.failures.add(f, 1)
		if !f.unresolvable {
			c.preemptible = append(c.preemptible, n)
		}
	}
	c.cache.cursor = (c.cache.cursor + seen) % all
	return feasible
}

// filter wants the pod to fit both with and without the pods that are nominated to the node and matter no less.
func (c *cycle) filter(n *nodeInfo) *failure {
	ahead := apiutil.Filter(n.nominated, func(p *podInfo) bool { return p.priority >= c.priority && p.pod.UID != c.pod.UID })
	if len(ahead) == 0 {
		return c.runFilters(n)
	}
	for _, p := range ahead {
		c.cache.count(p, +1)
	}
	f := c.runFilters(n)
	for _, p := range ahead {
		c.cache.count(p, -1)
	}
	if f != nil {
		return f
	}
	return c.runFilters(n)
}

// runFilters returns the first failure, in the order of kube-scheduler's plugins.
func (c *cycle) runFilters(n *nodeInfo) *failure {
	spec, node := &c.pod.Spec, n.node
	if node.Spec.Unschedulable &&
		!apiutil.Tolerates(spec, &corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}) {
		return unresolvable("node(s) were unschedulable")
	}
	if taint := untoleratedTaint(spec, node); taint != nil {
		if c.namesTaints {
			return unresolvable("node(s) had untolerated taint {" + taint.Key + ": " + taint.Value + "}")
		}
		return unresolvable("node(s) had untolerated taint(s)")
	}
	if matches, _ := c.required.Match(node); !matches { // a term that cannot be read matches nothing
		return unresolvable(noderesources.NodeAffinityMismatch)
	}
	if n.HasPortConflict(c.Pod) {
		return unschedulable(noderesources.PortsTaken)
	}
	if f := c.filterResources(n); f != nil {
		return f
	}
	if f := c.storage.filter(n); f != nil {
		return f
	}
	if f := c.spread.filter(node, c.cache.ring); f != nil {
		return f
	}
	if f := c.affinity.filter(node); f != nil {
		return f
	}
	return c.devices.filter(node)
}

func untoleratedTaint(spec *corev1.PodSpec, node *corev1.Node) *corev1.Taint {
	for i := range node.Spec.Taints {
		if taint := &node.Spec.Taints[i]; taint.Effect != corev1.TaintEffectPreferNoSchedule && !apiutil.Tolerates(spec, taint) {
			return taint
		}
	}
	return nil
}

func (c *cycle) filterResources(n *nodeInfo) *failure {
	lacking := n.Insufficient(c.Pod, n.allocatable)
	if lacking == nil {
		return nil
	}
	f := &failure{}
	for _, r := range lacking {
		if r.Name == corev1.ResourcePods {
			f.reasons = append(f.reasons, "Too many pods")
			continue
		}
		f.reasons = append(f.reasons, "Insufficient "+string(r.Name))
		f.unresolvable = f.unresolvable || r.Amount > n.allocatable[r.Name]
	}
	return f
}
