// Package scheduler assigns pods to nodes. A round takes the pods that wait, most important first, decides on
// each in turn against the ledger of what nodes hold, and then writes all the decisions together.
//
// Start reading at [SetUp]. ledger.go keeps the books, and demand.go, affinity.go and volumes.go judge a node.
package scheduler

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	schedulinghelpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const fieldManager = "kube-scheduler"

type scheduler struct {
	registry *registry.Registry
	pods     *loop.Cache[*corev1.Pod]
	claims   *loop.Cache[*corev1.PersistentVolumeClaim]
	classes  *loop.Cache[*storagev1.StorageClass]
	volumes  volumes.VolumeIndex
	events   loop.Recorder
	rounds   *loop.Queue[struct{}]

	mu     sync.Mutex
	ledger *ledger
	// due holds the pods of the next round, and stuck those that wait for something to change.
	due, stuck map[loop.Key]bool
}

// SetUp adds the scheduler to a manager.
func SetUp(mgr *loop.Manager) {
	namespaces := loop.Watch[*corev1.Namespace](mgr)
	s := &scheduler{
		registry: mgr.Registry, pods: loop.Watch[*corev1.Pod](mgr), claims: loop.Watch[*corev1.PersistentVolumeClaim](mgr),
		classes: loop.Watch[*storagev1.StorageClass](mgr), volumes: volumes.NewVolumeIndex(mgr), events: mgr.Recorder(corev1.DefaultSchedulerName),
		ledger: newLedger(namespaces), due: map[loop.Key]bool{}, stuck: map[loop.Key]bool{},
	}
	s.rounds = loop.NewQueue(mgr, "scheduler", s.round)
	s.pods.OnChange(s.podChanged)
	loop.Watch[*corev1.Node](mgr).OnChange(func(old, node *corev1.Node) {
		if old == nil || node == nil || !maps.Equal(old.Labels, node.Labels) || !equality.Semantic.DeepEqual(&old.Spec, &node.Spec) ||
			!equality.Semantic.DeepEqual(old.Status.Allocatable, node.Status.Allocatable) {
			s.reconsider(func() { s.ledger.setNode(cmp.Or(node, old).Name, node) })
		}
	})
	namespaces.OnChange(func(old, namespace *corev1.Namespace) {
		if old != nil && namespace != nil && !maps.Equal(old.Labels, namespace.Labels) {
			s.reconsider(s.ledger.forgetTerms)
		}
	})
	reconsiderOn(s, s.claims)
	reconsiderOn(s, s.classes)
	reconsiderOn(s, s.volumes.Cache)
}

func reconsiderOn[T loop.Object](s *scheduler, cache *loop.Cache[T]) {
	cache.OnChange(func(_, _ T) { s.reconsider(func() {}) })
}

// reconsider makes a change after which the stuck pods may fit.
func (s *scheduler) reconsider(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.wake()
}

func (s *scheduler) wake() {
	if len(s.stuck) > 0 {
		maps.Copy(s.due, s.stuck)
		s.stuck = map[loop.Key]bool{}
		s.rounds.Add(struct{}{})
	}
}

func needsNode(pod *corev1.Pod) bool {
	return pod != nil && pod.Spec.NodeName == "" && pod.Spec.SchedulerName == corev1.DefaultSchedulerName &&
		len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil && !apiutil.IsPodTerminal(pod)
}

func (s *scheduler) podChanged(old, pod *corev1.Pod) {
	revised := old == nil || pod == nil || old.Generation != pod.Generation || !maps.Equal(old.Labels, pod.Labels)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case pod == nil || apiutil.IsPodTerminal(pod):
		delete(s.stuck, loop.KeyOf(cmp.Or(pod, old)))
		if s.ledger.remove(cmp.Or(pod, old).UID) {
			s.wake()
		}
	case pod.Spec.NodeName != "":
		// Being bound may also satisfy another pod's affinity.
		s.ledger.refresh(pod)
		if revised || old.Spec.NodeName == "" {
			s.wake()
		}
	case needsNode(pod) && (revised || !needsNode(old)):
		s.due[loop.KeyOf(pod)] = true
		s.rounds.Add(struct{}{})
	}
}

// decision is a node for a pod, or else why there is none.
type decision struct {
	pod           *corev1.Pod
	node, refusal string
	// unbound are the pod's claims that wait to be told the node. The pod is bound once they are.
	unbound []*corev1.PersistentVolumeClaim
}

func (s *scheduler) round(ctx context.Context, key struct{}) error {
	s.mu.Lock()
	due := s.due
	s.due = map[loop.Key]bool{}
	s.mu.Unlock()

	var pods []*corev1.Pod
	for key := range due {
		if pod := s.pods.Get(key); needsNode(pod) {
			pods = append(pods, pod)
		}
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(cmp.Compare(schedulinghelpers.PodPriority(b), schedulinghelpers.PodPriority(a)), loop.OldestFirst(a, b))
	})
	decisions, refused := make([]decision, len(pods)), 0
	for i, pod := range pods {
		decisions[i] = s.decide(pod)
		if decisions[i].node == "" {
			refused++
		}
	}
	s.rounds.Throttle(key, refused)
	return loop.Each(decisions, func(d decision) error {
		err := s.carryOut(ctx, d)
		if err != nil {
			s.undo(d.pod)
		}
		return err
	})
}

func (s *scheduler) decide(pod *corev1.Pod) decision {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := decision{pod: pod}
	if current := s.pods.Get(loop.KeyOf(pod)); current == nil || current.UID != pod.UID || !needsNode(current) {
		return d // its handler may have run already, and would not take it out of the ledger again
	}
	storage, refusal := s.storageOf(pod)
	if refusal != "" {
		d.refusal = s.ledger.explain(refusal)
	} else {
		demand := s.ledger.demandOf(pod, storage)
		d.node, d.refusal = s.ledger.choose(demand)
		d.unbound = storage.unbound
		if d.node != "" && len(d.unbound) == 0 {
			s.ledger.add(demand.footprint, d.node)
			delete(s.stuck, loop.KeyOf(pod))
			return d
		}
	}
	s.stuck[loop.KeyOf(pod)] = true
	return d
}

// undo takes back a decision that could not be written. It leaves the next round to the queue's back-off,
// as the write may fail again.
func (s *scheduler) undo(pod *corev1.Pod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if current := s.pods.Get(loop.KeyOf(pod)); current == nil || current.UID != pod.UID || current.Spec.NodeName == "" {
		s.due[loop.KeyOf(pod)] = true
		if s.ledger.remove(pod.UID) {
			maps.Copy(s.due, s.stuck)
		}
	}
}

func (s *scheduler) carryOut(ctx context.Context, d decision) error {
	switch {
	case d.refusal != "":
		return s.reportRefusal(ctx, d.pod, d.refusal)
	case d.node == "":
		return nil
	case len(d.unbound) > 0:
		var failures error
		for _, claim := range d.unbound {
			if claim.Annotations[volumes.SelectedNode] == "" {
				claim = claim.DeepCopy()
				metav1.SetMetaDataAnnotation(&claim.ObjectMeta, volumes.SelectedNode, d.node)
				failures = errors.Join(failures, s.claims.As(fieldManager).Update(ctx, claim))
			}
		}
		return failures
	}
	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: d.pod.Name, UID: d.pod.UID}, Target: corev1.ObjectReference{Kind: "Node", Name: d.node},
	}
	request := s.pods.As(fieldManager).Request(loop.KeyOf(d.pod), "binding")
	if _, err := s.registry.Create(ctx, request, registry.Body{Object: binding}, metav1.CreateOptions{}); err != nil {
		return err
	}
	s.events.Normal(d.pod, "Scheduled", "Successfully assigned %s to %s", loop.KeyOf(d.pod), d.node)
	s.reportUnevaluated(d.pod, unevaluated(&d.pod.Spec)...)
	return nil
}

func (s *scheduler) reportRefusal(ctx context.Context, pod *corev1.Pod, refusal string) error {
	if shown := apiutil.PodCondition(&pod.Status, corev1.PodScheduled); shown != nil && shown.Message == refusal {
		return nil
	}
	pod = pod.DeepCopy()
	apiutil.SetPodCondition(&pod.Status, corev1.PodCondition{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: refusal,
		ObservedGeneration: pod.Generation,
	})
	if err := s.pods.As(fieldManager).UpdateStatus(ctx, pod); err != nil {
		return err
	}
	s.events.Warning(pod, "FailedScheduling", "%s", refusal)
	if schedulinghelpers.PodPriority(pod) > 0 && !ptr.Equal(pod.Spec.PreemptionPolicy, new(corev1.PreemptNever)) {
		s.reportUnevaluated(pod, "preemption by spec.priority")
	}
	return nil
}

func (s *scheduler) reportUnevaluated(pod *corev1.Pod, constraints ...string) {
	if len(constraints) > 0 {
		s.events.Warning(pod, "ConstraintNotEvaluated", "This scheduler does not evaluate %s", strings.Join(constraints, ", "))
	}
}

// unevaluated names what a real scheduler would weigh and this one does not.
func unevaluated(spec *corev1.PodSpec) (paths []string) {
	const preferred = ".preferredDuringSchedulingIgnoredDuringExecution"
	attract, repel := podAffinities(spec)
	for path, entries := range map[string]int{
		"spec.topologySpreadConstraints":            len(spec.TopologySpreadConstraints),
		"spec.resourceClaims":                       len(spec.ResourceClaims),
		"spec.affinity.podAffinity" + preferred:     len(attract.PreferredDuringSchedulingIgnoredDuringExecution),
		"spec.affinity.podAntiAffinity" + preferred: len(repel.PreferredDuringSchedulingIgnoredDuringExecution),
	} {
		if entries > 0 {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
