package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/lists"
	"github.com/mini-apiserver/mini-apiserver/internal/podstate"
)

// Protection lets a deleted claim, volume or attributes class go once nothing uses it.
func Protection(h *loop.Hub) {
	pods, claims, volumes := loop.Watch[*corev1.Pod](h), loop.Watch[*corev1.PersistentVolumeClaim](h), NewStock(h)
	users := pods.Index("claim", func(pod *corev1.Pod) (keys []string) {
		for _, key := range podstate.Claims(pod) {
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
			for _, key := range podstate.Claims(old) {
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
		object.SetFinalizers(lists.Without(object.GetFinalizers(), finalizer))
		return cache.Update(ctx, object)
	})
	cache.Notify(queue)
	return queue
}
