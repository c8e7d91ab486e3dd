package apps

import (
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

func deployments() *kind.Kind {
	type deployment = appsv1.Deployment
	keepLabels := func(w *kind.Write) error {
		w.Object.SetLabels(maps.Clone(w.Old.GetLabels()))
		return nil
	}
	return &kind.Kind{
		Type:       kind.TypeOf(appsv1.SchemeGroupVersion, defaultDeployment),
		Plural:     "deployments",
		ShortNames: []string{"deploy"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy: kind.Strategy{
			Prepare: func(w *kind.Write) error {
				_, err := numberAnnotation(w.Object, appsv1.DeprecatedRollbackTo)
				return err
			},
			// Annotations count, since the controller copies them to the ReplicaSets.
			NewGeneration: func(object, old kind.Object) bool {
				return !maps.Equal(object.GetAnnotations(), old.GetAnnotations()) || kind.SpecChanged(object, old)
			},
		},
		Subresources: []kind.Subresource{
			kind.ScaleOf(func(d *deployment) (**int32, int32, string) {
				return &d.Spec.Replicas, d.Status.Replicas, metav1.FormatLabelSelector(d.Spec.Selector)
			}),
			kind.Status(keepLabels, fieldpath.MakePathOrDie("metadata", "labels")),
		},
		Table: pods.WorkloadTable(
			func(d *deployment) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &d.Spec.Template, d.Spec.Selector
			},
			kind.Cells("Ready", "Pods ready, of those wanted.", func(d *deployment) string {
				return fmt.Sprintf("%d/%d", d.Status.ReadyReplicas, *d.Spec.Replicas)
			}),
			kind.Int32Cells("Up-to-date", "Pods with the newest template.", func(d *deployment) int32 { return d.Status.UpdatedReplicas }).As("string"),
			kind.Int32Cells("Available", "Pods ready for long enough.", func(d *deployment) int32 { return d.Status.AvailableReplicas }).As("string"),
		),
	}
}

func defaultDeployment(deployment *appsv1.Deployment) {
	spec := &deployment.Spec
	kind.FillPointer(&spec.Replicas, 1)
	kind.FillPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	kind.FillPointer(&spec.ProgressDeadlineSeconds, 600)
	strategy := &spec.Strategy
	kind.Fill(&strategy.Type, appsv1.RollingUpdateDeploymentStrategyType)
	if strategy.Type == appsv1.RollingUpdateDeploymentStrategyType {
		kind.FillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDeployment{})
		kind.FillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromString("25%"))
		kind.FillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromString("25%"))
	}
	pods.DefaultTemplate(&spec.Template)
}
