package apps

import (
	"context"
	"errors"
	"math/bits"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// The flags of a StatefulSet's ordinals.
const (
	// The status counts these.
	ordinalHasPod = workloads.Recheck << (iota + 1)
	ordinalReady
	ordinalAvailable
	ordinalCurrent
	ordinalUpdated

	// These are for wanted ordinals.
	ordinalUnavailable
	ordinalNeedsSync // see syncReplica
	ordinalOutdated
	ordinalOutdatedUnavailable

	// These are for pods that are out of range.
	ordinalCondemned
	ordinalCondemnedUnavailable
	ordinalCondemnedNeedsSync // its pod is yet to be deleted, or its PVCs have the wrong owners
)

type statefulSetController struct {
	workloads.Controller[*appsv1.StatefulSet]
	pods     workloads.PodControl[*appsv1.StatefulSet]
	ordinals workloads.Slots[*appsv1.StatefulSet, int]
	history  history[*appsv1.StatefulSet]
	pvcs     *loop.Cache[*corev1.PersistentVolumeClaim]
}

// StatefulSets runs the numbered pods of StatefulSets. This file works out the state of each ordinal,
// statefulset_pods.go acts on it, and statefulset_pvcs.go keeps the PersistentVolumeClaims.
func StatefulSets(mgr *loop.Manager) {
	c := &statefulSetController{pvcs: loop.Watch[*corev1.PersistentVolumeClaim](mgr)}
	c.Controller = workloads.NewController(mgr, "statefulset-controller", c.sync)
	c.pods = workloads.NewPodControl(mgr, c.Controller, func(sts *appsv1.StatefulSet) *metav1.LabelSelector {
		return sts.Spec.Selector
	})
	c.pods.Filter = func(sts *appsv1.StatefulSet, pod *corev1.Pod) bool { return ordinalOf(sts, pod) >= 0 }
	c.ordinals = workloads.NewSlots(c.pods, ordinalOf)
	c.history = newHistory(mgr, c.pods, "controller.kubernetes.io/hash",
		func(sts *appsv1.StatefulSet) (*corev1.PodTemplateSpec, **int32) {
			return &sts.Spec.Template, &sts.Status.CollisionCount
		})
	// As on a cluster, a StatefulSet adopts revisions but never releases one.
	c.history.Claimable = func(r *appsv1.ControllerRevision) bool { return metav1.GetControllerOfNoCopy(r) == nil }
	c.pvcs.OnChange(c.onPVCChange)
}

func podName(sts *appsv1.StatefulSet, ordinal int) string {
	return sts.Name + "-" + strconv.Itoa(ordinal)
}

// ordinalOf returns a negative number if the pod's name is not one of the StatefulSet's.
func ordinalOf(sts *appsv1.StatefulSet, pod *corev1.Pod) int {
	if n, err := strconv.Atoi(strings.TrimPrefix(pod.Name, sts.Name+"-")); err == nil && pod.Name == podName(sts, n) {
		return n
	}
	return -1
}

// statefulSetState is a StatefulSet with its pods, as one sync sees them.
type statefulSetState struct {
	*appsv1.StatefulSet
	ordinals *workloads.SlotTable[int]
	// The wanted ordinals run from first to just before end.
	first, end      int
	current, update *appsv1.ControllerRevision
	available       func(*corev1.Pod) bool
}

// pod returns nil if an ordinal has none.
func (s statefulSetState) pod(ordinal int) *corev1.Pod {
	if pods := s.ordinals.Pods(ordinal); len(pods) > 0 {
		return pods[0]
	}
	return nil
}

func (s statefulSetState) inRange(ordinal int) bool { return s.first <= ordinal && ordinal < s.end }

func (s statefulSetState) isOrdered() bool {
	return s.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
}

func (s statefulSetState) isRolling() bool {
	return s.Spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType
}

// partition returns the lowest ordinal that an update reaches.
func (s statefulSetState) partition() int {
	return s.first + int(ptr.Deref(apiutil.Deref(s.Spec.UpdateStrategy.RollingUpdate).Partition, 0))
}

func (c *statefulSetController) sync(ctx context.Context, sts *appsv1.StatefulSet) error {
	ordinals, ok, err := c.ordinals.Claim(ctx, sts)
	if !ok {
		return err
	}
	var knownName string
	if sts.Status.ObservedGeneration == sts.Generation && c.history.hasPods(sts, sts.Status.UpdateRevision) {
		knownName = sts.Status.UpdateRevision
	}
	revisions, err := c.history.syncRevisions(ctx, sts, knownName)
	if revisions == nil {
		return err
	}
	s := statefulSetState{StatefulSet: sts, ordinals: ordinals}
	s.available = c.pods.Availability(sts, sts.Spec.MinReadySeconds)
	s.first = int(apiutil.Deref(sts.Spec.Ordinals).Start)
	s.end = s.first + int(*sts.Spec.Replicas)
	s.update = revisions[len(revisions)-1]
	s.current = s.update
	for _, revision := range revisions[:len(revisions)-1] {
		if revision.Name == sts.Status.CurrentRevision && templateOf(revision) != nil {
			s.current = revision
		}
	}
	c.Queue.Throttle(loop.KeyOf(sts), c.classify(s))

	next := s.withStatus()
	if sts.DeletionTimestamp == nil {
		inUse := func(r *appsv1.ControllerRevision) bool { return r == s.current || c.history.hasPods(sts, r.Name) }
		err = errors.Join(
			c.syncPods(ctx, s, &next.Status),
			c.history.truncate(ctx, revisions, *sts.Spec.RevisionHistoryLimit, inUse))
	}
	return errors.Join(err, c.UpdateStatus(ctx, sts, next))
}

// classify brings the ordinals' flags up to date, and returns how many it visited.
func (c *statefulSetController) classify(s statefulSetState) int {
	// Missing pods are listed only some way ahead of those that exist, as replicas may be in the billions.
	listed := min(int(*s.Spec.Replicas), 1<<bits.Len32(uint32(s.Status.Replicas)+2*workloads.BurstReplicas))
	wanted := func(yield func(int) bool) {
		for i := range listed {
			if !yield(s.first + i) {
				return
			}
		}
	}
	basis := [...]any{s.Generation, s.current.Name, s.update.Name, listed}
	return s.ordinals.Classify(basis, wanted, func(ordinal int) workloads.Flags { return c.flagsOf(s, ordinal) })
}

func (c *statefulSetController) flagsOf(s statefulSetState, ordinal int) workloads.Flags {
	pod := s.pod(ordinal)
	if pod == nil {
		return (ordinalUnavailable | ordinalNeedsSync).If(s.inRange(ordinal))
	}
	ready := pod.Status.Phase == corev1.PodRunning && apiutil.IsPodReady(pod)
	available := ready && s.available(pod)
	staying := pod.DeletionTimestamp == nil
	healthy := available && staying
	flags := ordinalHasPod | ordinalReady.If(ready) | ordinalAvailable.If(available) |
		workloads.Recheck.If(ready && !available) |
		ordinalCurrent.If(staying && podRevision(pod) == s.current.Name) |
		ordinalUpdated.If(staying && podRevision(pod) == s.update.Name)
	if !s.inRange(ordinal) {
		return flags | ordinalCondemned | ordinalCondemnedUnavailable.If(!healthy) |
			ordinalCondemnedNeedsSync.If(staying || c.hasWrongPVCOwners(s, pod))
	}

	needsSync := staying
	if !apiutil.IsPodTerminal(pod) {
		needsSync = pod.Status.Phase == corev1.PodPending && (c.lacksPVCs(s, pod) || c.hasWrongPVCOwners(s, pod)) ||
			(healthy || !s.isOrdered()) && (!s.hasIdentityAndStorage(pod) || c.hasWrongPVCOwners(s, pod))
	}
	outdated := staying && ordinal >= s.partition() && podRevision(pod) != s.update.Name
	return flags | ordinalUnavailable.If(!healthy) | ordinalNeedsSync.If(needsSync) |
		ordinalOutdated.If(outdated) | ordinalOutdatedUnavailable.If(outdated && !healthy)
}

func (s statefulSetState) withStatus() *appsv1.StatefulSet {
	next := *s.StatefulSet
	next.Status = appsv1.StatefulSetStatus{
		ObservedGeneration: s.Generation,
		Conditions:         s.Status.Conditions,
		CollisionCount:     new(ptr.Deref(s.Status.CollisionCount, 0)),
		Replicas:           s.ordinals.Count(ordinalHasPod),
		ReadyReplicas:      s.ordinals.Count(ordinalReady),
		AvailableReplicas:  s.ordinals.Count(ordinalAvailable),
		CurrentRevision:    s.current.Name,
		CurrentReplicas:    s.ordinals.Count(ordinalCurrent),
		UpdateRevision:     s.update.Name,
		UpdatedReplicas:    s.ordinals.Count(ordinalUpdated),
	}
	status, wanted := &next.Status, *s.Spec.Replicas
	if s.isRolling() && status.Replicas == wanted && status.UpdatedReplicas == wanted && status.ReadyReplicas == wanted {
		status.CurrentRevision = status.UpdateRevision
		status.CurrentReplicas = status.UpdatedReplicas
	}
	return &next
}
