package apps

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func pvcKey(template *corev1.PersistentVolumeClaim, pod *corev1.Pod) loop.Key {
	return loop.Key{Namespace: pod.Namespace, Name: template.Name + "-" + pod.Name}
}

func refersToPod(pod *corev1.Pod) func(metav1.OwnerReference) bool {
	return func(reference metav1.OwnerReference) bool {
		return reference.Kind == "Pod" && reference.Name == pod.Name
	}
}

// pvcOwners returns the reference, if any, by which the retention policy has a pod's claims collected.
func (s statefulSetState) pvcOwners(pod *corev1.Pod) []metav1.OwnerReference {
	const deletePolicy = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	switch policy := apiutil.Deref(s.Spec.PersistentVolumeClaimRetentionPolicy); {
	case policy.WhenScaled == deletePolicy && !s.inRange(ordinalOf(s.StatefulSet, pod)):
		return []metav1.OwnerReference{loop.ControllerReference(pod)}
	case policy.WhenDeleted == deletePolicy:
		return []metav1.OwnerReference{loop.ControllerReference(s.StatefulSet)}
	default:
		return nil
	}
}

func (c *statefulSetController) createPVC(ctx context.Context, s statefulSetState, template *corev1.PersistentVolumeClaim, pod *corev1.Pod) error {
	key := pvcKey(template, pod)
	_, err := c.pvcs.Create(ctx, &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: labels.Merge(template.Labels, s.Spec.Selector.MatchLabels),
		Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: s.pvcOwners(pod),
	}})
	return c.recordEvent(s, "Create", "Claim "+key.Name+" Pod "+pod.Name, "success", err)
}

// syncPVCs gives the claims of an existing pod their right owners, and makes those that a pending pod lacks.
func (c *statefulSetController) syncPVCs(ctx context.Context, s statefulSetState, ordinal int, pod *corev1.Pod) (err error) {
	for _, template := range s.Spec.VolumeClaimTemplates {
		if pvc := c.pvcs.Get(pvcKey(&template, pod)); pvc != nil {
			err = c.setPVCOwners(ctx, s, pvc, pod)
		} else if s.inRange(ordinal) && workloads.IsPodActive(pod) && pod.Status.Phase == corev1.PodPending {
			err = c.createPVC(ctx, s, &template, pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *statefulSetController) setPVCOwners(ctx context.Context, s statefulSetState, pvc *corev1.PersistentVolumeClaim, pod *corev1.Pod) error {
	owners := workloads.WithoutOwner(workloads.WithoutOwner(slices.Clone(pvc.OwnerReferences), s.StatefulSet), pod)
	// A claim that another controller has taken is that controller's to delete.
	if metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: owners}) == nil {
		owners = append(owners, s.pvcOwners(pod)...)
	}
	if equality.Semantic.DeepEqual(owners, pvc.OwnerReferences) {
		return nil
	}
	next := pvc.DeepCopy()
	next.OwnerReferences = owners
	return c.pvcs.Update(ctx, next)
}
