package batch

import (
	"fmt"
	"maps"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// These limits keep the lists of indexes in a Job's status small enough to store.
const (
	manyIndexes       = 100_000
	manyFailedIndexes = 10_000
)

func jobRules(p profile.Profile) rule.Set {
	return rule.For[*batchv1.Job]{
		Object: func(job *batchv1.Job) field.ErrorList {
			return slices.Concat(validateJobSpec(&job.Spec, rule.Spec()), validateJobSelector(job), validateIndexedHostnames(job))
		},
		Update: func(job, old *batchv1.Job) field.ErrorList { return validateJobUpdate(p, job, old) },
		Gated: func(job *batchv1.Job) field.ErrorList {
			return pods.ValidateGatedTemplate(p, &job.Spec.Template, rule.Spec("template"))
		},
		Subresources: rule.OnStatus(func(job, old *batchv1.Job) field.ErrorList {
			return validateJobStatusUpdate(p, job, old)
		}),
		Warnings: rule.OnSpecChange(func(job *batchv1.Job, isNew bool) []string {
			return pods.WorkloadWarnings(p, job.Name, isNew, &job.Spec.Template, rule.Spec("template"))
		}),
	}
}

// validateJobSpec validates what a Job shares with a CronJob's template, which has no defaults.
func validateJobSpec(spec *batchv1.JobSpec, path *field.Path) field.ErrorList {
	errs := slices.Concat(pods.Template(&spec.Template, path.Child("template")),
		indexLimits(spec, path), failurePolicy(spec, path), successPolicy(spec, path.Child("successPolicy")))

	restart := path.Child("template", "spec", "restartPolicy")
	switch policy := spec.Template.Spec.RestartPolicy; policy {
	case corev1.RestartPolicyNever:
	case corev1.RestartPolicyOnFailure:
		if spec.PodFailurePolicy != nil {
			errs = append(errs, field.Invalid(restart, policy, `only "Never" is supported when podFailurePolicy is specified`))
		}
	case corev1.RestartPolicyAlways: // the default, so most likely left out
		errs = append(errs, field.Required(restart, `valid values: "OnFailure", "Never"`))
	default:
		errs = append(errs, field.NotSupported(restart, policy, []string{"OnFailure", "Never"}))
	}
	return errs
}

func indexLimits(spec *batchv1.JobSpec, path *field.Path) (errs field.ErrorList) {
	limit := func(name string, value *int32, most int32, when string) {
		if value != nil && *value > most {
			errs = append(errs, field.Invalid(path.Child(name), *value, fmt.Sprintf("must be less than or equal to %d %s", most, when)))
		}
	}
	unset := func(name string, value *int32) {
		if value != nil && ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.NonIndexedCompletion {
			errs = append(errs, field.Invalid(path.Child(name), *value, "requires indexed completion mode"))
		}
	}
	if spec.MaxFailedIndexes != nil && spec.BackoffLimitPerIndex == nil {
		errs = append(errs, field.Required(path.Child("backoffLimitPerIndex"), "when maxFailedIndexes is specified"))
	}
	if !apiutil.IsIndexedJob(spec) {
		unset("backoffLimitPerIndex", spec.BackoffLimitPerIndex)
		unset("maxFailedIndexes", spec.MaxFailedIndexes)
		return errs
	}
	limit("parallelism", spec.Parallelism, manyIndexes, "when completion mode is Indexed")
	if spec.Completions == nil {
		return append(errs, field.Required(path.Child("completions"), "when completion mode is Indexed"))
	}
	limit("maxFailedIndexes", spec.MaxFailedIndexes, *spec.Completions, "(the completions)")
	if *spec.Completions > manyIndexes && spec.BackoffLimitPerIndex != nil {
		when := fmt.Sprintf("when backoffLimitPerIndex is used with more than %d completions", manyIndexes)
		limit("parallelism", spec.Parallelism, manyFailedIndexes, when)
		limit("maxFailedIndexes", spec.MaxFailedIndexes, manyFailedIndexes, when)
		if spec.MaxFailedIndexes == nil {
			errs = append(errs, field.Required(path.Child("maxFailedIndexes"), when))
		}
	}
	return errs
}

func validateJobSelector(job *batchv1.Job) field.ErrorList {
	selector, template := job.Spec.Selector, &job.Spec.Template
	errs := pods.ValidateSelector(selector, template)
	if selector == nil {
		return append(errs, field.Required(rule.Spec("selector"), ""))
	}
	if ptr.Deref(job.Spec.ManualSelector, false) {
		return errs
	}
	uid := string(job.UID)
	generated := labels.Set{"controller-uid": uid, batchv1.ControllerUidLabel: uid, "job-name": job.Name, batchv1.JobNameLabel: job.Name}
	for _, key := range slices.Sorted(maps.Keys(generated)) {
		path := rule.Spec("template", "metadata", "labels").Key(key)
		if value, found := template.Labels[key]; !found {
			errs = append(errs, field.Required(path, fmt.Sprintf("must be '%s'", generated[key])))
		} else if value != generated[key] {
			errs = append(errs, field.Invalid(path, value, fmt.Sprintf("must be '%s'", generated[key])))
		}
	}
	if parsed, err := metav1.LabelSelectorAsSelector(selector); err == nil && !parsed.Matches(generated) {
		errs = append(errs, field.Invalid(rule.Spec("selector"), selector, "`selector` not auto-generated"))
	}
	return errs
}

func validateIndexedHostnames(job *batchv1.Job) field.ErrorList {
	completions := ptr.Deref(job.Spec.Completions, 0)
	if !apiutil.IsIndexedJob(&job.Spec) || completions <= 0 {
		return nil
	}
	if last := fmt.Sprintf("%s-%d", job.Name, completions-1); len(validation.IsDNS1123Label(last)) > 0 {
		return field.ErrorList{field.Invalid(field.NewPath("metadata", "name"), job.Name, "gives a pod a host name that is no DNS label: "+last)}
	}
	return nil
}

func validateJobUpdate(p profile.Profile, job, old *batchv1.Job) (errs field.ErrorList) {
	spec, was := &job.Spec, &old.Spec
	fixed := func(name string, value, oldValue any) {
		errs = append(errs, rule.Immutable(value, oldValue, rule.Spec(name))...)
	}
	fixed("selector", spec.Selector, was.Selector)
	fixed("completionMode", spec.CompletionMode, was.CompletionMode)
	fixed("podFailurePolicy", spec.PodFailurePolicy, was.PodFailurePolicy)
	fixed("successPolicy", spec.SuccessPolicy, was.SuccessPolicy)
	fixed("backoffLimitPerIndex", spec.BackoffLimitPerIndex, was.BackoffLimitPerIndex)
	fixed("managedBy", spec.ManagedBy, was.ManagedBy)

	fixed("template", immutablePart(p, spec.Template, old), immutablePart(p, was.Template, old))
	if !apiutil.IsIndexedJob(spec) {
		fixed("completions", spec.Completions, was.Completions)
	} else if spec.Completions != nil && !ptr.Equal(spec.Completions, was.Completions) && !ptr.Equal(spec.Completions, spec.Parallelism) {
		errs = append(errs, field.Invalid(rule.Spec("completions"), *spec.Completions, "can only be modified in tandem with spec.parallelism"))
	}
	return errs
}

// immutablePart clears what a queue may change in the template of a Job while that is suspended.
func immutablePart(p profile.Profile, template corev1.PodTemplateSpec, job *batchv1.Job) *corev1.PodTemplateSpec {
	if !ptr.Deref(job.Spec.Suspend, false) {
		return &template
	}
	neverStarted := job.Status.StartTime == nil
	atRest := job.Status.Active == 0 && (neverStarted || apiutil.HasJobCondition(job, batchv1.JobSuspended))
	if atRest && p.Enabled("MutablePodResourcesForSuspendedJobs") {
		template = *template.DeepCopy()
		for _, containers := range [][]corev1.Container{template.Spec.InitContainers, template.Spec.Containers} {
			for i := range containers {
				containers[i].Resources.Requests, containers[i].Resources.Limits = nil, nil
			}
		}
	}
	if neverStarted || atRest && p.Enabled("MutableSchedulingDirectivesForSuspendedJobs") {
		return withoutPlacement(template)
	}
	return &template
}

func withoutPlacement(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template.Labels, template.Annotations = nil, nil
	pod := &template.Spec
	pod.NodeSelector, pod.Tolerations, pod.SchedulingGates = nil, nil, nil
	affinity := apiutil.Deref(pod.Affinity)
	affinity.NodeAffinity = nil
	pod.Affinity = &affinity
	return &template
}
