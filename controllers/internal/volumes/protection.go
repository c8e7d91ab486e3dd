package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// Protection lets a deleted claim, volume or attributes class go once nothing uses it.
func Protection(mgr *loop.Manager) {
	claims, volumes, users := loop.Watch[*corev1.PersistentVolumeClaim](mgr), NewVolumeIndex(mgr), podsByClaim(mgr)
	claimQueue := protect(mgr, claims, "kubernetes.io/pvc-protection", func(claim *corev1.PersistentVolumeClaim) bool {
		return slices.ContainsFunc(users.List(loop.KeyOf(claim).String()), func(pod *corev1.Pod) bool { return holds(pod, claim) })
	})
	loop.Watch[*corev1.Pod](mgr).OnChange(func(old, pod *corev1.Pod) {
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

// podsByClaim returns the index of pods by the keys of their claims. It is for set-up.
func podsByClaim(mgr *loop.Manager) *loop.Index[*corev1.Pod] {
	return loop.Watch[*corev1.Pod](mgr).Index("claim", func(pod *corev1.Pod) (keys []string) {
		for _, key := range apiutil.PodPVCs(pod) {
			keys = append(keys, key.String())
		}
		return keys
	})
}

// holds reports whether a pod keeps one of its claims from being deleted. A scheduled pod does so for as long as it
// exists, except that it lets go of an ephemeral volume once it has shut down, since it may be waiting for that claim.
func holds(pod *corev1.Pod, claim *corev1.PersistentVolumeClaim) bool {
	namesClaim := func(volume corev1.Volume) bool {
		return volume.PersistentVolumeClaim != nil && volume.PersistentVolumeClaim.ClaimName == claim.Name
	}
	isShutDown := ptr.Equal(pod.DeletionGracePeriodSeconds, new(int64(0)))
	return pod.Spec.NodeName != "" &&
		(slices.ContainsFunc(pod.Spec.Volumes, namesClaim) || !isShutDown && metav1.IsControlledBy(claim, pod))
}

// protect keeps a finalizer on each object until it is terminating and not in use.
func protect[T loop.Object](mgr *loop.Manager, cache *loop.Cache[T], finalizer string, isInUse func(T) bool) *loop.Queue[loop.Key] {
	queue := loop.NewQueue(mgr, finalizer, func(ctx context.Context, key loop.Key) error {
		var none T
		object := cache.Get(key)
		if object == none {
			return nil
		}
		finalizers := object.GetFinalizers()
		switch terminating, protected := object.GetDeletionTimestamp() != nil, slices.Contains(finalizers, finalizer); {
		case !terminating && !protected:
			finalizers = append(slices.Clip(finalizers), finalizer)
		case terminating && protected && !isInUse(object):
			finalizers = apiutil.Without(finalizers, finalizer)
		default:
			return nil
		}
		object = object.DeepCopyObject().(T)
		object.SetFinalizers(finalizers)
		return cache.Update(ctx, object)
	})
	cache.Notify(queue)
	return queue
}
