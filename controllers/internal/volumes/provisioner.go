package volumes

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const provisionerName = "simulated.mini-apiserver.io"

type provisioner struct {
	volumes VolumeIndex
	claims  *loop.Cache[*corev1.PersistentVolumeClaim]
	classes *loop.Cache[*storagev1.StorageClass]
	events  loop.Recorder
}

// Provisioner makes, grows and deletes the volumes of its classes, as a CSI driver would. At each start it adds a
// default class if there is none.
func Provisioner(mgr *loop.Manager) {
	p := &provisioner{NewVolumeIndex(mgr), loop.Watch[*corev1.PersistentVolumeClaim](mgr), loop.Watch[*storagev1.StorageClass](mgr), mgr.Recorder(provisionerName)}
	loop.NewQueue(mgr, "default-storageclass", p.addDefaultClass).Add("standard")
	claims := loop.NewQueue(mgr, "provision", p.syncClaim)
	p.claims.Notify(claims)
	notifyUnbound(mgr, p.classes, claims, anyClass)
	p.volumes.Notify(loop.NewQueue(mgr, "deprovision", func(ctx context.Context, key loop.Key) error {
		if volume := p.volumes.Get(key); isSimulated(volume) && volume.Status.Phase == corev1.VolumeReleased && volume.Spec.ClaimRef != nil &&
			volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && volume.DeletionTimestamp == nil {
			return p.volumes.Delete(ctx, volume)
		}
		return nil
	}))
}

func isSimulated(volume *corev1.PersistentVolume) bool {
	return volume != nil && volume.Annotations[provisionedBy] == provisionerName
}

func (p *provisioner) addDefaultClass(ctx context.Context, name string) error {
	if slices.ContainsFunc(p.classes.All(), apiutil.IsDefaultStorageClass) || p.classes.Get(loop.Key{Name: name}) != nil {
		return nil
	}
	_, err := p.classes.Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Annotations: map[string]string{apiutil.DefaultStorageClassAnnotation: "true"}},
		Provisioner: provisionerName, AllowVolumeExpansion: new(true),
	})
	return err
}

func (p *provisioner) syncClaim(ctx context.Context, key loop.Key) error {
	claim := p.claims.Get(key)
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil
	}
	size := corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()}
	if claim.Spec.VolumeName != "" {
		return p.grow(ctx, claim, size)
	}
	class, name := p.classes.Get(loop.Key{Name: ClassOf(claim)}), "pvc-"+string(claim.UID)
	if class == nil || claim.Annotations[wantedProvisioner] != provisionerName || p.volumes.Get(loop.Key{Name: name}) != nil {
		return nil
	}
	if claim.Spec.Selector != nil {
		p.events.Warning(claim, "ProvisioningFailed", "a claim with a selector can only be bound to an existing volume")
		return nil
	}
	_, err := p.volumes.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: provisionerName}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: provisionerName, VolumeHandle: name}},
			Capacity:               size, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode, ClaimRef: referenceTo(claim),
			StorageClassName: class.Name, PersistentVolumeReclaimPolicy: *class.ReclaimPolicy, MountOptions: class.MountOptions,
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName,
		},
	})
	if err == nil {
		p.events.Normal(claim, "ProvisioningSucceeded", "Successfully provisioned volume %s", name)
	}
	return utilerrors.FilterOut(err, apierrors.IsAlreadyExists)
}

func (p *provisioner) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim, size corev1.ResourceList) error {
	volume := p.volumes.Get(loop.Key{Name: claim.Spec.VolumeName})
	if !isSimulated(volume) || claim.Status.Phase != corev1.ClaimBound || claim.Status.Capacity.Storage().Cmp(*size.Storage()) >= 0 {
		return nil
	}
	volume, claim = volume.DeepCopy(), claim.DeepCopy()
	volume.Spec.Capacity, claim.Status.Capacity = size, size
	if err := p.volumes.Update(ctx, volume); err != nil {
		return err
	}
	return p.claims.UpdateStatus(ctx, claim)
}
