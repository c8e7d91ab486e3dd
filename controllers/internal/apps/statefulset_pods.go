package apps

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// syncPods fills the wanted ordinals upwards, then removes the others downwards, then replaces outdated pods
// downwards. An ordered StatefulSet goes no further than the first pod that is not available.
func (c *statefulSetController) syncPods(ctx context.Context, s statefulSetState, status *appsv1.StatefulSetStatus) error {
	unavailable := s.ordinals.Lowest(ordinalUnavailable, 1)
	blocked := s.isOrdered() && len(unavailable) > 0
	var replicas []int
	for ordinal := range s.ordinals.Ascending(ordinalNeedsSync) {
		if blocked && ordinal > unavailable[0] || len(replicas) == workloads.BurstReplicas {
			break
		}
		replicas = append(replicas, ordinal)
	}
	syncReplica := func(ordinal int) error { return c.syncReplica(ctx, s, ordinal) }
	if s.isOrdered() {
		for _, ordinal := range replicas {
			if err := syncReplica(ordinal); err != nil {
				return err
			}
		}
	} else if err := workloads.SlowStartBatch(replicas, syncReplica); err != nil {
		return err
	}
	if blocked || len(replicas) == workloads.BurstReplicas {
		return nil
	}

	err := c.removeCondemned(ctx, s)
	if err != nil || !s.isRolling() || s.isOrdered() && s.ordinals.Count(ordinalCondemned) > 0 {
		return err
	}
	outdated := c.nextToUpdate(s)
	for _, ordinal := range outdated {
		// At once, since revisionFor may go by this number as soon as the pod is gone.
		status.CurrentReplicas -= workloads.OneIf(s.ordinals.Has(ordinal, ordinalCurrent))
	}
	return workloads.SlowStartBatch(outdated, func(ordinal int) error { return c.deletePod(ctx, s, s.pod(ordinal)) })
}

// syncReplica gives a wanted ordinal a pod, deletes one that has ended, or repairs the one that it has.
func (c *statefulSetController) syncReplica(ctx context.Context, s statefulSetState, ordinal int) error {
	pod := s.pod(ordinal)
	switch {
	case pod == nil:
		return c.createPod(ctx, s, ordinal)
	case apiutil.IsPodTerminal(pod):
		return c.deletePod(ctx, s, pod)
	case pod.Status.Phase == corev1.PodPending && (c.lacksPVCs(s, pod) || c.hasWrongPVCOwners(s, pod)):
		if err := c.createPVCs(ctx, s, pod); err != nil {
			return err
		}
		return c.updatePVCOwners(ctx, s, pod)
	case s.isOrdered() && s.ordinals.Has(ordinal, ordinalUnavailable):
		return nil
	}
	return c.recordEvent(s, "Update", "Pod "+pod.Name, "successful", c.repairPod(ctx, s, pod))
}

func (c *statefulSetController) removeCondemned(ctx context.Context, s statefulSetState) error {
	remove := func(ordinal int) error {
		// First, so that a PVC which is to go with its pod says so before the pod goes.
		pod := s.pod(ordinal)
		if err := c.updatePVCOwners(ctx, s, pod); err != nil || pod.DeletionTimestamp != nil {
			return err
		}
		return c.deletePod(ctx, s, pod)
	}
	if !s.isOrdered() {
		return workloads.SlowStartBatch(s.ordinals.Highest(ordinalCondemnedNeedsSync, workloads.BurstReplicas), remove)
	}
	for _, highest := range s.ordinals.Highest(ordinalCondemned, 1) {
		// An unavailable pod waits until it is the only one that is.
		if !s.ordinals.Has(highest, ordinalCondemnedUnavailable) || s.ordinals.Count(ordinalCondemnedUnavailable) == 1 {
			return remove(highest)
		}
	}
	return nil
}

// nextToUpdate returns the outdated pods that may be replaced now.
func (c *statefulSetController) nextToUpdate(s statefulSetState) []int {
	if !c.Profile.Enabled("MaxUnavailableStatefulSet") {
		outdated, unavailable := s.ordinals.Highest(ordinalOutdated, 1), s.ordinals.Highest(ordinalUnavailable, 1)
		if slices.Compare(outdated, unavailable) < 0 {
			return nil
		}
		return outdated
	}
	limit := apiutil.Deref(s.Spec.UpdateStrategy.RollingUpdate).MaxUnavailable
	allowed := max(1, workloads.ScaledValue(limit, *s.Spec.Replicas, false)) - s.ordinals.Count(ordinalUnavailable)
	// Outdated pods that are unavailable anyway go first, and do not count against the limit.
	if broken := s.ordinals.Count(ordinalOutdatedUnavailable); broken > 0 {
		return s.ordinals.Highest(ordinalOutdatedUnavailable, min(allowed+broken, workloads.BurstReplicas))
	}
	return s.ordinals.Highest(ordinalOutdated, min(allowed, workloads.BurstReplicas))
}

// revisionFor returns the revision of a new pod. Without rollingUpdate, the number of pods that an update has not
// reached stands in for the partition.
func (s statefulSetState) revisionFor(ordinal int) *appsv1.ControllerRevision {
	partition := s.partition()
	if s.isRolling() && s.Spec.UpdateStrategy.RollingUpdate == nil {
		partition += int(s.Status.CurrentReplicas)
	}
	if ordinal < partition {
		return s.current
	}
	return s.update
}

func (c *statefulSetController) createPod(ctx context.Context, s statefulSetState, ordinal int) error {
	revision := s.revisionFor(ordinal)
	pod := workloads.NewPod(s.StatefulSet, templateOf(revision))
	pod.Name = podName(s.StatefulSet, ordinal)
	pod.Spec.Hostname = pod.Name
	pod.Spec.Subdomain = s.Spec.ServiceName
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.ControllerRevisionHashLabelKey, revision.Name)
	s.setIdentity(pod)
	s.setStorage(pod)
	if c.hasStalePVC(s, pod) {
		return nil // its deletion brings the next sync
	}
	err := c.createPVCs(ctx, s, pod)
	if err == nil {
		_, err = c.pods.Create(ctx, pod)
	}
	if apierrors.IsAlreadyExists(err) {
		return err
	}
	c.warnOfConflictingControllers(s, pod)
	return c.recordEvent(s, "Create", "Pod "+pod.Name, "successful", err)
}

// repairPod fails for a pod that lacks a volume, as a pod's volumes cannot change. That holds up the StatefulSet
// until someone deletes the pod, on a cluster too.
func (c *statefulSetController) repairPod(ctx context.Context, s statefulSetState, pod *corev1.Pod) error {
	next := pod.DeepCopy()
	s.setIdentity(next)
	if !s.hasStorage(pod) {
		s.setStorage(next)
		if err := c.createPVCs(ctx, s, pod); err != nil {
			return err
		}
	}
	if err := c.updatePVCOwners(ctx, s, pod); err != nil || s.hasIdentityAndStorage(pod) {
		return err
	}
	return c.pods.Update(ctx, next)
}

func (c *statefulSetController) deletePod(ctx context.Context, s statefulSetState, pod *corev1.Pod) error {
	return c.recordEvent(s, "Delete", "Pod "+pod.Name, "successful", c.pods.Delete(ctx, pod))
}

func (s statefulSetState) setIdentity(pod *corev1.Pod) {
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.StatefulSetPodNameLabel, pod.Name)
	metav1.SetMetaDataLabel(&pod.ObjectMeta, appsv1.PodIndexLabel, strconv.Itoa(ordinalOf(s.StatefulSet, pod)))
}

func (s statefulSetState) hasIdentityAndStorage(pod *corev1.Pod) bool {
	return pod.Labels[appsv1.StatefulSetPodNameLabel] == pod.Name && s.hasStorage(pod)
}

// recordEvent records the outcome of a write, and returns its error.
func (c *statefulSetController) recordEvent(s statefulSetState, verb, what, success string, err error) error {
	action := fmt.Sprintf("%s %s in StatefulSet %s", strings.ToLower(verb), what, s.Name)
	if err == nil {
		c.Events.Normal(s.StatefulSet, "Successful"+verb, "%s %s", action, success)
	} else if !apierrors.IsConflict(err) {
		c.Events.Warning(s.StatefulSet, "Failed"+verb, "%s failed error: %v", action, err)
	}
	return err
}
