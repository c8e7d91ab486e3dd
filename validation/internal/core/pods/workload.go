package pods

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// ValidateTemplateLabels refuses a template whose labels the selector does not match.
func ValidateTemplateLabels(selector labels.Selector, template *corev1.PodTemplateSpec) field.ErrorList {
	if selector.Matches(labels.Set(template.Labels)) {
		return nil
	}
	return field.ErrorList{field.Invalid(rule.Spec("template", "metadata", "labels"), template.Labels,
		"`selector` does not match template `labels`")}
}

// ValidateSelector validates a selector, which must pick the pods that the template makes.
func ValidateSelector(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := rule.Selector(selector, rule.Spec("selector"))
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return errs
	}
	return append(errs, ValidateTemplateLabels(parsed, template)...)
}

// ValidateLongRunningTemplate validates a template of pods that are meant to run for ever.
func ValidateLongRunningTemplate(template *corev1.PodTemplateSpec) field.ErrorList {
	errs := Template(template, rule.Spec("template"))
	if policy := template.Spec.RestartPolicy; policy != corev1.RestartPolicyAlways {
		errs = append(errs, field.NotSupported(rule.Spec("template", "spec", "restartPolicy"), policy,
			[]corev1.RestartPolicy{corev1.RestartPolicyAlways}))
	}
	if template.Spec.ActiveDeadlineSeconds != nil {
		errs = append(errs, field.Forbidden(rule.Spec("template", "spec", "activeDeadlineSeconds"),
			"activeDeadlineSeconds is not supported for pods that are kept running"))
	}
	return errs
}

// ValidateReplicaCounts validates the counts of a status. parts are its further counts of some of the replicas.
func ValidateReplicaCounts(replicas, ready, available int32, parts ...ReplicaCount) (errs field.ErrorList) {
	for _, part := range append(parts, ReplicaCount{Field: "readyReplicas", Value: ready}, ReplicaCount{Field: "availableReplicas", Value: available}) {
		if part.Value > replicas {
			errs = append(errs, field.Invalid(rule.Status(part.Field), part.Value, "cannot be greater than status.replicas"))
		}
	}
	if available > ready {
		errs = append(errs, field.Invalid(rule.Status("availableReplicas"), available, "cannot be greater than readyReplicas"))
	}
	return errs
}

// ReplicaCount is a field of a workload's status that counts some of its replicas.
type ReplicaCount struct {
	Field string
	Value int32
}

// WorkloadWarnings are for a kind whose name begins those of its pods.
func WorkloadWarnings(
	p profile.Profile, name string, isNew bool, template *corev1.PodTemplateSpec, path *field.Path,
) (warnings []string) {
	if problems := validation.IsDNS1123Label(name); isNew && len(problems) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"metadata.name: this becomes part of Pod names and hostnames, so a DNS label is recommended: %s", strings.Join(problems, "; ")))
	}
	return append(warnings, TemplateWarnings(p, template, path)...)
}
