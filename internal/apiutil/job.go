package apiutil

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// IsIndexedJob reports whether each pod has a completion index.
func IsIndexedJob(spec *batchv1.JobSpec) bool {
	return ptr.Equal(spec.CompletionMode, new(batchv1.IndexedCompletion))
}

// TrueJobCondition returns a Job's first condition that holds and is of one of the types, or nil.
func TrueJobCondition(job *batchv1.Job, types ...batchv1.JobConditionType) *batchv1.JobCondition {
	return Find(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type)
	})
}

// HasJobCondition reports whether a Job's condition of a type is true.
func HasJobCondition(job *batchv1.Job, conditionType batchv1.JobConditionType) bool {
	return TrueJobCondition(job, conditionType) != nil
}

// JobFinishedCondition returns the condition that says how a Job has ended, or nil.
func JobFinishedCondition(job *batchv1.Job) *batchv1.JobCondition {
	return TrueJobCondition(job, batchv1.JobComplete, batchv1.JobFailed)
}
