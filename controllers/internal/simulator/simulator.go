// Package simulator stands in for kubelets. It registers nodes, moves the pods on them through the states that
// containers would have, and pushes their stats. All it knows of a pod is in the pod's status, so a restart
// loses nothing.
//
// Start reading at [SetUp]. fleet.go says which nodes there are, node.go and pod.go have the syncs, podstatus.go and
// container.go work out a pod's next status, and script.go reads the annotations that direct them. admission.go rejects
// the pods that do not fit, and eviction.go acts on pressure.
package simulator

import (
	"cmp"
	"maps"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const fieldManager = "kubelet"

type simulator struct {
	settings   loop.Settings
	registry   *registry.Registry
	fleet      *Fleet
	namespaces *loop.Cache[*corev1.Namespace]
	nodes      *loop.Cache[*corev1.Node]
	simulated  *loop.Index[*corev1.Node] // all under ""
	leases     *loop.Cache[*coordinationv1.Lease]
	pods       *loop.Cache[*corev1.Pod]
	podsOn     *loop.Index[*corev1.Pod]
	events     loop.Recorder
	sources    *sources
	addresses  *addresses

	fleetQueue *loop.Queue[struct{}]
	nodeQueue  *loop.Queue[string]
	podQueue   *loop.Queue[loop.Key]

	mu       sync.Mutex
	kubelets map[string]*kubelet
}

// SetUp adds the simulated nodes to a manager.
func SetUp(mgr *loop.Manager) {
	s := &simulator{
		settings:   mgr.Settings,
		registry:   mgr.Registry,
		fleet:      FleetOf(mgr),
		namespaces: loop.Watch[*corev1.Namespace](mgr),
		nodes:      loop.Watch[*corev1.Node](mgr),
		leases:     loop.Watch[*coordinationv1.Lease](mgr),
		pods:       loop.Watch[*corev1.Pod](mgr),
		podsOn:     loop.PodsByNode(mgr),
		events:     mgr.Recorder("kubelet"),
		addresses:  newAddresses(),
		kubelets:   map[string]*kubelet{},
	}
	s.fleet.enabled = true
	s.simulated = s.nodes.Index("simulated", func(node *corev1.Node) []string {
		if apiutil.IsSimulated(node) {
			return []string{""}
		}
		return nil
	})
	s.fleetQueue = loop.NewQueue(mgr, "simulated-fleet", s.syncFleet)
	s.nodeQueue = loop.NewQueue(mgr, "simulated-node", s.syncNode)
	s.podQueue = loop.NewQueue(mgr, "simulated-pod", s.syncPod)
	s.sources = newSources(mgr, s.pods, s.podQueue)
	s.fleetQueue.Add(struct{}{})
	s.nodes.OnChange(s.nodeChanged)
	s.pods.OnChange(s.podChanged)
}

func (s *simulator) kubeletOf(node string) *kubelet {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.kubelets[node] == nil {
		s.kubelets[node] = newKubelet()
	}
	return s.kubelets[node]
}

func (s *simulator) podChanged(old, current *corev1.Pod) {
	pod := cmp.Or(current, old)
	if current == nil || apiutil.IsPodTerminal(pod) {
		s.addresses.release(pod.UID)
	} else if !pod.Spec.HostNetwork {
		s.addresses.hold(pod.UID, pod.Status.PodIP)
	}
	if pod.Spec.NodeName == "" {
		return
	}
	s.kubeletOf(pod.Spec.NodeName).observe(pod, current == nil)
	node := s.nodes.Get(loop.Key{Name: pod.Spec.NodeName})
	switch {
	case node == nil:
		s.dropKubeletIfUnused(pod.Spec.NodeName)
	case s.fleet.simulates(node):
		s.podQueue.Add(loop.KeyOf(pod))
		s.nodeQueue.AddAfter(node.Name, s.pushDelay())
	}
}

func (s *simulator) dropKubeletIfUnused(node string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.podsOn.Count(node) == 0 {
		delete(s.kubelets, node)
	}
}

func (s *simulator) nodeChanged(old, node *corev1.Node) {
	if node == nil {
		s.addresses.release(old.UID)
		s.dropKubeletIfUnused(old.Name)
		s.nodeQueue.Add(old.Name)
		return
	}
	s.addresses.hold(node.UID, internalIP(node))
	switch {
	case !apiutil.IsSimulated(node) && numberOf(node.Name) == 0:
	case old == nil || !maps.Equal(old.Labels, node.Labels) || !maps.Equal(old.Annotations, node.Annotations) ||
		!s.isRegistered(old) || !s.isRegistered(node):
		if numberOf(node.Name) > 0 && !s.fleet.includes(node.Name) {
			s.fleetQueue.Add(struct{}{})
		}
		s.enqueueWithPods(node.Name)
	case len(pressuresOf(node)) > len(pressuresOf(old)):
		s.nodeQueue.Add(node.Name)
	}
}

func (s *simulator) enqueueWithPods(node string) {
	s.nodeQueue.Add(node)
	for _, pod := range s.podsOn.List(node) {
		s.podQueue.Add(loop.KeyOf(pod))
	}
}

// pushInterval is the time between heartbeats. It grows with the fleet, so that all pushes together stay cheap.
func (s *simulator) pushInterval() time.Duration {
	return max(time.Duration(s.simulated.Count(""))*60*time.Millisecond, 20*time.Second)
}

// pushDelay is the time from a change of a pod to its node's next push.
func (s *simulator) pushDelay() time.Duration {
	return time.Duration(s.simulated.Count("")) * 100 * time.Millisecond
}
