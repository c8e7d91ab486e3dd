// Package node validates the kinds of node.k8s.io, as far as schemas/constraints/node.yaml cannot.
package node

import (
	"maps"
	"slices"

	nodev1 "k8s.io/api/node/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*nodev1.RuntimeClass]{
		AnyFinalizer: true,
		Object:       runtimeClass,
		Warnings:     runtimeClassWarnings,
		Update: func(class, old *nodev1.RuntimeClass) field.ErrorList {
			return rule.Immutable(class.Handler, old.Handler, field.NewPath("handler"))
		},
	}}
}

func runtimeClass(class *nodev1.RuntimeClass) (errs field.ErrorList) {
	if scheduling, path := class.Scheduling, field.NewPath("scheduling"); scheduling != nil {
		errs = append(metavalidation.ValidateLabels(scheduling.NodeSelector, path.Child("nodeSelector")),
			pods.Tolerations(scheduling.Tolerations, path.Child("tolerations"))...)
	}
	if class.Overhead != nil {
		errs = append(errs, pods.Overhead(class.Overhead.PodFixed, field.NewPath("overhead"))...)
	}
	return errs
}

func runtimeClassWarnings(class, _ *nodev1.RuntimeClass, _ string) []string {
	var warnings rule.Warnings
	if class.Scheduling == nil {
		return nil
	}
	for _, label := range slices.Sorted(maps.Keys(class.Scheduling.NodeSelector)) {
		nodeselector.WarnAboutLabel(&warnings, label, field.NewPath("scheduling", "nodeSelector"))
	}
	return warnings
}
