package workloads

import (
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/pods"
)

func replicationControllers() *kind.Kind {
	type controller = corev1.ReplicationController
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultReplicationController),
		Plural:     "replicationcontrollers",
		ShortNames: []string{"rc"},
		Categories: inCategoryAll(),
		Namespaced: true,
		Strategy:   kind.Strategy{NewGeneration: kind.SpecChanged},
		Deletion:   kind.Deletion{OrphansByDefault: true},
		Fields:     []kind.Field{{Name: "status.replicas", Absent: "0"}},
		Subresources: []kind.Subresource{
			scale(func(c *controller) (**int32, int32, string) {
				return &c.Spec.Replicas, c.Status.Replicas, labels.Set(c.Spec.Selector).String()
			}),
			kind.Status(nil),
		},
		Table: podTable(
			func(c *controller) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return c.Spec.Template, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}
			},
			count("Desired", "Pods wanted.", func(c *controller) int32 { return *c.Spec.Replicas }),
			count("Current", "Pods that exist.", func(c *controller) int32 { return c.Status.Replicas }),
			count("Ready", "Pods that are ready.", func(c *controller) int32 { return c.Status.ReadyReplicas }),
		),
	}
}

func defaultReplicationController(controller *corev1.ReplicationController) {
	kind.FillPointer(&controller.Spec.Replicas, 1)
	template := controller.Spec.Template
	if template == nil {
		return
	}
	pods.DefaultTemplate(template)
	if len(controller.Spec.Selector) == 0 {
		controller.Spec.Selector = maps.Clone(template.Labels)
	}
	if len(controller.Labels) == 0 {
		controller.Labels = maps.Clone(template.Labels)
	}
}

func replicaSets() *kind.Kind {
	type set = appsv1.ReplicaSet
	return &kind.Kind{
		Type: kind.TypeOf(appsv1.SchemeGroupVersion, func(s *set) {
			kind.FillPointer(&s.Spec.Replicas, 1)
			pods.DefaultTemplate(&s.Spec.Template)
		}),
		Plural:     "replicasets",
		ShortNames: []string{"rs"},
		Categories: inCategoryAll(),
		Namespaced: true,
		Strategy:   kind.Strategy{NewGeneration: kind.SpecChanged},
		Subresources: []kind.Subresource{
			scale(func(s *set) (**int32, int32, string) {
				return &s.Spec.Replicas, s.Status.Replicas, metav1.FormatLabelSelector(s.Spec.Selector)
			}),
			kind.Status(nil),
		},
		Table: podTable(
			func(s *set) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &s.Spec.Template, s.Spec.Selector
			},
			count("Desired", "Pods wanted.", func(s *set) int32 { return *s.Spec.Replicas }),
			count("Current", "Pods that exist.", func(s *set) int32 { return s.Status.Replicas }),
			count("Ready", "Pods that are ready.", func(s *set) int32 { return s.Status.ReadyReplicas }),
		),
	}
}
