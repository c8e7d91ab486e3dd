package batch

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const firstBackoff, longestBackoff = 10 * time.Second, 10 * time.Minute

// backoffRecord is a Job's failures since its last success. It outlasts the pods, which may have been deleted.
type backoffRecord struct {
	failures    int64
	lastFailure time.Time
	// recorded holds the pods that have been entered and still have the tracking finalizer.
	recorded sets.Set[types.UID]
}

// updateBackoff enters the pods that have ended since the last sync. After a restart it begins with those that exist.
func (c *jobController) updateBackoff(s *jobState) {
	record, isNew := c.backoffs.Of(s.Job)
	s.backoff = record
	ended := apiutil.Filter(s.pods, func(pod *corev1.Pod) bool {
		return hasTrackingFinalizer(pod) && (pod.Status.Phase == corev1.PodSucceeded || s.hasFailed(pod))
	})
	fresh := apiutil.Filter(ended, func(pod *corev1.Pod) bool { return !record.recorded.Has(pod.UID) })
	if isNew {
		fresh = append(fresh, apiutil.Filter(c.pods.ControlledBy(s.Job), func(pod *corev1.Pod) bool {
			return apiutil.IsPodTerminal(pod) && !hasTrackingFinalizer(pod) && pod.DeletionTimestamp == nil
		})...)
	}
	record.recorded = sets.New[types.UID]()
	for _, pod := range ended {
		record.recorded.Insert(pod.UID)
	}

	slices.SortFunc(fresh, func(a, b *corev1.Pod) int { return finishedTime(a).Compare(finishedTime(b)) })
	var lastSuccess time.Time
	for _, pod := range fresh {
		if at := finishedTime(pod); pod.Status.Phase == corev1.PodSucceeded {
			lastSuccess = at
			record.failures = 0
		} else if at.After(lastSuccess) {
			record.lastFailure = at
			record.failures++
		}
	}
}

// indexBackoffLeft is the back-off of a Job that has a limit per index. Its pods carry the number of failures.
func (s *jobState) indexBackoffLeft(index int32) time.Duration {
	last, counted, ignored := s.lastFailureAt(index)
	if last == nil || s.Spec.BackoffLimitPerIndex == nil {
		return 0
	}
	return backoffLeft(counted+ignored, finishedTime(last))
}

// backoffLeft returns what is left of a pause that doubles with each failure.
func backoffLeft(failures int64, lastFailure time.Time) time.Duration {
	if failures <= 0 {
		return 0
	}
	const enoughDoublings = 10
	return time.Until(lastFailure.Add(min(firstBackoff<<min(failures-1, enoughDoublings), longestBackoff)))
}

// finishedTime returns when a pod's last container ended. Failing that, it is when the pod stopped being ready,
// was deleted, or was created.
func finishedTime(pod *corev1.Pod) time.Time {
	var ends []time.Time
	for _, container := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		ends = append(ends, apiutil.Deref(container.State.Terminated).FinishedAt.Time)
	}
	if len(pod.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(ends, time.Time.IsZero) {
		return slices.MaxFunc(ends, time.Time.Compare)
	}
	ready := apiutil.Deref(apiutil.PodCondition(&pod.Status, corev1.PodReady))
	switch {
	case ready.Status == corev1.ConditionFalse && !ready.LastTransitionTime.IsZero():
		return ready.LastTransitionTime.Time
	case pod.DeletionTimestamp != nil:
		return pod.DeletionTimestamp.Add(-loop.Seconds(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)))
	default:
		return pod.CreationTimestamp.Time
	}
}
