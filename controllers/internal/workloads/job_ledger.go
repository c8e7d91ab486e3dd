package workloads

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// A pod's end is counted exactly once, wherever the server stops and whoever deletes the pod. A finalizer holds
// the pod until the Job's status names it; then the finalizer goes; then the name turns into a number.

func isTracked(pod *corev1.Pod) bool {
	return slices.Contains(pod.Finalizers, batchv1.JobTrackingFinalizer)
}

// isTerminating leaves out a pod that has no grace period left, since no node will report its end.
func isTerminating(pod *corev1.Pod) bool {
	return !apiutil.IsPodTerminal(pod) && ptr.Deref(pod.DeletionGracePeriodSeconds, 0) > 0
}

func (r *jobRun) waitsForTerminating() bool {
	return ptr.Deref(r.Spec.PodReplacementPolicy, batchv1.TerminatingOrFailed) == batchv1.Failed
}

func (r *jobRun) hasFailed(pod *corev1.Pod) bool {
	if apiutil.IsPodTerminal(pod) {
		return pod.Status.Phase == corev1.PodFailed
	}
	return pod.DeletionTimestamp != nil && (!isTerminating(pod) || !r.waitsForTerminating() || apiutil.HasJobCondition(r.Job, batchv1.JobFailureTarget))
}

// account enters the pods that have ended in the status. It returns those whose finalizers must go before
// that status is written.
func (r *jobRun) account() (release []*corev1.Pod) {
	status := &r.Status
	named := apiutil.Deref(status.UncountedTerminatedPods)
	status.Succeeded += int32(len(named.Succeeded))
	status.Failed += int32(len(named.Failed))
	counted := sets.New[types.UID](named.Succeeded...).Insert(named.Failed...)
	uncounted := &batchv1.UncountedTerminatedPods{}
	status.UncountedTerminatedPods = uncounted
	completedBefore := slices.Clone(r.completedIndexes)

	for _, pod := range apiutil.Filter(r.pods, isTracked) {
		index, succeeded := r.indexOf(pod), pod.Status.Phase == corev1.PodSucceeded
		switch {
		case counted.Has(pod.UID) || r.DeletionTimestamp != nil:
			release = append(release, pod)
		case succeeded && !r.isIndexed():
			uncounted.Succeeded = append(uncounted.Succeeded, pod.UID)
		case succeeded && (index < 0 || completedBefore.Has(index) || r.failedIndexes.Has(index)):
			release = append(release, pod)
		case succeeded:
			r.completedIndexes.Add(index)
		case !r.hasFailed(pod) || !r.accountFailure(pod, index): // it stays tracked
		case r.isIgnored(pod) || r.isIndexed() && index < 0:
			release = append(release, pod)
		default:
			uncounted.Failed = append(uncounted.Failed, pod.UID)
		}
	}
	if r.isIndexed() {
		status.Succeeded, status.CompletedIndexes = r.completedIndexes.Len(), r.completedIndexes.String()
	}
	if r.Spec.BackoffLimitPerIndex != nil {
		status.FailedIndexes = new(r.failedIndexes.String())
	}
	return release
}

// accountFailure applies a failed pod to its index, and reports whether the pod can be let go. With a limit per
// index it cannot until a successor carries the number of failures on.
func (r *jobRun) accountFailure(pod *corev1.Pod, index int32) bool {
	if r.Spec.BackoffLimitPerIndex == nil || index < 0 || r.completedIndexes.Has(index) {
		return true
	}
	counted, ignored := r.failuresThrough(pod)
	if action, _ := r.failureRule(pod); action == batchv1.PodFailurePolicyActionFailIndex || counted > int64(*r.Spec.BackoffLimitPerIndex) {
		r.failedIndexes.Add(index)
	}
	return r.failedIndexes.Has(index) || r.verdict() != nil || slices.ContainsFunc(r.atIndex[index], func(other *corev1.Pod) bool {
		return annotatedNumber(other, batchv1.JobIndexFailureCountAnnotation)+annotatedNumber(other, batchv1.JobIndexIgnoredFailureCountAnnotation) >= counted+ignored
	})
}

// failuresThrough returns the failures of a pod's index, up to and including its own.
func (r *jobRun) failuresThrough(pod *corev1.Pod) (counted, ignored int64) {
	own := int64(oneIf(r.isIgnored(pod)))
	return annotatedNumber(pod, batchv1.JobIndexFailureCountAnnotation) + 1 - own, annotatedNumber(pod, batchv1.JobIndexIgnoredFailureCountAnnotation) + own
}

func (r *jobRun) succeeded() int32 {
	return r.Status.Succeeded + int32(len(r.Status.UncountedTerminatedPods.Succeeded))
}

func (r *jobRun) isIgnored(pod *corev1.Pod) bool {
	action, _ := r.failureRule(pod)
	return action == batchv1.PodFailurePolicyActionIgnore
}

// failureRule returns the action of the first rule of the pod failure policy that a pod meets, and how it meets it.
func (r *jobRun) failureRule(pod *corev1.Pod) (action batchv1.PodFailurePolicyAction, message string) {
	for i, rule := range apiutil.Deref(r.Spec.PodFailurePolicy).Rules {
		if how := meetsRule(pod, rule); how != "" {
			return rule.Action, fmt.Sprintf("%s matching %s rule at index %d", how, rule.Action, i)
		}
	}
	return batchv1.PodFailurePolicyActionCount, ""
}

func meetsRule(pod *corev1.Pod, rule batchv1.PodFailurePolicyRule) (how string) {
	for _, pattern := range rule.OnPodConditions {
		if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == pattern.Type && c.Status == pattern.Status }) {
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
			return fmt.Sprintf("Container %s for pod %s/%s failed with exit code %d", container.Name, pod.Namespace, pod.Name, end.ExitCode)
		}
	}
	return ""
}
