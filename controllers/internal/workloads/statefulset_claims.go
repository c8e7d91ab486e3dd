package workloads

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func claimKey(template *corev1.PersistentVolumeClaim, pod *corev1.Pod) loop.Key {
	return loop.Key{Namespace: pod.Namespace, Name: template.Name + "-" + pod.Name}
}

func refersToPod(pod *corev1.Pod) func(metav1.OwnerReference) bool {
	return func(reference metav1.OwnerReference) bool {
		return reference.Kind == "Pod" && reference.Name == pod.Name
	}
}

// claimOwners returns the reference, if any, by which the retention policy has a pod's claims collected.
func (m members) claimOwners(pod *corev1.Pod) []metav1.OwnerReference {
	const goes = appsv1.DeletePersistentVolumeClaimRetentionPolicyType
	switch policy := apiutil.Deref(m.Spec.PersistentVolumeClaimRetentionPolicy); {
	case policy.WhenScaled == goes && !m.wants(ordinalOf(m.StatefulSet, pod)):
		return []metav1.OwnerReference{loop.ControllerReference(pod)}
	case policy.WhenDeleted == goes:
		return []metav1.OwnerReference{loop.ControllerReference(m.StatefulSet)}
	default:
		return nil
	}
}

func (c *statefulSetController) createClaim(ctx context.Context, m members, template *corev1.PersistentVolumeClaim, pod *corev1.Pod) error {
	key := claimKey(template, pod)
	_, err := c.claims.Create(ctx, &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: key.Namespace, Name: key.Name, Labels: labels.Merge(template.Labels, m.Spec.Selector.MatchLabels),
		Annotations: template.Annotations, Finalizers: template.Finalizers, OwnerReferences: m.claimOwners(pod),
	}})
	return c.report(m, "Create", "Claim "+key.Name+" Pod "+pod.Name, "success", err)
}

// tendClaims gives the claims of an existing pod their right owners, and makes those that a pending pod lacks.
func (c *statefulSetController) tendClaims(ctx context.Context, m members, ordinal int, pod *corev1.Pod) (err error) {
	for _, template := range m.Spec.VolumeClaimTemplates {
		if claim := c.claims.Get(claimKey(&template, pod)); claim != nil {
			err = c.setClaimOwners(ctx, m, claim, pod)
		} else if m.wants(ordinal) && isActive(pod) && pod.Status.Phase == corev1.PodPending {
			err = c.createClaim(ctx, m, &template, pod)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *statefulSetController) setClaimOwners(ctx context.Context, m members, claim *corev1.PersistentVolumeClaim, pod *corev1.Pod) error {
	owners := withoutOwner(withoutOwner(slices.Clone(claim.OwnerReferences), m.StatefulSet), pod)
	// A claim that another controller has taken is that controller's to delete.
	if metav1.GetControllerOfNoCopy(&metav1.ObjectMeta{OwnerReferences: owners}) == nil {
		owners = append(owners, m.claimOwners(pod)...)
	}
	if equality.Semantic.DeepEqual(owners, claim.OwnerReferences) {
		return nil
	}
	next := claim.DeepCopy()
	next.OwnerReferences = owners
	return c.claims.Update(ctx, next)
}
