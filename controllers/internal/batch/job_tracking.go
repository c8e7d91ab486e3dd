package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// A pod's end is counted exactly once, wherever the server stops and whoever deletes the pod. A finalizer holds
// the pod until the Job's status names it; then the finalizer goes; then the name turns into a number.

func hasTrackingFinalizer(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// waitsForTerminating reports whether a deleted pod is counted and replaced only once it has ended.
func (s *jobState) waitsForTerminating() bool {
	return ptr.Equal(s.Spec.PodReplacementPolicy, new(batchv1.Failed)) || s.Spec.PodFailurePolicy != nil
}

// hasFailed includes a terminating pod, unless it goes with its Job.
func (s *jobState) hasFailed(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodFailed || workloads.IsPodTerminating(pod) && s.DeletionTimestamp == nil &&
		(!s.waitsForTerminating() || apiutil.HasJobCondition(s.Job, batchv1.JobFailureTarget))
}

// trackTerminatedPods enters the pods that have ended in the status. It returns those whose finalizers must go before
// that status is written.
func (s *jobState) trackTerminatedPods() (removeFinalizers []*corev1.Pod) {
	status := &s.Status
	named := apiutil.Deref(status.UncountedTerminatedPods)
	status.Succeeded += int32(len(named.Succeeded))
	status.Failed += int32(len(named.Failed))
	counted := sets.New[types.UID](named.Succeeded...).Insert(named.Failed...)
	uncounted := &batchv1.UncountedTerminatedPods{}
	status.UncountedTerminatedPods = uncounted
	completedBefore := slices.Clone(s.completedIndexes)

	for _, pod := range apiutil.Filter(s.pods, hasTrackingFinalizer) {
		index, succeeded := s.indexOf(pod), pod.Status.Phase == corev1.PodSucceeded
		switch {
		case counted.Has(pod.UID):
			removeFinalizers = append(removeFinalizers, pod)
		case succeeded && !s.isIndexed():
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
		case succeeded && (index < 0 || completedBefore.Has(index) || s.failedIndexes.Has(index)):
			removeFinalizers = append(removeFinalizers, pod)
		case succeeded:
			s.completedIndexes.Add(index)
		case !s.hasFailed(pod):
			if s.DeletionTimestamp != nil || apiutil.HasJobCondition(s.Job, batchv1.JobSuccessCriteriaMet) {
				removeFinalizers = append(removeFinalizers, pod) // how it ends no longer matters
			}
		case !s.trackIndexFailure(pod, index): // it stays tracked
		case s.isIgnored(pod) || s.isIndexed() && index < 0:
			removeFinalizers = append(removeFinalizers, pod)
		default:
			uncounted.Failed = append(uncounted.Failed, pod.UID)
		}
	}
	if s.isIndexed() {
		status.Succeeded, status.CompletedIndexes = s.completedIndexes.Len(), s.completedIndexes.String()
	}
	if s.Spec.BackoffLimitPerIndex != nil {
		status.FailedIndexes = new(s.failedIndexes.String())
	}
	return removeFinalizers
}

// trackIndexFailure applies a failed pod to its index, and reports whether the pod can be let go. With a limit per
// index it cannot until a successor carries the number of failures on.
func (s *jobState) trackIndexFailure(pod *corev1.Pod, index int32) bool {
	if s.Spec.BackoffLimitPerIndex == nil || index < 0 || s.completedIndexes.Has(index) {
		return true
	}
	counted, ignored := s.failuresThrough(pod)
	action, _ := s.failureRule(pod)
	if action == batchv1.PodFailurePolicyActionFailIndex || counted > int64(*s.Spec.BackoffLimitPerIndex) {
		s.failedIndexes.Add(index)
	}
	isSuccessor := func(other *corev1.Pod) bool {
		otherCounted, otherIgnored := failuresBefore(other)
		return otherCounted+otherIgnored >= counted+ignored
	}
	return s.failedIndexes.Has(index) || s.finishedCondition() != nil || s.DeletionTimestamp != nil ||
		slices.ContainsFunc(s.atIndex[index], isSuccessor)
}

// failuresBefore returns the failures of a pod's index when the pod was created.
func failuresBefore(pod *corev1.Pod) (counted, ignored int64) {
	return workloads.IntAnnotation(pod, batchv1.JobIndexFailureCountAnnotation),
		workloads.IntAnnotation(pod, batchv1.JobIndexIgnoredFailureCountAnnotation)
}

// failuresThrough returns the failures of a pod's index, up to and including its own.
func (s *jobState) failuresThrough(pod *corev1.Pod) (counted, ignored int64) {
	counted, ignored = failuresBefore(pod)
	if s.isIgnored(pod) {
		return counted, ignored + 1
	}
	return counted + 1, ignored
}

// lastFailureAt returns an index's latest failed pod, or nil, and the index's failures so far.
func (s *jobState) lastFailureAt(index int32) (last *corev1.Pod, counted, ignored int64) {
	for _, pod := range s.atIndex[index] {
		if c, i := s.failuresThrough(pod); hasTrackingFinalizer(pod) && s.hasFailed(pod) && c+i > counted+ignored {
			last, counted, ignored = pod, c, i
		}
	}
	return last, counted, ignored
}

func (s *jobState) succeeded() int32 {
	return s.Status.Succeeded + int32(len(s.Status.UncountedTerminatedPods.Succeeded))
}

func (s *jobState) isIgnored(pod *corev1.Pod) bool {
	action, _ := s.failureRule(pod)
	return action == batchv1.PodFailurePolicyActionIgnore
}

// failureRule returns the action of the first rule of the pod failure policy that a pod meets, and how it meets it.
func (s *jobState) failureRule(pod *corev1.Pod) (action batchv1.PodFailurePolicyAction, message string) {
	for i, rule := range apiutil.Deref(s.Spec.PodFailurePolicy).Rules {
		if how := meetsRule(pod, rule); how != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", how, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func meetsRule(pod *corev1.Pod, rule batchv1.PodFailurePolicyRule) (how string) {
	for _, pattern := range rule.OnPodConditions {
		if c := apiutil.PodCondition(&pod.Status, pattern.Type); c != nil && c.Status == pattern.Status {
			return fmt.Sprintf("Pod %s/%s has condition %s", pod.Namespace, pod.Name, pattern.Type)
		}
	}
	codes := rule.OnExitCodes
	if codes == nil {
		return ""
	}
	for _, container := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		end := container.State.Terminated
		if end != nil && end.ExitCode != 0 && ptr.Deref(codes.ContainerName, container.Name) == container.Name &&
			slices.Contains(codes.Values, end.ExitCode) == (codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn) {
			return fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d",
				container.Name, pod.Namespace, pod.Name, end.ExitCode)
		}
	}
	return ""
}
