package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const deletePVCs = appsv1.DeletePersistentVolumeClaimRetentionPolicyType

func pvcKey(template *corev1.PersistentVolumeClaim, pod *corev1.Pod) loop.Key {
	return loop.Key{Namespace: pod.Namespace, Name: template.Name + "-" + pod.Name}
}

// onPVCChange finds the StatefulSet by the PVC's name, TEMPLATE-STATEFULSET-ORDINAL, whose parts may have dashes too.
func (c *statefulSetController) onPVCChange(old, current *corev1.PersistentVolumeClaim) {
	pvc := cmp.Or(current, old)
	parts := strings.Split(pvc.Name, "-")
	last := len(parts) - 1
	ordinal, err := strconv.Atoi(parts[last])
	for i := 1; i < last && err == nil; i++ {
		if sts := c.Objects.Get(loop.Key{Namespace: pvc.Namespace, Name: strings.Join(parts[i:last], "-")}); sts != nil {
			c.ordinals.Touch(sts, ordinal)
			if current == nil { // a pod may be waiting for it to go
				c.Queue.Add(loop.KeyOf(sts))
			}
		}
	}
}

func (s statefulSetState) hasStorage(pod *corev1.Pod) bool {
	return !slices.ContainsFunc(s.Spec.VolumeClaimTemplates, func(template corev1.PersistentVolumeClaim) bool {
		volume := apiutil.Find(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		return volume == nil || apiutil.Deref(volume.PersistentVolumeClaim).ClaimName != pvcKey(&template, pod).Name
	})
}

func (s statefulSetState) setStorage(pod *corev1.Pod) {
	var volumes []corev1.Volume
	for _, template := range s.Spec.VolumeClaimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name })
		volumes = append(volumes, corev1.Volume{Name: template.Name, VolumeSource: corev1.VolumeSource{
			PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: pvcKey(&template, pod).Name},
		}})
	}
	pod.Spec.Volumes = append(volumes, pod.Spec.Volumes...)
}

// pvcsOf returns those of a pod's PVCs that exist.
func (c *statefulSetController) pvcsOf(s statefulSetState, pod *corev1.Pod) (pvcs []*corev1.PersistentVolumeClaim) {
	for _, template := range s.Spec.VolumeClaimTemplates {
		if pvc := c.pvcs.Get(pvcKey(&template, pod)); pvc != nil {
			pvcs = append(pvcs, pvc)
		}
	}
	return pvcs
}

func (c *statefulSetController) lacksPVCs(s statefulSetState, pod *corev1.Pod) bool {
	isStaying := func(pvc *corev1.PersistentVolumeClaim) bool { return pvc.DeletionTimestamp == nil }
	return int(apiutil.Count(c.pvcsOf(s, pod), isStaying)) < len(s.Spec.VolumeClaimTemplates)
}

func (c *statefulSetController) createPVCs(ctx context.Context, s statefulSetState, pod *corev1.Pod) error {
	var errs []error
	for _, template := range s.Spec.VolumeClaimTemplates {
		key := pvcKey(&template, pod)
		if pvc := c.pvcs.Get(key); pvc != nil {
			if pvc.DeletionTimestamp != nil {
				errs = append(errs, fmt.Errorf("pvc %s is being deleted", pvc.Name))
			}
			continue
		}
		pvc := template.DeepCopy()
		pvc.Namespace, pvc.Name = key.Namespace, key.Name
		pvc.Labels = labels.Merge(template.Labels, s.Spec.Selector.MatchLabels)
		pvc.OwnerReferences, _ = s.pvcOwners(pvc, pod)
		_, err := c.pvcs.Create(ctx, pvc)
		errs = append(errs, c.recordEvent(s, "Create", "Claim "+key.Name+" Pod "+pod.Name, "success", err))
	}
	return errors.Join(errs...)
}

func (s statefulSetState) retentionPolicy() appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy {
	return apiutil.Deref(s.Spec.PersistentVolumeClaimRetentionPolicy)
}

// hasStalePVC reports whether a pod that is yet to be created has a PVC that is to go with its predecessor.
func (c *statefulSetController) hasStalePVC(s statefulSetState, pod *corev1.Pod) bool {
	return s.retentionPolicy().WhenScaled == deletePVCs &&
		slices.ContainsFunc(c.pvcsOf(s, pod), func(pvc *corev1.PersistentVolumeClaim) bool {
			return slices.ContainsFunc(pvc.OwnerReferences, func(ref metav1.OwnerReference) bool {
				return ref.APIVersion == "v1" && ref.Kind == "Pod" && ref.Name == pod.Name
			})
		})
}

// pvcOwners returns the references by which the retention policy has a PVC collected, after those of other owners.
// A PVC that has another controller is that controller's to delete, which is a conflict if the policy says Delete.
func (s statefulSetState) pvcOwners(
	pvc *corev1.PersistentVolumeClaim, pod *corev1.Pod,
) (owners []metav1.OwnerReference, conflict bool) {
	toSet := loop.ControllerReference(s.StatefulSet)
	toPod := *metav1.NewControllerRef(pod, corev1.SchemeGroupVersion.WithKind("Pod"))
	policy := s.retentionPolicy()
	deletes := policy.WhenScaled == deletePVCs || policy.WhenDeleted == deletePVCs
	for _, ref := range pvc.OwnerReferences {
		own := apiutil.Find([]metav1.OwnerReference{toSet, toPod}, func(own metav1.OwnerReference) bool {
			return own.APIVersion == ref.APIVersion && own.Kind == ref.Kind && own.Name == ref.Name
		})
		if own == nil {
			owners = append(owners, ref)
			conflict = conflict || deletes && ptr.Deref(ref.Controller, false)
		} else if own.UID != ref.UID {
			return pvc.OwnerReferences, deletes // it is to go with an earlier StatefulSet or pod of this name
		}
	}
	switch {
	case conflict:
	case policy.WhenScaled == deletePVCs && !s.inRange(ordinalOf(s.StatefulSet, pod)):
		owners = append(owners, toPod)
	case policy.WhenDeleted == deletePVCs:
		owners = append(owners, toSet)
	}
	if len(owners) == len(pvc.OwnerReferences) && containsAll(pvc.OwnerReferences, owners) {
		return pvc.OwnerReferences, conflict // whatever their order
	}
	return owners, conflict
}

func containsAll(references, wanted []metav1.OwnerReference) bool {
	return !slices.ContainsFunc(wanted, func(a metav1.OwnerReference) bool {
		return !slices.ContainsFunc(references, func(b metav1.OwnerReference) bool {
			return a.UID == b.UID && ptr.Equal(a.Controller, b.Controller)
		})
	})
}

// pvcsToUpdate returns copies of the PVCs whose owners are not as the retention policy says, put right.
func (c *statefulSetController) pvcsToUpdate(s statefulSetState, pod *corev1.Pod) (pvcs []*corev1.PersistentVolumeClaim) {
	for _, pvc := range c.pvcsOf(s, pod) {
		if owners, _ := s.pvcOwners(pvc, pod); !equality.Semantic.DeepEqual(owners, pvc.OwnerReferences) {
			next := pvc.DeepCopy()
			next.OwnerReferences = owners
			pvcs = append(pvcs, next)
		}
	}
	return pvcs
}

func (c *statefulSetController) hasWrongPVCOwners(s statefulSetState, pod *corev1.Pod) bool {
	return len(c.pvcsToUpdate(s, pod)) > 0
}

func (c *statefulSetController) updatePVCOwners(ctx context.Context, s statefulSetState, pod *corev1.Pod) error {
	return loop.Each(c.pvcsToUpdate(s, pod), func(pvc *corev1.PersistentVolumeClaim) error {
		return c.pvcs.Update(ctx, pvc)
	})
}

func (c *statefulSetController) warnOfConflictingControllers(s statefulSetState, pod *corev1.Pod) {
	for _, pvc := range c.pvcsOf(s, pod) {
		if _, conflict := s.pvcOwners(pvc, pod); conflict {
			c.Events.Warning(s.StatefulSet, "ConflictingController",
				"PersistentVolumeClaim %s has a conflicting OwnerReference, so the retention policy is ignored for it", pvc.Name)
		}
	}
}
