// Package policy holds the kinds of policy: PodDisruptionBudget. Eviction is a subresource in package pods.
package policy

import (
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group { return kind.Group{Kinds: []*kind.Kind{podDisruptionBudgets()}} }

func podDisruptionBudgets() *kind.Kind {
	type pdb = policyv1.PodDisruptionBudget
	show := func(amount *intstr.IntOrString) string {
		if amount == nil {
			return "N/A"
		}
		return amount.String()
	}
	return &kind.Kind{
		Type:         kind.TypeOf[pdb](policyv1.SchemeGroupVersion, nil),
		Plural:       "poddisruptionbudgets",
		ShortNames:   []string{"pdb"},
		Namespaced:   true,
		Strategy:     kind.Strategy{NewGeneration: kind.SpecChanged, NeedsResourceVersion: true},
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table: kind.TableOf(
			kind.Cells("Min Available", "Pods that must stay.", func(b *pdb) string { return show(b.Spec.MinAvailable) }),
			kind.Cells("Max Unavailable", "Pods that may be missing.", func(b *pdb) string { return show(b.Spec.MaxUnavailable) }),
			kind.Int32Cells("Allowed Disruptions", "Pods that may be evicted now.", func(b *pdb) int32 { return b.Status.DisruptionsAllowed }),
		),
	}
}
