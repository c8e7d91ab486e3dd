// Package jobs reads a Job's conditions (here) and its lists of indexes (indexes.go), for validation, tables and
// the controller alike.
package jobs

import (
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/lists"
	"github.com/mini-apiserver/mini-apiserver/internal/opt"
)

// IsIndexed reports whether each pod has a completion index.
func IsIndexed(spec *batchv1.JobSpec) bool {
	return opt.Is(spec.CompletionMode, batchv1.IndexedCompletion)
}

// TrueCondition returns a Job's first condition that holds and is of one of the types, or nil.
func TrueCondition(job *batchv1.Job, types ...batchv1.JobConditionType) *batchv1.JobCondition {
	return lists.Find(job.Status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && slices.Contains(types, c.Type)
	})
}

// Holds reports whether a Job's condition of a type is true.
func Holds(job *batchv1.Job, conditionType batchv1.JobConditionType) bool {
	return TrueCondition(job, conditionType) != nil
}

// FinalCondition returns the condition that says how a Job has ended, or nil.
func FinalCondition(job *batchv1.Job) *batchv1.JobCondition {
	return TrueCondition(job, batchv1.JobComplete, batchv1.JobFailed)
}
