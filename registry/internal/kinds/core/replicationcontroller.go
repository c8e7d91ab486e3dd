package core

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

func replicationControllers() *kind.Kind {
	type controller = corev1.ReplicationController
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultReplicationController),
		Plural:     "replicationcontrollers",
		ShortNames: []string{"rc"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy:   kind.Strategy{NewGeneration: kind.SpecChanged},
		Deletion:   kind.Deletion{OrphansByDefault: true},
		Fields:     []kind.Field{{Name: "status.replicas", Absent: "0"}},
		Subresources: []kind.Subresource{
			kind.ScaleOf(func(c *controller) (**int32, int32, string) {
				return &c.Spec.Replicas, c.Status.Replicas, labels.Set(c.Spec.Selector).String()
			}),
			kind.Status(nil),
		},
		Table: pods.WorkloadTable(
			func(c *controller) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return c.Spec.Template, &metav1.LabelSelector{MatchLabels: c.Spec.Selector}
			},
			kind.Int32Cells("Desired", "Pods wanted.", func(c *controller) int32 { return *c.Spec.Replicas }),
			kind.Int32Cells("Current", "Pods that exist.", func(c *controller) int32 { return c.Status.Replicas }),
			kind.Int32Cells("Ready", "Pods that are ready.", func(c *controller) int32 { return c.Status.ReadyReplicas }),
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
