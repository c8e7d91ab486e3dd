package apps

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

func replicaSets() *kind.Kind {
	type set = appsv1.ReplicaSet
	return &kind.Kind{
		Type: kind.TypeOf(appsv1.SchemeGroupVersion, func(s *set) {
			kind.FillPointer(&s.Spec.Replicas, 1)
			pods.DefaultTemplate(&s.Spec.Template)
		}),
		Plural:     "replicasets",
		ShortNames: []string{"rs"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy:   kind.Strategy{NewGeneration: kind.SpecChanged},
		Subresources: []kind.Subresource{
			kind.ScaleOf(func(s *set) (**int32, int32, string) {
				return &s.Spec.Replicas, s.Status.Replicas, metav1.FormatLabelSelector(s.Spec.Selector)
			}),
			kind.Status(nil),
		},
		Table: pods.WorkloadTable(
			func(s *set) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &s.Spec.Template, s.Spec.Selector
			},
			kind.Int32Cells("Desired", "Pods wanted.", func(s *set) int32 { return *s.Spec.Replicas }),
			kind.Int32Cells("Current", "Pods that exist.", func(s *set) int32 { return s.Status.Replicas }),
			kind.Int32Cells("Ready", "Pods that are ready.", func(s *set) int32 { return s.Status.ReadyReplicas }),
		),
	}
}
