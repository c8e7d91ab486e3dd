package apps

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/volumes"
)

func statefulSets() *kind.Kind {
	type set = appsv1.StatefulSet
	ready := kind.Cells("Ready", "Pods ready, of those wanted.", func(s *set) string {
		return fmt.Sprintf("%d/%d", s.Status.ReadyReplicas, *s.Spec.Replicas)
	})
	return &kind.Kind{
		Type:       kind.TypeOf(appsv1.SchemeGroupVersion, defaultStatefulSet),
		Plural:     "statefulsets",
		ShortNames: []string{"sts"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy:   kind.Strategy{NewGeneration: kind.SpecChanged},
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("MaxUnavailableStatefulSet") {
				kind.AlsoDefault(k, defaultMaxUnavailable)
			}
		},
		Subresources: []kind.Subresource{
			kind.ScaleOf(func(s *set) (**int32, int32, string) {
				return &s.Spec.Replicas, s.Status.Replicas, metav1.FormatLabelSelector(s.Spec.Selector)
			}),
			kind.Status(nil),
		},
		Table: kind.Table{Columns: append(kind.TableOf(ready).Columns,
			pods.ContainerColumns(func(s *set) *corev1.PodTemplateSpec { return &s.Spec.Template })...)},
	}
}

func defaultMaxUnavailable(set *appsv1.StatefulSet) {
	if strategy := set.Spec.UpdateStrategy; strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType &&
		strategy.RollingUpdate != nil {
		kind.FillPointer(&strategy.RollingUpdate.MaxUnavailable, intstr.FromInt32(1))
	}
}

func defaultStatefulSet(set *appsv1.StatefulSet) {
	spec := &set.Spec
	kind.FillPointer(&spec.Replicas, 1)
	kind.FillPointer(&spec.RevisionHistoryLimit, defaultRevisionHistory)
	kind.Fill(&spec.PodManagementPolicy, appsv1.OrderedReadyPodManagement)

	// A client that names the type gets no rollingUpdate unless it sends one.
	strategy := &spec.UpdateStrategy
	if strategy.Type == "" {
		strategy.Type = appsv1.RollingUpdateStatefulSetStrategyType
		kind.FillPointer(&strategy.RollingUpdate, appsv1.RollingUpdateStatefulSetStrategy{})
	}
	if strategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && strategy.RollingUpdate != nil {
		kind.FillPointer(&strategy.RollingUpdate.Partition, 0)
	}

	kind.FillPointer(&spec.PersistentVolumeClaimRetentionPolicy, appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})
	retention := spec.PersistentVolumeClaimRetentionPolicy
	kind.Fill(&retention.WhenDeleted, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)
	kind.Fill(&retention.WhenScaled, appsv1.RetainPersistentVolumeClaimRetentionPolicyType)

	pods.DefaultTemplate(&spec.Template)
	for i := range spec.VolumeClaimTemplates {
		claim := &spec.VolumeClaimTemplates[i]
		claim.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "PersistentVolumeClaim"}
		kind.Fill(&claim.Status.Phase, corev1.ClaimPending)
		volumes.DefaultPVCSpec(&claim.Spec)
	}
}
