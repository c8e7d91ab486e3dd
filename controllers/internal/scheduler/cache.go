package scheduler

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// cache keeps running totals of what each node holds, so that filtering a node never visits its pods.
// It includes assumed pods: those that have been given a node, but are not bound yet.
type cache struct {
	nodes map[string]*nodeInfo
	// ring holds the nodes that exist. Each search begins where the last one ended.
	ring   []*nodeInfo
	cursor int
	pods   map[types.UID]*podInfo
	// nominated holds the pods that wait for the victims of their preemption to go.
	nominated map[types.UID]*podInfo
	pvcUsers  noderesources.Counts[loop.Key]
	counters  counters
}

// nodeInfo has a nil node while only pods name it.
type nodeInfo struct {
	noderesources.Usage
	name        string
	node        *corev1.Node
	allocatable noderesources.Amounts

	pods       map[*podInfo]bool
	nominated  []*podInfo
	priorities noderesources.Counts[int32]
	pvcs       noderesources.Counts[loop.Key]
	disks      noderesources.Counts[disk]
	// scoredCPU and scoredMemory are the sums of those of the pods.
	scoredCPU, scoredMemory float64
}

type podInfo struct {
	noderesources.Pod
	pod      *corev1.Pod
	node     *nodeInfo
	priority int32
}

func newCache(namespaces *loop.Cache[*corev1.Namespace]) *cache {
	return &cache{
		nodes:     map[string]*nodeInfo{},
		pods:      map[types.UID]*podInfo{},
		nominated: map[types.UID]*podInfo{},
		counters:  counters{namespaces: namespaces, pods: map[label]map[*podInfo]bool{}},
	}
}

func newPodInfo(pod *corev1.Pod) *podInfo {
	return &podInfo{Pod: noderesources.OfPod(pod), pod: pod, priority: schedulinghelpers.PodPriority(pod)}
}

func (c *cache) nodeNamed(name string) *nodeInfo {
	if c.nodes[name] == nil {
		c.nodes[name] = &nodeInfo{name: name, pods: map[*podInfo]bool{}}
	}
	return c.nodes[name]
}

// existing returns nil if there is no such Node.
func (c *cache) existing(name string) *nodeInfo {
	if n := c.nodes[name]; n != nil && n.node != nil {
		return n
	}
	return nil
}

func (c *cache) dropIfUnused(n *nodeInfo) {
	if n.node == nil && len(n.pods) == 0 && len(n.nominated) == 0 {
		delete(c.nodes, n.name)
	}
}

// setNode records a Node, or with nil that it is gone.
func (c *cache) setNode(name string, node *corev1.Node) {
	n := c.nodeNamed(name)
	if n.node == nil || node == nil || !maps.Equal(n.node.Labels, node.Labels) ||
		!equality.Semantic.DeepEqual(n.node.Spec.Taints, node.Spec.Taints) {
		c.counters.reset()
	}
	if node == nil {
		c.ring = apiutil.Without(c.ring, n)
	} else {
		n.allocatable = noderesources.AmountsOf(node.Status.Allocatable)
		if n.node == nil {
			c.ring = append(c.ring, n)
		}
	}
	n.node = node
	c.dropIfUnused(n)
}

// update records the latest state of a bound pod. It reports whether that replaced one that counted otherwise.
func (c *cache) update(pod *corev1.Pod) (replaced bool) {
	old, p := c.pods[pod.UID], newPodInfo(pod)
	if old != nil && old.node.name == pod.Spec.NodeName && slices.Equal(old.Requests, p.Requests) &&
		maps.Equal(old.pod.Labels, pod.Labels) && controllerLabel(old.pod) == controllerLabel(pod) &&
		(old.pod.DeletionTimestamp == nil) == (pod.DeletionTimestamp == nil) {
		old.pod = pod
		return false
	}
	c.add(p, pod.Spec.NodeName)
	return old != nil
}

func (c *cache) add(p *podInfo, node string) {
	c.remove(p.pod.UID)
	p.node = c.nodeNamed(node)
	c.count(p, +1)
	c.pods[p.pod.UID] = p
}

// remove forgets a pod and its nomination. It reports whether that freed any room.
func (c *cache) remove(uid types.UID) (freed bool) {
	freed = c.dropNomination(uid)
	p := c.pods[uid]
	if p == nil {
		return freed
	}
	c.count(p, -1)
	delete(c.pods, uid)
	c.dropIfUnused(p.node)
	c.counters.removals++
	if c.counters.removals > len(c.pods)+len(c.ring) {
		c.counters.reset() // many of them may be of pods that are gone
	}
	return true
}

// nominate keeps room for a pod on a node, or with "" on none. It reports whether that freed any room.
func (c *cache) nominate(pod *corev1.Pod, node string) (freed bool) {
	old := c.nominated[pod.UID]
	c.dropNomination(pod.UID)
	if node != "" {
		p := newPodInfo(pod)
		p.node = c.nodeNamed(node)
		p.node.nominated = append(p.node.nominated, p)
		c.nominated[pod.UID] = p
		c.counters.countTermsOf(p, 0)
	}
	return old != nil && old.node.name != node
}

func (c *cache) dropNomination(uid types.UID) (found bool) {
	p := c.nominated[uid]
	if p == nil {
		return false
	}
	delete(c.nominated, uid)
	p.node.nominated = apiutil.Without(p.node.nominated, p)
	c.dropIfUnused(p.node)
	return true
}

// count puts a pod on its node with a change of +1, and takes it off with -1. A dry run calls it directly.
func (c *cache) count(p *podInfo, change int) {
	n := p.node
	n.Add(p.Pod, change)
	n.priorities.Add(p.priority, change)
	cpu, memory := p.scoredRequests()
	n.scoredCPU += float64(change) * cpu
	n.scoredMemory += float64(change) * memory
	for _, pvc := range apiutil.PodPVCs(p.pod) {
		n.pvcs.Add(pvc, change)
		c.pvcUsers.Add(pvc, change)
	}
	for _, d := range disksOf(p.pod) {
		n.disks.Add(d, change)
	}
	if change > 0 {
		n.pods[p] = true
	} else {
		delete(n.pods, p)
	}
	c.counters.count(p, change)
}
