package batch

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func failurePolicy(spec *batchv1.JobSpec, specPath *field.Path) (errs field.ErrorList) {
	if spec.PodFailurePolicy == nil {
		return nil
	}
	if policy := ptr.Deref(spec.PodReplacementPolicy, ""); policy == batchv1.TerminatingOrFailed {
		errs = append(errs, field.NotSupported(specPath.Child("podReplacementPolicy"), policy, []string{"Failed"}))
	}
	for i, rule := range spec.PodFailurePolicy.Rules {
		path := specPath.Child("podFailurePolicy", "rules").Index(i)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			errs = append(errs, field.Invalid(path.Child("action"), rule.Action, "requires the backoffLimitPerIndex to be set"))
		}
		if (rule.OnExitCodes != nil) == (len(rule.OnPodConditions) > 0) {
			errs = append(errs, field.Invalid(path, field.OmitValueType{}, "must have exactly one of onExitCodes and onPodConditions"))
		}
		if rule.OnExitCodes != nil {
			errs = append(errs, exitCodes(rule.OnExitCodes, &spec.Template.Spec, path.Child("onExitCodes"))...)
		}
	}
	return errs
}

func exitCodes(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec, path *field.Path) (errs field.ErrorList) {
	if name := codes.ContainerName; name != nil {
		named := func(container corev1.Container) bool { return container.Name == *name }
		if !slices.ContainsFunc(pod.Containers, named) && !slices.ContainsFunc(pod.InitContainers, named) {
			errs = append(errs, field.Invalid(path.Child("containerName"), *name, "must name a container or init container of the template"))
		}
	}
	path = path.Child("values")
	if len(codes.Values) == 0 {
		errs = append(errs, field.Invalid(path, codes.Values, "at least one value is required"))
	}
	if !slices.IsSorted(codes.Values) {
		errs = append(errs, field.Invalid(path, codes.Values, "must be ordered"))
	}
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			errs = append(errs, field.Invalid(path.Index(i), code, "must not be 0 for the In operator"))
		}
	}
	return errs
}

func successPolicy(spec *batchv1.JobSpec, policyPath *field.Path) (errs field.ErrorList) {
	if spec.SuccessPolicy == nil {
		return nil
	}
	if !apiutil.IsIndexedJob(spec) {
		return field.ErrorList{field.Invalid(policyPath, spec.SuccessPolicy, "requires indexed completion mode")}
	}
	completions := ptr.Deref(spec.Completions, 0)
	for i, rule := range spec.SuccessPolicy.Rules {
		path := policyPath.Child("rules").Index(i)
		if rule.SucceededIndexes == nil && rule.SucceededCount == nil {
			errs = append(errs, field.Required(path, "at least one of succeededCount or succeededIndexes must be specified"))
		}
		candidates := completions
		if rule.SucceededIndexes != nil {
			indexes, err := apiutil.ParseJobIndexes(*rule.SucceededIndexes, completions)
			if err != nil {
				errs = append(errs, field.Invalid(path.Child("succeededIndexes"), *rule.SucceededIndexes, err.Error()))
			}
			candidates = indexes.Len()
		}
		if count := rule.SucceededCount; count != nil && *count > candidates {
			errs = append(errs, field.Invalid(path.Child("succeededCount"), *count,
				fmt.Sprintf("must be less than or equal to %d (the number of indexes that the rule covers)", candidates)))
		}
	}
	return errs
}
