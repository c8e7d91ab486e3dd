package apps

import (
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
)

func daemonSets() *kind.Kind {
	type set = appsv1.DaemonSet
	return &kind.Kind{
		Type:         kind.TypeOf(appsv1.SchemeGroupVersion, defaultDaemonSet),
		Plural:       "daemonsets",
		ShortNames:   []string{"ds"},
		Categories:   []string{"all"},
		Namespaced:   true,
		Strategy:     kind.Strategy{Prepare: kind.Typed(countTemplates), NewGeneration: kind.SpecChanged},
		Subresources: []kind.Subresource{kind.Status(kind.Typed(countTemplates))},
		Table: pods.WorkloadTable(
			func(s *set) (*corev1.PodTemplateSpec, *metav1.LabelSelector) {
				return &s.Spec.Template, s.Spec.Selector
			},
			kind.Int32Cells("Desired", "Nodes that should run the pod.", func(s *set) int32 { return s.Status.DesiredNumberScheduled }),
			kind.Int32Cells("Current", "Nodes that should run it, and do.", func(s *set) int32 { return s.Status.CurrentNumberScheduled }),
			kind.Int32Cells("Ready", "Nodes where it is ready.", func(s *set) int32 { return s.Status.NumberReady }),
			kind.Int32Cells("Up-to-date", "Nodes with the newest template.", func(s *set) int32 { return s.Status.UpdatedNumberScheduled }),
			kind.Int32Cells("Available", "Nodes where it has been ready for long enough.", func(s *set) int32 { return s.Status.NumberAvailable }),
			kind.Cells("Node Selector", "The labels of its nodes.", func(s *set) string {
				return labels.FormatLabels(s.Spec.Template.Spec.NodeSelector)
			}),
		),
	}
}

func defaultDaemonSet(set *appsv1.DaemonSet) {
	if !metav1.HasAnnotation(set.ObjectMeta, appsv1.DeprecatedTemplateGeneration) {
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, appsv1.DeprecatedTemplateGeneration, "0")
	}
	kind.FillPointer(&set.Spec.RevisionHistoryLimit, defaultRevisionHistory)
	strategy := &set.Spec.UpdateStrategy
	kind.Fill(&strategy.Type, appsv1.RollingUpdateDaemonSetStrategyType)
	if strategy.Type == appsv1.RollingUpdateDaemonSetStrategyType {
		kind.FillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateDaemonSet{})
		kind.FillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
	if strategy.RollingUpdate != nil {
		kind.FillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(0))
		kind.FillPointer(&strategy.RollingUpdate.MaxSurge, intstr.FromInt32(0))
	}
	pods.DefaultTemplate(&set.Spec.Template)
}

// countTemplates keeps the annotation that numbers a DaemonSet's templates. A client chooses only where it starts.
func countTemplates(_ *kind.Write, set, old *appsv1.DaemonSet) error {
	const key = appsv1.DeprecatedTemplateGeneration
	number, err := numberAnnotation(set, key)
	if err != nil {
		return err
	}
	if old != nil {
		number, _ = numberAnnotation(old, key) // written below
		if !equality.Semantic.DeepEqual(&set.Spec.Template, &old.Spec.Template) {
			number++
		}
	}
	set.Annotations[key] = strconv.FormatInt(max(number, 1), 10)
	return nil
}
