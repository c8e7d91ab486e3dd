package batch

import (
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// finishedCondition returns the condition that says how the Job will end, or nil if that is open.
func (s *jobState) finishedCondition() *batchv1.JobCondition {
	return apiutil.TrueJobCondition(s.Job, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet)
}

func (s *jobState) setCondition(kind batchv1.JobConditionType, status corev1.ConditionStatus, reason, message string) {
	condition := apiutil.FindOrAdd(&s.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind })
	*condition = batchv1.JobCondition{
		Type: kind, Status: status, Reason: reason, Message: message, LastProbeTime: s.now, LastTransitionTime: s.now,
	}
}

func (s *jobState) isSuspended() bool { return ptr.Deref(s.Spec.Suspend, false) }

// syncConditions says how the Job will end, if that is now known, or else whether it is suspended.
// Failure comes before success.
func (s *jobState) syncConditions() {
	if s.finishedCondition() != nil {
		return
	}
	wasSuspended := apiutil.HasJobCondition(s.Job, batchv1.JobSuspended)
	if wasSuspended && !s.isSuspended() && s.DeletionTimestamp == nil {
		s.setCondition(batchv1.JobSuspended, corev1.ConditionFalse, "JobResumed", "Job resumed")
		s.Status.StartTime = &s.now
	}
	if s.Status.StartTime == nil && !s.isSuspended() && s.DeletionTimestamp == nil {
		s.Status.StartTime = &s.now
	}
	if reason, message := s.failureReason(); reason != "" {
		s.setCondition(batchv1.JobFailureTarget, corev1.ConditionTrue, reason, message)
	} else if reason, message := s.successReason(); reason != "" {
		s.setCondition(batchv1.JobSuccessCriteriaMet, corev1.ConditionTrue, reason, message)
	} else if s.isSuspended() && !wasSuspended && s.DeletionTimestamp == nil {
		s.setCondition(batchv1.JobSuspended, corev1.ConditionTrue, "JobSuspended", "Job suspended")
	}
}

func (s *jobState) timeLeft() (left time.Duration, limited bool) {
	if s.Spec.ActiveDeadlineSeconds == nil || s.Status.StartTime == nil || s.isSuspended() {
		return 0, false
	}
	return time.Until(s.Status.StartTime.Add(loop.Seconds(*s.Spec.ActiveDeadlineSeconds))), true
}

func (s *jobState) failureReason() (reason, message string) {
	var restarted int32
	for _, pod := range s.pods {
		if hasTrackingFinalizer(pod) && s.hasFailed(pod) {
			if action, message := s.failureRule(pod); action == batchv1.PodFailurePolicyActionFailJob {
				return batchv1.JobReasonPodFailurePolicy, message
			}
		} else if pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure && !apiutil.IsPodTerminal(pod) {
			restarted += workloads.RestartCount(pod)
		}
	}
	failedPods := s.Status.Failed + int32(len(s.Status.UncountedTerminatedPods.Failed))
	failedIndexes := s.failedIndexes.Len()
	switch left, limited := s.timeLeft(); {
	case failedPods > *s.Spec.BackoffLimit || restarted >= max(1, *s.Spec.BackoffLimit):
		return batchv1.JobReasonBackoffLimitExceeded, "Job has reached the specified backoff limit"
	case limited && left <= 0:
		return batchv1.JobReasonDeadlineExceeded, "Job was active longer than specified deadline"
	case failedIndexes > ptr.Deref(s.Spec.MaxFailedIndexes, failedIndexes):
		return batchv1.JobReasonMaxFailedIndexesExceeded, "Job has exceeded the specified maximal number of failed indexes"
	case failedIndexes > 0 && failedIndexes+s.succeeded() >= *s.Spec.Completions:
		return batchv1.JobReasonFailedIndexes, "Job has failed indexes"
	default:
		return "", ""
	}
}

func (s *jobState) successReason() (reason, message string) {
	for i, rule := range apiutil.Deref(s.Spec.SuccessPolicy).Rules {
		eligible := s.completedIndexes
		if rule.SucceededIndexes != nil {
			eligible = s.indexesIn(*rule.SucceededIndexes)
		}
		if s.completedIndexes.Overlap(eligible) >= max(1, ptr.Deref(rule.SucceededCount, eligible.Len())) {
			return batchv1.JobReasonSuccessPolicy, fmt.Sprintf("Matched rules at index %d", i)
		}
	}
	if s.succeeded() >= ptr.Deref(s.Spec.Completions, 1) && len(s.active) == 0 {
		return batchv1.JobReasonCompletionsReached, "Reached expected number of succeeded pods"
	}
	return "", ""
}

// enactFinished adds the final condition once every pod has stopped and been counted. Unless it is delayed, it does
// not wait for terminating pods, and takes the place of an interim condition that no policy brought about.
func (s *jobState) enactFinished(delayed bool) {
	if s.finishedCondition() == nil {
		return
	}
	interim := *s.finishedCondition()
	waits := delayed && len(s.pods) > 0 || slices.ContainsFunc(s.pods, hasTrackingFinalizer)
	switch {
	case delayed:
	case interim.Reason == batchv1.JobReasonCompletionsReached: // each sync finds this again
		s.Status.Conditions = apiutil.Without(s.Status.Conditions, interim)
		interim.Reason, interim.Message = "", ""
	case !waits && interim.Type == batchv1.JobFailureTarget && interim.Reason != batchv1.JobReasonPodFailurePolicy:
		s.Status.Conditions = apiutil.Without(s.Status.Conditions, interim)
	}
	if waits {
		return
	}
	if s.Status.StartTime == nil && ptr.Deref(s.Spec.Completions, 1) > 0 {
		s.Status.StartTime = &s.now // it ended while suspended, and validation asks for one
	}
	if interim.Type == batchv1.JobFailureTarget {
		s.setCondition(batchv1.JobFailed, corev1.ConditionTrue, interim.Reason, interim.Message)
	} else {
		s.setCondition(batchv1.JobComplete, corev1.ConditionTrue, interim.Reason, interim.Message)
		s.Status.CompletionTime = &s.now
	}
}
