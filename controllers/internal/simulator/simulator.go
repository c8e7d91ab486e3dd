// Package simulator stands in for kubelets. It registers nodes, moves the pods on them through the states that
// containers would have, and pushes their stats. All it knows of a pod is in the pod's status, so a restart
// loses nothing.
//
// Start reading at [SetUp]. node.go and pod.go have the steps, life.go and container.go work out a pod's next
// status, and script.go reads the annotations that direct them.
package simulator

import (
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	kubelet        = "kubelet"
	namePrefix     = "sim-node-"
	simulatedLabel = prefix + "simulated"

	// MostNodes is how many ranges for pods fit in 10.128.0.0/9.
	MostNodes   = 1 << (32 - 9 - podHostBits)
	podHostBits = 10
)

type simulator struct {
	*Fleet
	registry  *registry.Registry
	nodes     *loop.Cache[*corev1.Node]
	leases    *loop.Cache[*coordinationv1.Lease]
	pods      *loop.Cache[*corev1.Pod]
	podsOn    *loop.Index[*corev1.Pod]
	events    loop.Recorder
	sources   *sources
	addresses *addresses
	// meters are by node number less one. Each belongs to its node's steps.
	meters []meter

	nodeQueue *loop.Queue[string]
	podQueue  *loop.Queue[loop.Key]
}

// Fleet knows which nodes are being simulated.
type Fleet struct{ count int }

// FleetOf returns the manager's fleet, which is empty unless [SetUp] is called too. It is for set-up.
func FleetOf(mgr *loop.Manager) *Fleet {
	return loop.Shared(mgr, func(*loop.Manager) *Fleet { return &Fleet{} })
}

// Runs reports whether a node, which may be nil, is simulated and has not been told to stop.
func (f *Fleet) Runs(node *corev1.Node) bool {
	if node == nil || !f.simulates(node.Name) || !isSimulated(node) {
		return false
	}
	script, _ := nodeScriptOf(node) // the node's own step reports the faults
	return !script.stopped
}

// SetUp has the manager's number of nodes simulated, and removes those that an earlier run had beyond it.
func SetUp(mgr *loop.Manager) {
	s := &simulator{
		Fleet: FleetOf(mgr), registry: mgr.Registry, nodes: loop.Watch[*corev1.Node](mgr), leases: loop.Watch[*coordinationv1.Lease](mgr),
		pods: loop.Watch[*corev1.Pod](mgr), podsOn: loop.PodsByNode(mgr), events: mgr.Recorder(kubelet),
		addresses: newAddresses(), meters: make([]meter, mgr.Nodes),
	}
	s.count = mgr.Nodes
	s.nodeQueue, s.podQueue = loop.NewQueue(mgr, "simulated-node", s.stepNode), loop.NewQueue(mgr, "simulated-pod", s.stepPod)
	s.sources = newSources(mgr, s.pods, s.podQueue)
	for number := 1; number <= s.count; number++ {
		s.nodeQueue.Add(namePrefix + strconv.Itoa(number))
	}
	s.nodes.OnChange(s.nodeChanged)
	s.pods.OnChange(func(old, pod *corev1.Pod) {
		s.addresses.observe(old, pod)
		if pod == nil {
			pod = old
		}
		if s.simulates(pod.Spec.NodeName) {
			s.podQueue.Add(loop.KeyOf(pod))
			s.nodeQueue.AddAfter(pod.Spec.NodeName, s.pushDelay())
		}
	})
}

func (s *simulator) nodeChanged(old, node *corev1.Node) {
	switch {
	case node == nil:
		s.nodeQueue.Add(old.Name)
	case numberOf(node.Name) > 0 && (old == nil || isSimulated(old) != isSimulated(node) || !sameScript(old, node)):
		s.nodeQueue.Add(node.Name)
		for _, pod := range s.podsOn.List(node.Name) {
			s.podQueue.Add(loop.KeyOf(pod))
		}
	}
}

// numberOf returns the number in a simulated node's name, or zero.
func numberOf(name string) int {
	digits, ours := strings.CutPrefix(name, namePrefix)
	if number, err := strconv.Atoi(digits); ours && err == nil && number > 0 && digits[0] != '0' {
		return number
	}
	return 0
}

func (f *Fleet) simulates(name string) bool {
	number := numberOf(name)
	return number > 0 && number <= f.count
}

func isSimulated(node *corev1.Node) bool { return node.Labels[simulatedLabel] == "true" }

// The pauses grow with the number of nodes, so that all of them together stay cheap.
func (s *simulator) pushInterval() time.Duration {
	return s.perNode(60*time.Millisecond, 20*time.Second)
}
func (s *simulator) pushDelay() time.Duration { return s.perNode(100*time.Millisecond, 0) }

func (s *simulator) perNode(each, least time.Duration) time.Duration {
	return max(least, time.Duration(s.count)*each)
}

func nodeAddress(number int) string {
	return fmt.Sprintf("172.18.%d.%d", (number+1)>>8, (number+1)&0xFF)
}

// podAddress returns an address in a node's range for pods. The one at offset zero names the range.
func podAddress(number, offset int) netip.Addr {
	n := (number-1)<<podHostBits + offset
	return netip.AddrFrom4([4]byte{10, byte(128 + n>>16), byte(n >> 8), byte(n)})
}
