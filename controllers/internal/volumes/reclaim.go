package volumes

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// syncVolume keeps a volume's phase in line with its claim.
func (b *binder) syncVolume(ctx context.Context, key loop.Key) error {
	volume := b.volumes.Get(key)
	if volume == nil {
		return nil
	}
	volume = volume.DeepCopy()
	if volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID == "" {
		return b.setPhase(ctx, volume, corev1.VolumeAvailable, "")
	}
	// Releasing cannot be undone, so it does not go by the cache.
	claim, err := b.claims.Fetch(ctx, claimKeyOf(volume))
	switch {
	case apierrors.IsNotFound(err) || err == nil && claim.UID != volume.Spec.ClaimRef.UID:
		return b.reclaim(ctx, volume)
	case err != nil || claim.Spec.VolumeName == "":
		return err
	case claim.Spec.VolumeName == volume.Name:
		return b.setPhase(ctx, volume, corev1.VolumeBound, "")
	case metav1.HasAnnotation(volume.ObjectMeta, provisionedBy) && volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete:
		return b.reclaim(ctx, volume) // made for a claim that took another
	default:
		return b.free(ctx, volume)
	}
}

// reclaim leaves deleting to the volume's provisioner, if it has one.
func (b *binder) reclaim(ctx context.Context, volume *corev1.PersistentVolume) error {
	policy, hostPath := volume.Spec.PersistentVolumeReclaimPolicy, volume.Spec.HostPath
	var failure string
	switch {
	case policy == corev1.PersistentVolumeReclaimRecycle && volume.Status.Phase == corev1.VolumeReleased:
		return b.free(ctx, volume)
	case policy != corev1.PersistentVolumeReclaimDelete || volume.Spec.CSI != nil || metav1.HasAnnotation(volume.ObjectMeta, provisionedBy):
		return b.setPhase(ctx, volume, corev1.VolumeReleased, "")
	case hostPath == nil:
		failure = fmt.Sprintf("error getting deleter volume plugin for volume %q: no deletable volume plugin matched", volume.Name)
	case !strings.Contains(hostPath.Path, "/tmp/"):
		failure = "host_path deleter only supports /tmp/.+ but received provided " + hostPath.Path
	case volume.Status.Phase != corev1.VolumeReleased:
		return b.setPhase(ctx, volume, corev1.VolumeReleased, "")
	default:
		return b.volumes.Delete(ctx, volume) // the object alone: no file is touched
	}
	if volume.Status.Phase != corev1.VolumeFailed {
		b.events.Warning(volume, "VolumeFailedDelete", "%s", failure)
	}
	return b.setPhase(ctx, volume, corev1.VolumeFailed, failure)
}

// free makes a volume available again. A reservation that a user made stays, for the next claim of that name.
func (b *binder) free(ctx context.Context, volume *corev1.PersistentVolume) error {
	volume.Spec.ClaimRef.UID = ""
	if metav1.HasAnnotation(volume.ObjectMeta, boundByController) {
		volume.Spec.ClaimRef = nil
		delete(volume.Annotations, boundByController)
	}
	return b.volumes.Update(ctx, volume)
}

func (b *binder) setPhase(ctx context.Context, volume *corev1.PersistentVolume, phase corev1.PersistentVolumePhase, message string) error {
	if volume.Status.Phase == phase {
		return nil
	}
	volume.Status.Phase, volume.Status.Message = phase, message
	return b.volumes.UpdateStatus(ctx, volume)
}
