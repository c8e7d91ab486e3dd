package workloads

import (
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/jobs"
)

func failurePolicy(spec *batchv1.JobSpec, specPath *field.Path) (faults field.ErrorList) {
	if spec.PodFailurePolicy == nil {
		return nil
	}
	if policy := ptr.Deref(spec.PodReplacementPolicy, ""); policy == batchv1.TerminatingOrFailed {
		faults = append(faults, field.NotSupported(specPath.Child("podReplacementPolicy"), policy, []string{"Failed"}))
	}
	for i, rule := range spec.PodFailurePolicy.Rules {
		path := specPath.Child("podFailurePolicy", "rules").Index(i)
		if rule.Action == batchv1.PodFailurePolicyActionFailIndex && spec.BackoffLimitPerIndex == nil {
			faults = append(faults, field.Invalid(path.Child("action"), rule.Action, "requires the backoffLimitPerIndex to be set"))
		}
		if (rule.OnExitCodes != nil) == (len(rule.OnPodConditions) > 0) {
			faults = append(faults, field.Invalid(path, field.OmitValueType{}, "must have exactly one of onExitCodes and onPodConditions"))
		}
		if rule.OnExitCodes != nil {
			faults = append(faults, exitCodes(rule.OnExitCodes, &spec.Template.Spec, path.Child("onExitCodes"))...)
		}
	}
	return faults
}

func exitCodes(codes *batchv1.PodFailurePolicyOnExitCodesRequirement, pod *corev1.PodSpec, path *field.Path) (faults field.ErrorList) {
	if name := codes.ContainerName; name != nil {
		named := func(container corev1.Container) bool { return container.Name == *name }
		if !slices.ContainsFunc(pod.Containers, named) && !slices.ContainsFunc(pod.InitContainers, named) {
			faults = append(faults, field.Invalid(path.Child("containerName"), *name, "must name a container or init container of the template"))
		}
	}
	path = path.Child("values")
	if len(codes.Values) == 0 {
		faults = append(faults, field.Invalid(path, codes.Values, "at least one value is required"))
	}
	if !slices.IsSorted(codes.Values) {
		faults = append(faults, field.Invalid(path, codes.Values, "must be ordered"))
	}
	for i, code := range codes.Values {
		if code == 0 && codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpIn {
			faults = append(faults, field.Invalid(path.Index(i), code, "must not be 0 for the In operator"))
		}
	}
	return faults
}

func successPolicy(spec *batchv1.JobSpec, policyPath *field.Path) (faults field.ErrorList) {
	if spec.SuccessPolicy == nil {
		return nil
	}
	if !jobs.IsIndexed(spec) {
		return field.ErrorList{field.Invalid(policyPath, spec.SuccessPolicy, "requires indexed completion mode")}
	}
	completions := ptr.Deref(spec.Completions, 0)
	for i, rule := range spec.SuccessPolicy.Rules {
		path := policyPath.Child("rules").Index(i)
		if rule.SucceededIndexes == nil && rule.SucceededCount == nil {
			faults = append(faults, field.Required(path, "at least one of succeededCount or succeededIndexes must be specified"))
		}
		candidates := completions
		if rule.SucceededIndexes != nil {
			indexes, err := jobs.ParseIndexes(*rule.SucceededIndexes, completions)
			if err != nil {
				faults = append(faults, field.Invalid(path.Child("succeededIndexes"), *rule.SucceededIndexes, err.Error()))
			}
			candidates = indexes.Len()
		}
		if count := rule.SucceededCount; count != nil && *count > candidates {
			faults = append(faults, field.Invalid(path.Child("succeededCount"), *count,
				fmt.Sprintf("must be less than or equal to %d (the number of indexes that the rule covers)", candidates)))
		}
	}
	return faults
}
