package apiutil

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// PodTemplateOf returns the pod template of a built-in kind, or nil if it has none.
func PodTemplateOf(object runtime.Object) *corev1.PodTemplateSpec {
	switch owner := object.(type) {
	case *corev1.PodTemplate:
		return &owner.Template
	case *corev1.ReplicationController:
		return owner.Spec.Template
	case *appsv1.ReplicaSet:
		return &owner.Spec.Template
	case *appsv1.Deployment:
		return &owner.Spec.Template
	case *appsv1.StatefulSet:
		return &owner.Spec.Template
	case *appsv1.DaemonSet:
		return &owner.Spec.Template
	case *batchv1.Job:
		return &owner.Spec.Template
	case *batchv1.CronJob:
		return &owner.Spec.JobTemplate.Spec.Template
	}
	return nil
}
