package workloads

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// verdict returns the condition that says how the Job will end, or nil if that is open.
func (r *jobRun) verdict() *batchv1.JobCondition {
	return apiutil.TrueJobCondition(r.Job, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet)
}

func (r *jobRun) setCondition(kind batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string) {
	r.Status.Conditions = append(slices.DeleteFunc(r.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind }),
		batchv1.JobCondition{Type: kind, Status: status, Reason: reason, Message: message, LastProbeTime: r.now, LastTransitionTime: r.now})
}

func (r *jobRun) isSuspended() bool { return ptr.Deref(r.Spec.Suspend, false) }

func (r *jobRun) noteSuspension() {
	switch was := apiutil.HasJobCondition(r.Job, batchv1.JobSuspended); {
	case r.isSuspended() && !was:
		r.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended")
	case !r.isSuspended() && was:
		r.setCondition(batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed")
		r.Status.StartTime = &r.now
	case !r.isSuspended() && r.Status.StartTime == nil:
		r.Status.StartTime = &r.now
	}
}

func (r *jobRun) timeLeft() (left time.Duration, limited bool) {
	if r.Spec.ActiveDeadlineSeconds == nil || r.Status.StartTime == nil || r.isSuspended() {
		return 0, false
	}
	return time.Until(r.Status.StartTime.Add(loop.Seconds(*r.Spec.ActiveDeadlineSeconds))), true
}

// judge gives the verdict, if one is due. Failure comes before success.
func (r *jobRun) judge() {
	if reason, message := r.failure(); reason != "" {
		r.setCondition(batchv1.JobFailureTarget, corev1.ConditionTrue, reason, message)
	} else if reason, message := r.success(); reason != "" {
		r.setCondition(batchv1.JobSuccessCriteriaMet, corev1.ConditionTrue, reason, message)
	}
}

func (r *jobRun) failure() (reason, message string) {
	var restarted int32
	for _, pod := range r.pods {
		if isTracked(pod) && r.hasFailed(pod) {
			if action, message := r.failureRule(pod); action == batchv1.PodFailurePolicyActionFailJob {
				return batchv1.JobReasonPodFailurePolicy, message
			}
		} else if pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && !apiutil.IsPodTerminal(pod) {
			restarted += restarts(pod)
		}
	}
	failedPods, failedIndexes := r.Status.Failed+int32(len(r.Status.UncountedTerminatedPods.Failed)), r.failedIndexes.Len()
	switch left, limited := r.timeLeft(); {
	case failedPods > *r.Spec.BackoffLimit || restarted >= max(1, *r.Spec.BackoffLimit):
		return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	case limited && left <= 0:
		return batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline"
	case failedIndexes > ptr.Deref(r.Spec.MaxFailedIndexes, failedIndexes):
		return batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes"
	case failedIndexes > 0 && failedIndexes+r.succeeded() >= *r.Spec.Completions:
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	default:
		return "", ""
	}
}

func (r *jobRun) success() (reason, message string) {
	for i, rule := range apiutil.Deref(r.Spec.SuccessPolicy).Rules {
		eligible := r.completedIndexes
		if rule.SucceededIndexes != nil {
			eligible = r.indexesIn(*rule.SucceededIndexes)
		}
		if r.completedIndexes.Overlap(eligible) >= max(1, ptr.Deref(rule.SucceededCount, eligible.Len())) {
			return batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", i)
		}
	}
	if r.succeeded() >= ptr.Deref(r.Spec.Completions, 1) && len(r.active) == 0 {
		return batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods"
	}
	return "", ""
}

// conclude makes the verdict final once every pod has stopped and been counted.
func (r *jobRun) conclude() {
	status, verdict := &r.Status, r.verdict()
	if verdict == nil || status.Active > 0 || *status.Terminating > 0 || slices.ContainsFunc(r.pods, isTracked) {
		return
	}
	if verdict.Type == batchv1.JobFailureTarget {
		r.setCondition(batchv1.JobFailed, corev1.ConditionTrue, verdict.Reason, verdict.Message)
	} else {
		r.setCondition(batchv1.JobComplete, corev1.ConditionTrue, verdict.Reason, verdict.Message)
		status.CompletionTime = &r.now
	}
}
