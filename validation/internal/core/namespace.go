package core

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func namespaceRules() rule.Set {
	finalizers := rule.Spec("finalizers")
	check := func(namespace *corev1.Namespace, pathOf func(int) *field.Path) (errs field.ErrorList) {
		for i, finalizer := range namespace.Spec.Finalizers {
			errs = append(errs, apivalidation.ValidateFinalizerName(string(finalizer), pathOf(i))...)
			errs = append(errs, rule.FinalizerDomain(pathOf(i), string(finalizer))...)
		}
		return errs
	}
	return rule.For[*corev1.Namespace]{
		Name: apivalidation.ValidateNamespaceName,
		Create: func(namespace *corev1.Namespace) field.ErrorList {
			return check(namespace, func(int) *field.Path { return finalizers })
		},
		Subresources: map[string]func(_, _ *corev1.Namespace) field.ErrorList{
			"finalize": func(namespace, _ *corev1.Namespace) field.ErrorList { return check(namespace, finalizers.Index) },
			"status":   validateNamespacePhase,
		},
	}
}

func validateNamespacePhase(namespace, _ *corev1.Namespace) field.ErrorList {
	phase, timestamp := corev1.NamespaceActive, "empty"
	if namespace.DeletionTimestamp != nil {
		phase, timestamp = corev1.NamespaceTerminating, "not empty"
	}
	if namespace.Status.Phase == phase {
		return nil
	}
	// The capital letter is Kubernetes'.
	return field.ErrorList{field.Invalid(rule.Status("Phase"), namespace.Status.Phase,
		fmt.Sprintf("must be '%s' while deletionTimestamp is %s", phase, timestamp))}
}
