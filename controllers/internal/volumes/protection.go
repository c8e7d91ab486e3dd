package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// Protection lets a deleted claim, volume or attributes class go once nothing uses it.
func Protection(mgr *loop.Manager) {
	pods, claims, volumes := loop.Watch[*corev1.Pod](mgr), loop.Watch[*corev1.PersistentVolumeClaim](mgr), NewVolumeIndex(mgr)
	users := pods.Index("claim", func(pod *corev1.Pod) (keys []string) {
		for _, key := range apiutil.PodPVCs(pod) {
			if pod.Spec.NodeName != "" && (pod.DeletionGracePeriodSeconds == nil || *pod.DeletionGracePeriodSeconds > 0) {
				keys = append(keys, key.String())
			}
		}
		return keys
	})
	claimQueue := protect(mgr, claims, "kubernetes.io/pvc-protection", func(claim *corev1.PersistentVolumeClaim) bool {
		return users.Count(loop.KeyOf(claim).String()) > 0
	})
	pods.OnChange(func(old, pod *corev1.Pod) {
		if old != nil && (pod == nil || pod.DeletionTimestamp != nil) {
			for _, key := range apiutil.PodPVCs(old) {
				claimQueue.Add(key)
			}
		}
	})

	protect(mgr, volumes.Cache, "kubernetes.io/pv-protection", func(volume *corev1.PersistentVolume) bool {
		return volume.Status.Phase == corev1.VolumeBound
	})

	classOfClaim := func(claim *corev1.PersistentVolumeClaim) string {
		return ptr.Deref(claim.Spec.VolumeAttributesClassName, "")
	}
	classOfVolume := func(volume *corev1.PersistentVolume) string {
		return ptr.Deref(volume.Spec.VolumeAttributesClassName, "")
	}
	classQueue := protect(mgr, loop.Watch[*storagev1.VolumeAttributesClass](mgr), "kubernetes.io/vac-protection", func(class *storagev1.VolumeAttributesClass) bool {
		return slices.ContainsFunc(claims.All(), func(claim *corev1.PersistentVolumeClaim) bool { return classOfClaim(claim) == class.Name }) ||
			slices.ContainsFunc(volumes.All(), func(volume *corev1.PersistentVolume) bool { return classOfVolume(volume) == class.Name })
	})
	claims.OnEither(func(claim *corev1.PersistentVolumeClaim) { classQueue.Add(loop.Key{Name: classOfClaim(claim)}) })
	volumes.OnEither(func(volume *corev1.PersistentVolume) { classQueue.Add(loop.Key{Name: classOfVolume(volume)}) })
}

// protect takes off a finalizer that admission has put on.
func protect[T loop.Object](mgr *loop.Manager, cache *loop.Cache[T], finalizer string, isInUse func(T) bool) *loop.Queue[loop.Key] {
	queue := loop.NewQueue(mgr, finalizer, func(ctx context.Context, key loop.Key) error {
		var none T
		object := cache.Get(key)
		if object == none || object.GetDeletionTimestamp() == nil || !slices.Contains(object.GetFinalizers(), finalizer) || isInUse(object) {
			return nil
		}
		object = object.DeepCopyObject().(T)
		object.SetFinalizers(apiutil.Without(object.GetFinalizers(), finalizer))
		return cache.Update(ctx, object)
	})
	cache.Notify(queue)
	return queue
}
