// Package scheduler assigns pods to nodes as kube-scheduler's default profile does. A round takes the pending pods,
// highest priority first, decides on each in turn against a cache of what the nodes hold, and then writes all the
// decisions together.
//
// Start reading at [SetUp]. decide.go makes a decision, by filter.go, score.go and preemption.go, and bind.go writes it.
package scheduler

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

type scheduler struct {
	settings       loop.Settings
	pods           *loop.Cache[*corev1.Pod]
	pdbs           *loop.Cache[*policyv1.PodDisruptionBudget]
	resourceClaims *loop.Cache[*resourcev1.ResourceClaim]
	storage        *storage
	events         loop.Recorder
	rounds         *loop.Queue[struct{}]

	mu    sync.Mutex
	cache *cache
	// active holds the pods of the next round.
	active podSet
	// waiting holds the pods that found no node. Some are also in the sets of those that the binding of another
	// pod may help, and a change to storage or a ResourceClaim.
	waiting, waitingForPods, waitingForClaims podSet
}

type podSet map[loop.Key]bool

// SetUp adds the scheduler to a manager.
func SetUp(mgr *loop.Manager) {
	namespaces := loop.Watch[*corev1.Namespace](mgr)
	s := &scheduler{
		settings:         mgr.Settings,
		pods:             loop.Watch[*corev1.Pod](mgr),
		pdbs:             loop.Watch[*policyv1.PodDisruptionBudget](mgr),
		events:           mgr.Recorder(corev1.DefaultSchedulerName),
		cache:            newCache(namespaces),
		active:           podSet{},
		waiting:          podSet{},
		waitingForPods:   podSet{},
		waitingForClaims: podSet{},
	}
	s.storage = &storage{
		pvs:        volumes.NewVolumeIndex(mgr),
		pvcs:       watchForClaims[*corev1.PersistentVolumeClaim](mgr, s),
		classes:    watchForClaims[*storagev1.StorageClass](mgr, s),
		drivers:    watchForClaims[*storagev1.CSIDriver](mgr, s),
		csiNodes:   watchForClaims[*storagev1.CSINode](mgr, s),
		capacities: watchForClaims[*storagev1.CSIStorageCapacity](mgr, s),
	}
	watchForClaims[*corev1.PersistentVolume](mgr, s)
	s.resourceClaims = watchForClaims[*resourcev1.ResourceClaim](mgr, s)
	s.rounds = loop.NewQueue(mgr, "scheduler", s.round)
	s.pods.OnChange(s.podChanged)
	loop.Watch[*corev1.Node](mgr).OnChange(s.nodeChanged)
	namespaces.OnChange(s.namespaceChanged)
}

func watchForClaims[T loop.Object](mgr *loop.Manager, s *scheduler) *loop.Cache[T] {
	cache := loop.Watch[T](mgr)
	cache.OnChange(func(_, _ T) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.activate(&s.waitingForClaims)
	})
	return cache
}

// activate moves a set of waiting pods to the next round.
func (s *scheduler) activate(waiting *podSet) {
	if len(*waiting) > 0 {
		maps.Copy(s.active, *waiting)
		*waiting = podSet{}
		s.rounds.Add(struct{}{})
	}
}

func (s *scheduler) stopWaiting(key loop.Key) {
	delete(s.waiting, key)
	delete(s.waitingForPods, key)
	delete(s.waitingForClaims, key)
}

func (s *scheduler) nodeChanged(old, node *corev1.Node) {
	if old != nil && node != nil && maps.Equal(old.Labels, node.Labels) && codec.Equal(&old.Spec, &node.Spec) &&
		codec.Equal(&old.Status.Allocatable, &node.Status.Allocatable) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.setNode(cmp.Or(node, old).Name, node)
	s.activate(&s.waiting)
}

func (s *scheduler) namespaceChanged(old, namespace *corev1.Namespace) {
	if old == nil || namespace == nil || maps.Equal(old.Labels, namespace.Labels) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cache.counters.reset()
	s.activate(&s.waiting)
}

func (s *scheduler) podChanged(old, pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	freed := false
	switch latest := cmp.Or(pod, old); {
	case pod == nil || apiutil.IsPodTerminal(pod) || pod.Spec.NodeName == "" && !needsNode(pod):
		s.stopWaiting(loop.KeyOf(latest))
		freed = s.cache.remove(latest.UID)
	case pod.Spec.NodeName != "":
		freed = s.cache.update(pod)
		if old == nil || old.Spec.NodeName == "" {
			s.activate(&s.waitingForPods)
		}
	case !needsNode(old) || !maps.Equal(old.Labels, pod.Labels) || !codec.Same(&old.Spec, &pod.Spec) ||
		len(old.Status.ResourceClaimStatuses) != len(pod.Status.ResourceClaimStatuses):
		if old == nil {
			s.cache.nominate(pod, pod.Status.NominatedNodeName)
		}
		s.active[loop.KeyOf(pod)] = true
		s.rounds.Add(struct{}{})
	}
	if freed {
		s.activate(&s.waiting)
	}
}

func needsNode(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.Spec.SchedulerName == corev1.DefaultSchedulerName &&
		len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil && !apiutil.IsPodTerminal(pod)
}

// currentPod returns the latest state of a pod, or nil if it is gone or its name has passed to another.
func (s *scheduler) currentPod(pod metav1.Object) *corev1.Pod {
	if current := s.pods.Get(loop.KeyOf(pod)); current != nil && current.UID == pod.GetUID() {
		return current
	}
	return nil
}

func (s *scheduler) round(ctx context.Context, key struct{}) error {
	s.mu.Lock()
	active := s.active
	s.active = podSet{}
	s.mu.Unlock()
	s.storage.assumedPVs = map[*corev1.PersistentVolume]bool{}
	s.storage.assumedNodes = map[loop.Key]string{}

	var pods []*corev1.Pod
	for key := range active {
		if pod := s.pods.Get(key); needsNode(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(schedulinghelpers.PodPriority(b), schedulinghelpers.PodPriority(a)), loop.OldestFirst(a, b))
	})
	var decisions []*decision
	unschedulable := 0
	preempted := map[types.UID]bool{}
	for _, pod := range pods {
		d := s.schedule(pod)
		if d == nil {
			continue
		}
		decisions = append(decisions, d)
		if d.node == "" {
			unschedulable++
		}
		d.victims = slices.DeleteFunc(d.victims, func(victim *corev1.Pod) bool { return preempted[victim.UID] })
		for _, victim := range d.victims {
			preempted[victim.UID] = true
		}
	}
	s.rounds.Throttle(key, unschedulable)
	return loop.Each(decisions, func(d *decision) error {
		err := s.write(ctx, d)
		if err != nil {
			s.forget(d.pod)
		}
		return err
	})
}

// schedule decides on a pod and records that in the cache. It returns nil if the pod no longer needs a node.
func (s *scheduler) schedule(pod *corev1.Pod) *decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pod = s.currentPod(pod); !needsNode(pod) {
		return nil // its handler may have run already, and would not take it out of the cache again
	}
	key := loop.KeyOf(pod)
	s.stopWaiting(key)
	held := cmp.Or(s.cache.pods[pod.UID], s.cache.nominated[pod.UID])
	s.cache.remove(pod.UID)

	var previous string
	if held != nil {
		previous = held.node.name
	}
	d := s.decide(pod, previous)
	if previous != "" && previous != cmp.Or(d.node, d.nominatedNode) {
		s.activate(&s.waiting)
	}
	if d.node == "" {
		s.cache.nominate(pod, d.nominatedNode)
	} else {
		s.cache.add(d.info, d.node)
	}
	if d.node == "" || d.awaitsVolumes {
		s.waiting[key] = true
		if len(podAffinityTermsOf(pod).affinity) > 0 || len(pod.Spec.TopologySpreadConstraints) > 0 {
			s.waitingForPods[key] = true
		}
		if len(apiutil.PodPVCs(pod)) > 0 || len(pod.Spec.ResourceClaims) > 0 {
			s.waitingForClaims[key] = true
		}
	}
	return d
}

// forget takes back a decision that could not be written. It leaves the next round to the queue's back-off,
// as the write may fail again.
func (s *scheduler) forget(pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !needsNode(s.currentPod(pod)) {
		return // its handler corrects the cache
	}
	s.active[loop.KeyOf(pod)] = true
	if s.cache.pods[pod.UID] != nil && s.cache.remove(pod.UID) {
		maps.Copy(s.active, s.waiting)
	}
}
