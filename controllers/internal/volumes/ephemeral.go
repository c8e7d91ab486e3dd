package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// Ephemeral makes the claims that pods describe in their ephemeral volumes.
func Ephemeral(mgr *loop.Manager) {
	pods, claims, events := loop.Watch[*corev1.Pod](mgr), loop.Watch[*corev1.PersistentVolumeClaim](mgr), mgr.Recorder("ephemeral_volume")
	queue := loop.NewQueue(mgr, "ephemeral-volume", func(ctx context.Context, key loop.Key) error {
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
					OwnerReferences: []metav1.OwnerReference{loop.ControllerReference(pod)},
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
