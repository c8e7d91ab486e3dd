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
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// These limits keep the lists of indexes in a Job's status small enough to store.
const (
	manyIndexes       = 100_000
	manyFailedIndexes = 10_000
)

func jobRules() rule.Set {
	return rule.For[*batchv1.Job]{
		Object: func(job *batchv1.Job) field.ErrorList {
			return slices.Concat(validateJobSpec(&job.Spec, rule.Spec()), validateJobSelector(job), validateIndexedHostnames(job))
		},
		Update:       jobUpdate,
		Subresources: rule.OnStatus(validateJobStatusUpdate),
		Warnings: rule.OnSpecChange(func(job *batchv1.Job, isNew bool) []string {
			return pods.WorkloadWarnings(job.Name, isNew, &job.Spec.Template, rule.Spec("template"))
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

func jobUpdate(job, old *batchv1.Job) (errs field.ErrorList) {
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

	if ptr.Deref(was.Suspend, false) && old.Status.StartTime == nil {
		fixed("template", withoutPlacement(spec.Template), withoutPlacement(was.Template))
	} else {
		fixed("template", &spec.Template, &was.Template)
	}
	if !apiutil.IsIndexedJob(spec) {
		fixed("completions", spec.Completions, was.Completions)
	} else if spec.Completions != nil && !ptr.Equal(spec.Completions, was.Completions) && !ptr.Equal(spec.Completions, spec.Parallelism) {
		errs = append(errs, field.Invalid(rule.Spec("completions"), *spec.Completions, "can only be modified in tandem with spec.parallelism"))
	}
	return errs
}

// withoutPlacement clears what a queue may still change in a Job that has never started.
func withoutPlacement(template corev1.PodTemplateSpec) *corev1.PodTemplateSpec {
	template.Labels, template.Annotations = nil, nil
	pod := &template.Spec
	pod.NodeSelector, pod.Tolerations, pod.SchedulingGates = nil, nil, nil
	affinity := apiutil.Deref(pod.Affinity)
	affinity.NodeAffinity = nil
	pod.Affinity = &affinity
	return &template
}
