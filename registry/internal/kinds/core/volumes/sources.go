package volumes

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// DefaultSource sets the defaults of a pod's volume, except for the sources that refer to the pod's own
// fields or to an image.
func DefaultSource(source *corev1.VolumeSource) {
	kind.Fill(source, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
	defaultHostPath(source.HostPath)
	defaultAzureDisk(source.AzureDisk)
	if s := source.Secret; s != nil {
		kind.FillPointer(&s.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
	}
	if s := source.ConfigMap; s != nil {
		kind.FillPointer(&s.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode)
	}
	if s := source.Ephemeral; s != nil && s.VolumeClaimTemplate != nil {
		DefaultPVCSpec(&s.VolumeClaimTemplate.Spec)
	}
	if s := source.ISCSI; s != nil {
		kind.Fill(&s.ISCSIInterface, defaultISCSIInterface)
	}
	if s := source.RBD; s != nil {
		defaultRBD(&s.RBDPool, &s.RadosUser, &s.Keyring)
	}
	if s := source.ScaleIO; s != nil {
		defaultScaleIO(&s.StorageMode, &s.FSType)
	}
}

// defaultPersistentSource is DefaultSource for a PersistentVolume, many of whose sources have types of their own.
func defaultPersistentSource(source *corev1.PersistentVolumeSource) {
	defaultHostPath(source.HostPath)
	defaultAzureDisk(source.AzureDisk)
	if s := source.ScaleIO; s != nil {
		defaultScaleIO(&s.StorageMode, &s.FSType)
	}
	if s := source.RBD; s != nil {
		defaultRBD(&s.RBDPool, &s.RadosUser, &s.Keyring)
	}
	if s := source.ISCSI; s != nil {
		kind.Fill(&s.ISCSIInterface, defaultISCSIInterface)
	}
}

const defaultISCSIInterface = "default"

func defaultHostPath(source *corev1.HostPathVolumeSource) {
	if source != nil {
		kind.FillPointer(&source.Type, corev1.HostPathUnset)
	}
}

func defaultAzureDisk(source *corev1.AzureDiskVolumeSource) {
	if source != nil {
		kind.FillPointer(&source.CachingMode, corev1.AzureDataDiskCachingReadWrite)
		kind.FillPointer(&source.Kind, corev1.AzureSharedBlobDisk)
		kind.FillPointer(&source.FSType, "ext4")
		kind.FillPointer(&source.ReadOnly, false)
	}
}

func defaultRBD(pool, user, keyring *string) {
	kind.Fill(pool, "rbd")
	kind.Fill(user, "admin")
	kind.Fill(keyring, "/etc/ceph/keyring")
}

func defaultScaleIO(storageMode, fsType *string) {
	kind.Fill(storageMode, "ThinProvisioned")
	kind.Fill(fsType, "xfs")
}
