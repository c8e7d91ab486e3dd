// Package workloads holds the rules of ReplicationController and of the groups apps, batch, autoscaling and policy
// that no schema can state. The others are in schemas/constraints/workloads.yaml.
//
// Start reading at [Rules]. This file holds what the kinds share.
package workloads

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of this package's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		replicationControllerRules(), replicaSetRules(), deploymentRules(), daemonSetRules(), statefulSetRules(),
		revisionRules(), jobRules(), cronJobRules(), autoscalerRules(), budgetRules(),
	}
}

func onStatus[P any](check func(object, old P) field.ErrorList) map[string]func(object, old P) field.ErrorList {
	return map[string]func(object, old P) field.ErrorList{"status": check}
}

func selectsTemplate(selector labels.Selector, template *corev1.PodTemplateSpec) field.ErrorList {
	if selector.Matches(labels.Set(template.Labels)) {
		return nil
	}
	return field.ErrorList{field.Invalid(rule.Spec("template", "metadata", "labels"), template.Labels,
		"`selector` does not match template `labels`")}
}

// ownsTemplate judges a selector, which must pick the pods that the template makes.
func ownsTemplate(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := rule.Selector(selector, rule.Spec("selector"))
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return errs
	}
	return append(errs, selectsTemplate(parsed, template)...)
}

// replicatedPods is [lastingPods] for the kinds with replicas, which also blame a bad selector as a whole.
func replicatedPods(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := lastingPods(selector, template)
	if _, err := metav1.LabelSelectorAsSelector(selector); err != nil {
		errs = append(errs, field.Invalid(rule.Spec("selector"), selector, "invalid label selector"))
	}
	return errs
}

// lastingPods judges the selector and the template of a kind of the apps group.
func lastingPods(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	errs := append(ownsTemplate(selector, template), lastingTemplate(template)...)
	if selector != nil && len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		errs = append(errs, field.Invalid(rule.Spec("selector"), selector, "empty selector is invalid"))
	}
	return errs
}

// lastingTemplate judges a template of pods that are meant to run for ever.
func lastingTemplate(template *corev1.PodTemplateSpec) field.ErrorList {
	errs := pods.Template(template, rule.Spec("template"))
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

// replicaCounts judges the counts of a status. parts are its further counts of some of the replicas.
func replicaCounts(replicas, ready, available int32, parts ...replicaCount) (errs field.ErrorList) {
	for _, part := range append(parts, replicaCount{"readyReplicas", ready}, replicaCount{"availableReplicas", available}) {
		if part.value > replicas {
			errs = append(errs, field.Invalid(rule.Status(part.name), part.value, "cannot be greater than status.replicas"))
		}
	}
	if available > ready {
		errs = append(errs, field.Invalid(rule.Status("availableReplicas"), available, "cannot be greater than readyReplicas"))
	}
	return errs
}

type replicaCount struct {
	name  string
	value int32
}

func collisionsOnlyRise(count, old *int32) field.ErrorList {
	if old != nil && (count == nil || *count < *old) {
		return field.ErrorList{field.Invalid(rule.Status("collisionCount"), ptr.Deref(count, 0), "cannot be decremented")}
	}
	return nil
}

// isZero reports whether a number or a percentage comes to nothing. One that is neither does.
func isZero(amount *intstr.IntOrString) bool {
	value, _ := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	return value == 0
}

// specWarnings makes the warnings of a kind, which are given on a create and when the spec changes.
func specWarnings[T any, P interface {
	*T
	metav1.Object
}](warn func(object P, isNew bool) []string) func(object, old P, subresource string) []string {
	return func(object, old P, subresource string) []string {
		if subresource != "" || old != nil && object.GetGeneration() == old.GetGeneration() {
			return nil
		}
		return warn(object, old == nil)
	}
}

// podWarnings are for a kind whose name begins those of its pods.
func podWarnings(name string, isNew bool, template *corev1.PodTemplateSpec, path *field.Path) (warnings []string) {
	if problems := validation.IsDNS1123Label(name); isNew && len(problems) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"metadata.name: this becomes part of Pod names and hostnames, so a DNS label is recommended: %s", strings.Join(problems, "; ")))
	}
	return append(warnings, pods.TemplateWarnings(template, path)...)
}
