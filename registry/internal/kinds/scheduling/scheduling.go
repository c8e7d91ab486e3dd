// Package scheduling holds the kinds of scheduling.k8s.io: PriorityClass.
package scheduling

import (
	"context"
	"errors"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const priorityClasses = "priorityclasses"

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Seed: seedPriorityClasses, Kinds: []*kind.Kind{{
		Type: kind.TypeOf(schedulingv1.SchemeGroupVersion, func(class *schedulingv1.PriorityClass) {
			kind.FillPointer(&class.PreemptionPolicy, corev1.PreemptLowerPriority)
		}),
		Plural: priorityClasses, ShortNames: []string{"pc"},
		// The generation stays at 1.
		Strategy: kind.Strategy{NewGeneration: func(_, _ kind.Object) bool { return false }},
		Deletion: kind.Deletion{Begin: keepSystemClass},
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if !p.Enabled("PriorityClassPreemptionColumn") {
				k.Table.Columns = k.Table.Columns[:len(k.Table.Columns)-1]
			}
		},
		Table: kind.Table{Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Value", "The priority of its pods.", func(class *schedulingv1.PriorityClass) int64 {
				return int64(class.Value)
			}),
			kind.Cells("Global-Default", "Whether pods without a class get this one.", func(class *schedulingv1.PriorityClass) bool {
				return class.GlobalDefault
			}),
			kind.AgeColumn(),
			kind.Cells("PreemptionPolicy", "Whether its pods displace others.", func(class *schedulingv1.PriorityClass) string {
				return string(*class.PreemptionPolicy)
			}),
		}},
	}}}
}

// keepSystemClass relies on validation, which lets no other class have the prefix.
func keepSystemClass(w *kind.Write) error {
	if strings.HasPrefix(w.Name, "system-") {
		return w.Forbidden(errors.New("this is a system priority class and cannot be deleted"))
	}
	return nil
}

// seedPriorityClasses creates the classes at once, so that they can share a commit: the start waits for them.
func seedPriorityClasses(ctx context.Context, cluster kind.Cluster) error {
	classes := []*schedulingv1.PriorityClass{
		{
			ObjectMeta: metav1.ObjectMeta{Name: "system-cluster-critical"}, Value: 2_000_000_000,
			Description: "For pods that the cluster needs, on whichever node.",
		},
		{
			ObjectMeta: metav1.ObjectMeta{Name: "system-node-critical"}, Value: 2_000_001_000,
			Description: "For pods that their own node needs.",
		},
	}
	failures := make([]error, len(classes))
	var creates sync.WaitGroup
	for i, class := range classes {
		creates.Go(func() {
			failures[i] = kind.Ensure(ctx, cluster, schedulingv1.SchemeGroupVersion.WithResource(priorityClasses), class)
		})
	}
	creates.Wait()
	return errors.Join(failures...)
}
