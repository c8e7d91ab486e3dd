package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// Protection lets a deleted claim, volume or attributes class go once nothing uses it.
func Protection(h *loop.Hub) {
	pods, claims, volumes := loop.Watch[*corev1.Pod](h), loop.Watch[*corev1.PersistentVolumeClaim](h), NewStock(h)
	users := pods.Index("claim", func(pod *corev1.Pod) (keys []string) {
		for _, key := range loop.ClaimsOf(pod) {
			if pod.Spec.NodeName != "" && (pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0) {
				keys = append(keys, key.String())
			}
		}
		return keys
	})
	claimQueue := protect(h, claims, "kubernetes.io/pvc-protection", func(claim *corev1.PersistentVolumeClaim) bool {
		return users.Count(loop.KeyOf(claim).String()) > 0
	})
	pods.OnChange(func(old, pod *corev1.Pod) {
		if old != nil && (pod == nil || pod.DeletionTimestamp != nil) {
			for _, key := range loop.ClaimsOf(old) {
				claimQueue.Add(key)
			}
		}
	})

	protect(h, volumes.Cache, "kubernetes.io/pv-protection", func(volume *corev1.PersistentVolume) bool {
		return volume.Status.Phase == corev1.VolumeBound
	})

	classOfClaim := func(claim *corev1.PersistentVolumeClaim) string {
		return ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
	}
	classOfVolume := func(volume *corev1.PersistentVolume) string {
		return ptr.Deref(volume.Spec.VolumeAttributesClassName, "")
	}
	classQueue := protect(h, loop.Watch[*storagev1.VolumeAttributesClass](h), "kubernetes.io/vac-protection", func(class *storagev1.VolumeAttributesClass) bool {
		return slices.ContainsFunc(claims.All(), func(claim *corev1.PersistentVolumeClaim) bool { return classOfClaim(claim) == class.Name }) ||
			slices.ContainsFunc(volumes.All(), func(volume *corev1.PersistentVolume) bool { return classOfVolume(volume) == class.Name })
	})
	claims.OnEither(func(claim *corev1.PersistentVolumeClaim) { classQueue.Add(loop.Key{Name: classOfClaim(claim)}) })
	volumes.OnEither(func(volume *corev1.PersistentVolume) { classQueue.Add(loop.Key{Name: classOfVolume(volume)}) })
}

// protect takes off a finalizer that admission has put on.
func protect[T loop.Object](h *loop.Hub, cache *loop.Cache[T], finalizer string, isInUse func(T) bool) *loop.Queue[loop.Key] {
	queue := loop.NewQueue(h, finalizer, func(ctx context.Context, key loop.Key) error {
		var none T
		object := cache.Get(key)
		if object == none || object.GetDeletionTimestamp() == nil || !slices.Contains(object.GetFinalizers(), finalizer) || isInUse(object) {
			return nil
		}
		object = object.DeepCopyObject().(T)
		object.SetFinalizers(slices.DeleteFunc(object.GetFinalizers(), func(name string) bool { return name == finalizer }))
		return cache.Update(ctx, object)
	})
	cache.Notify(queue)
	return queue
}

// Ephemeral makes the claims that pods describe in their ephemeral volumes.
func Ephemeral(h *loop.Hub) {
	pods, claims, events := loop.Watch[*corev1.Pod](h), loop.Watch[*corev1.PersistentVolumeClaim](h), h.Recorder("ephemeral_volume")
	queue := loop.NewQueue(h, "ephemeral-volume", func(ctx context.Context, key loop.Key) error {
		pod := pods.Get(key)
		if pod == nil || pod.DeletionTimestamp != nil {
			return nil
		}
		for _, volume := range pod.Spec.Volumes {
			if volume.Ephemeral == nil {
				continue
			}
			name, template := ephemeral.VolumeClaimName(pod, &volume), volume.Ephemeral.VolumeClaimTemplate
			var err error
			if claim := claims.Get(loop.Key{Namespace: pod.Namespace, Name: name}); claim != nil {
				err = ephemeral.VolumeIsForPod(pod, claim)
			} else {
				_, err = claims.Create(ctx, &corev1.PersistentVolumeClaim{Spec: template.Spec, ObjectMeta: metav1.ObjectMeta{
					Namespace: pod.Namespace, Name: name, Labels: template.Labels, Annotations: template.Annotations,
					OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(pod, pod.GroupVersionKind())},
				}})
			}
			if err != nil {
				events.Warning(pod, "FailedBinding", "ephemeral volume %s: %v", volume.Name, err)
				return err
			}
		}
		return nil
	})
	pods.OnChange(func(old, pod *corev1.Pod) {
		if old == nil && slices.ContainsFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Ephemeral != nil }) {
			queue.Add(loop.KeyOf(pod))
		}
	})
	claims.OnChange(func(old, claim *corev1.PersistentVolumeClaim) {
		if claim == nil {
			if owner := metav1.GetControllerOfNoCopy(old); owner != nil && owner.Kind == "Pod" {
				queue.Add(loop.Key{Namespace: old.Namespace, Name: owner.Name})
			}
		}
	})
}
