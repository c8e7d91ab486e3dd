package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateJobStatusUpdate(p profile.Profile, job, old *batchv1.Job) field.ErrorList {
	if !p.Enabled("JobManagedBy") { // the strict rules came with other controllers than Kubernetes' own
		return append(validateSuccessCriteria(p, job, old),
			validateUncountedPods(apiutil.Deref(job.Status.UncountedTerminatedPods))...)
	}
	// A change of the spec, such as fewer completions, can put a stored status in the wrong. That blocks no later write.
	inherited := validateJobStatus(old)
	errs := slices.DeleteFunc(validateJobStatus(job), func(err *field.Error) bool {
		return slices.ContainsFunc(inherited, func(earlier *field.Error) bool { return earlier.Error() == err.Error() })
	})
	return append(errs, validateJobProgress(job, old)...)
}

// statusErrs gathers the errors of a status.
type statusErrs field.ErrorList

func (f *statusErrs) invalidIf(broken bool, name string, value any, detail string) {
	if broken {
		*f = append(*f, field.Invalid(rule.Status(name), value, detail))
	}
}

func (f *statusErrs) requiredIf(broken bool, name, detail string) {
	if broken {
		*f = append(*f, field.Required(rule.Status(name), detail))
	}
}

func (f *statusErrs) conditionsIf(broken bool, detail string) {
	f.invalidIf(broken, "conditions", field.OmitValueType{}, detail)
}

// validateJobStatus validates whether a status agrees with itself and with the spec.
func validateJobStatus(job *batchv1.Job) field.ErrorList {
	var errs statusErrs
	status := &job.Status
	complete, succeeding := apiutil.HasJobCondition(job, batchv1.JobComplete), apiutil.HasJobCondition(job, batchv1.JobSuccessCriteriaMet)
	failed, failing := apiutil.HasJobCondition(job, batchv1.JobFailed), apiutil.HasJobCondition(job, batchv1.JobFailureTarget)

	errs.conditionsIf(complete && !succeeding, "cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	errs.conditionsIf(failed && !failing, "cannot set Failed=True condition without the FailureTarget=true condition")
	errs.conditionsIf((complete || succeeding) && (failed || failing),
		"cannot set Complete or SuccessCriteriaMet together with Failed or FailureTarget")

	errs.requiredIf(complete && status.CompletionTime == nil, "completionTime", "completionTime is required for Complete jobs")
	errs.invalidIf(!complete && status.CompletionTime != nil, "completionTime", status.CompletionTime,
		"cannot set completionTime when there is no Complete=True condition")
	errs.invalidIf(status.CompletionTime.Before(status.StartTime), "completionTime", status.CompletionTime, "must be equal to or after `startTime`")
	ready := ptr.Deref(status.Ready, 0)
	errs.invalidIf(status.Ready != nil && ready > status.Active, "ready", ready, "cannot set more ready pods than active")

	uncounted := apiutil.Deref(status.UncountedTerminatedPods)
	if complete || failed {
		neverRuns := ptr.Deref(job.Spec.Suspend, false) && ptr.Deref(job.Spec.Completions, 1) == 0
		terminating := ptr.Deref(status.Terminating, 0)
		errs.requiredIf(status.StartTime == nil && !neverRuns, "startTime", "startTime is required for finished job")
		errs.invalidIf(status.Active > 0, "active", status.Active, "active>0 is invalid for finished job")
		errs.invalidIf(terminating > 0, "terminating", terminating, "terminating>0 is invalid for finished job")
		errs.invalidIf(len(uncounted.Succeeded)+len(uncounted.Failed) > 0, "uncountedTerminatedPods", uncounted, "must be empty for finished job")
	}
	return slices.Concat(field.ErrorList(errs), validateUncountedPods(uncounted), validateJobIndexes(job))
}

func validateUncountedPods(uncounted batchv1.UncountedTerminatedPods) (errs field.ErrorList) {
	seen := sets.New[types.UID]()
	check := func(name string, uids []types.UID) {
		for i, uid := range uids {
			if path := rule.Status("uncountedTerminatedPods", name).Index(i); uid == "" {
				errs = append(errs, field.Invalid(path, uid, "must not be empty"))
			} else if seen.Has(uid) {
				errs = append(errs, field.Duplicate(path, uid))
			}
			seen.Insert(uid)
		}
	}
	check("succeeded", uncounted.Succeeded)
	check("failed", uncounted.Failed)
	return errs
}

func validateJobIndexes(job *batchv1.Job) field.ErrorList {
	var errs statusErrs
	completedText, failedText := job.Status.CompletedIndexes, ptr.Deref(job.Status.FailedIndexes, "")
	errs.invalidIf(completedText != "" && !apiutil.IsIndexedJob(&job.Spec), "completedIndexes", completedText,
		"cannot set non-empty completedIndexes when non-indexed completion mode")
	errs.invalidIf(job.Status.FailedIndexes != nil && job.Spec.BackoffLimitPerIndex == nil, "failedIndexes", failedText,
		"cannot set non-null failedIndexes when backoffLimitPerIndex is null")
	if job.Spec.Completions != nil {
		parse := func(name, text string) apiutil.JobIndexes {
			set, err := apiutil.ParseJobIndexes(text, *job.Spec.Completions)
			errs.invalidIf(err != nil, name, text, fmt.Sprint(err))
			return set
		}
		overlap := parse("completedIndexes", completedText).Overlap(parse("failedIndexes", failedText))
		errs.invalidIf(overlap > 0, "failedIndexes", failedText, "must not overlap completedIndexes")
	}
	return field.ErrorList(errs)
}

// validateJobProgress refuses a status that takes back what an earlier one said.
func validateJobProgress(job, old *batchv1.Job) field.ErrorList {
	var errs statusErrs
	status, was := &job.Status, &old.Status
	for _, final := range []batchv1.JobConditionType{batchv1.JobComplete, batchv1.JobFailed, batchv1.JobFailureTarget, batchv1.JobSuccessCriteriaMet} {
		errs.conditionsIf(apiutil.HasJobCondition(old, final) && !apiutil.HasJobCondition(job, final), fmt.Sprintf("cannot disable the terminal %s=True condition", final))
	}
	elastic := apiutil.IsIndexedJob(&job.Spec) && ptr.Equal(job.Spec.Completions, job.Spec.Parallelism)
	errs.invalidIf(status.Succeeded < was.Succeeded && !elastic, "succeeded", status.Succeeded, "cannot decrease the succeeded counter")
	errs.invalidIf(status.Failed < was.Failed, "failed", status.Failed, "cannot decrease the failed counter")
	errs.invalidIf(was.CompletionTime != nil && status.CompletionTime != nil && !status.CompletionTime.Equal(was.CompletionTime),
		"completionTime", status.CompletionTime, "field is immutable")

	resuming := apiutil.HasJobCondition(old, batchv1.JobSuspended) && slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Type == batchv1.JobSuspended && c.Status == corev1.ConditionFalse
	})
	errs.requiredIf(was.StartTime != nil && !was.StartTime.Equal(status.StartTime) && !ptr.Deref(job.Spec.Suspend, false) && !resuming,
		"startTime", "startTime cannot be removed or changed for unsuspended job")
	return field.ErrorList(errs)
}

// validateSuccessCriteria holds the rules of conditions that the strict rules of a status later took in.
func validateSuccessCriteria(p profile.Profile, job, old *batchv1.Job) field.ErrorList {
	var errs statusErrs
	has, hasPolicy := apiutil.HasJobCondition, job.Spec.SuccessPolicy != nil
	met, wasMet := has(job, batchv1.JobSuccessCriteriaMet), has(old, batchv1.JobSuccessCriteriaMet)
	errs.conditionsIf(met && !hasPolicy && !p.Enabled("JobSuccessCriteriaMetWithoutPolicy"),
		"cannot set SuccessCriteriaMet=True for Job without SuccessPolicy")
	errs.conditionsIf(met && (has(job, batchv1.JobFailed) || has(job, batchv1.JobFailureTarget)),
		"cannot set SuccessCriteriaMet together with Failed or FailureTarget")
	errs.conditionsIf(met && !wasMet && has(old, batchv1.JobComplete),
		"cannot set SuccessCriteriaMet=True for a complete Job")
	errs.conditionsIf(wasMet && !met, "cannot disable the terminal SuccessCriteriaMet=True condition")
	errs.conditionsIf(hasPolicy && !met && has(job, batchv1.JobComplete),
		"cannot set Complete=True condition without the SuccessCriteriaMet=true condition")
	return field.ErrorList(errs)
}
