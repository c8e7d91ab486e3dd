package scheduler

import (
	"cmp"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// ledger keeps running totals of what each node holds, so that judging a node never visits its pods.
// It includes the pods whose bindings are still being written.
type ledger struct {
	namespaces *loop.Cache[*corev1.Namespace]
	hosts      map[string]*host
	// ring holds the hosts whose Nodes exist. Each search begins where the last one ended.
	ring   []*host
	cursor int
	pods   map[types.UID]*footprint
	// claimUsers counts the pods that mount each claim.
	claimUsers map[loop.Key]int

	// terms is nil while it has to be counted afresh. removals says when it may be full of terms that no pod has.
	terms    map[string]*term
	removals int
}

// host is a node's page. Pods can name a node before it exists, and after.
type host struct {
	name                   string
	node                   *corev1.Node
	allocatable, requested map[corev1.ResourceName]int64
	ports                  map[hostPort]int
	// families counts pods by their controller's uid.
	families map[types.UID]int
}

type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

type request struct {
	name   corev1.ResourceName
	amount int64
}

// footprint is what a pod takes up.
type footprint struct {
	pod      *corev1.Pod
	host     *host
	family   types.UID
	requests []request
	ports    []hostPort
}

func newLedger(namespaces *loop.Cache[*corev1.Namespace]) *ledger {
	return &ledger{namespaces: namespaces, hosts: map[string]*host{}, pods: map[types.UID]*footprint{}, claimUsers: map[loop.Key]int{}}
}

// amounts counts CPU in thousandths, and all else in units.
func amounts(list corev1.ResourceList) map[corev1.ResourceName]int64 {
	const most = 1 << 55 // sums stay clear of an overflow
	counted := make(map[corev1.ResourceName]int64, len(list))
	for name, quantity := range list {
		switch {
		case quantity.CmpInt64(most/1000) > 0 && name == corev1.ResourceCPU, quantity.CmpInt64(most) > 0:
			counted[name] = most
		case name == corev1.ResourceCPU:
			counted[name] = quantity.MilliValue()
		default:
			counted[name] = quantity.Value()
		}
	}
	return counted
}

func footprintOf(pod *corev1.Pod) *footprint {
	f := &footprint{pod: pod, requests: []request{{corev1.ResourcePods, 1}}}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		f.family = owner.UID
	}
	for name, amount := range amounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})) {
		if amount > 0 {
			f.requests = append(f.requests, request{name, amount})
		}
	}
	for container := range apiutil.LongRunningContainers(&pod.Spec) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				f.ports = append(f.ports, hostPort{cmp.Or(port.HostIP, anyAddress), port.Protocol, port.HostPort})
			}
		}
	}
	return f
}

func (l *ledger) host(name string) *host {
	if l.hosts[name] == nil {
		l.hosts[name] = &host{name: name, requested: map[corev1.ResourceName]int64{}, ports: map[hostPort]int{}, families: map[types.UID]int{}}
	}
	return l.hosts[name]
}

func (h *host) labels() map[string]string {
	if h.node == nil {
		return nil
	}
	return h.node.Labels
}

func (l *ledger) dropIfUnused(h *host) {
	if h.node == nil && h.requested[corev1.ResourcePods] == 0 {
		delete(l.hosts, h.name)
	}
}

// setNode records a Node, or with nil that it is gone.
func (l *ledger) setNode(name string, node *corev1.Node) {
	h := l.host(name)
	labels := h.labels()
	if node == nil {
		l.ring = apiutil.Without(l.ring, h)
	} else {
		h.allocatable = amounts(node.Status.Allocatable)
		if h.node == nil {
			l.ring = append(l.ring, h)
		}
	}
	h.node = node
	if h.requested[corev1.ResourcePods] > 0 && !maps.Equal(labels, h.labels()) {
		l.forgetTerms()
	}
	l.dropIfUnused(h)
}

// refresh records the latest state of a pod that has a node.
func (l *ledger) refresh(pod *corev1.Pod) {
	f := l.pods[pod.UID]
	if f != nil && f.host.name == pod.Spec.NodeName && f.pod.Generation == pod.Generation && maps.Equal(f.pod.Labels, pod.Labels) {
		f.pod = pod // lets go of the older copy
		return
	}
	l.add(footprintOf(pod), pod.Spec.NodeName)
}

func (l *ledger) add(f *footprint, node string) {
	l.remove(f.pod.UID)
	f.host = l.host(node)
	l.count(f, +1)
	l.pods[f.pod.UID] = f
}

func (l *ledger) remove(uid types.UID) (found bool) {
	f := l.pods[uid]
	if f == nil {
		return false
	}
	l.count(f, -1)
	delete(l.pods, uid)
	l.dropIfUnused(f.host)
	l.removals++
	if l.removals > len(l.pods) {
		l.forgetTerms()
	}
	return true
}

func (l *ledger) count(f *footprint, change int) {
	for _, r := range f.requests {
		f.host.requested[r.name] += int64(change) * r.amount
	}
	for _, port := range f.ports {
		tally(f.host.ports, port, change)
	}
	if f.family != "" {
		tally(f.host.families, f.family, change)
	}
	for _, claim := range apiutil.PodPVCs(f.pod) {
		tally(l.claimUsers, claim, change)
	}
	if l.terms != nil {
		l.countRepulsion(f, change)
		for _, t := range l.terms {
			t.count(f, change)
		}
	}
}

// tally keeps no zeros, so a map's length says whether anything is counted.
func tally[K comparable](counts map[K]int, key K, change int) {
	counts[key] += change
	if counts[key] == 0 {
		delete(counts, key)
	}
}
