// Package volumes validates PersistentVolume and PersistentVolumeClaim, and the volume sources that pods share
// with them, as far as schemas/constraints/core/volumes.yaml cannot.
package volumes

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of PersistentVolume and PersistentVolumeClaim.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{
		rule.For[*corev1.PersistentVolume]{
			Object: validatePV, Warnings: volumeWarnings,
			Update: func(pv, old *corev1.PersistentVolume) field.ErrorList { return validatePVUpdate(p, pv, old) },
			Gated:  func(pv *corev1.PersistentVolume) field.ErrorList { return validateGatedPV(p, pv) },
		},
		rule.For[*corev1.PersistentVolumeClaim]{
			Object: validatePVC, Warnings: claimWarnings,
			Update: func(pvc, old *corev1.PersistentVolumeClaim) field.ErrorList {
				return validatePVCUpdate(p, pvc, old)
			},
			Subresources: map[string]func(claim, old *corev1.PersistentVolumeClaim) field.ErrorList{"status": validatePVCStatus},
		},
	}
}

// ValidateDisks validates the sources that pods and PersistentVolumes have in common.
func ValidateDisks(r *rule.Errors, fc *corev1.FCVolumeSource, flocker *corev1.FlockerVolumeSource, path *field.Path) {
	if fc != nil {
		switch byName, byID := len(fc.TargetWWNs) > 0, len(fc.WWIDs) > 0; {
		case !byName && !byID:
			r.Required(path.Child("fc", "targetWWNs"), "must specify either targetWWNs or wwids, but not both")
		case byName && byID:
			r.Invalid(path.Child("fc", "targetWWNs"), fc.TargetWWNs, "targetWWNs and wwids can not be specified simultaneously")
		case byName && fc.Lun == nil:
			r.Required(path.Child("fc", "lun"), "lun is required if targetWWNs is specified")
		}
	}
	if flocker != nil {
		switch len(rule.SetFields(flocker)) {
		case 0:
			r.Required(path.Child("flocker"), "one of datasetName and datasetUUID is required")
		case 2:
			r.Invalid(path.Child("flocker"), field.OmitValueType{}, "datasetName and datasetUUID can not be specified simultaneously")
		}
	}
}

// ValidateISCSIName limits the name of the interface that a node makes for a custom initiator.
func ValidateISCSIName(r *rule.Errors, volume, portal string, initiator *string, path *field.Path) {
	const maxLength = 64
	if name := volume + ":" + portal; initiator != nil && len(name) > maxLength {
		r.Invalid(path, name, "<volume name>:<iscsi.targetPortal> must be under 64 characters if iscsi.initiatorName is specified")
	}
}

// WarnAboutRetiredSources warns of the volume types that kubelets no longer mount.
func WarnAboutRetiredSources(a *rule.Warnings, union any, path *field.Path) {
	for _, name := range rule.SetFields(union) {
		switch name {
		case "cephfs", "flocker", "gitRepo", "glusterfs", "photonPersistentDisk", "quobyte", "rbd", "scaleIO", "storageos":
			a.Add(path.Child(name), "deprecated, and non-functional on current nodes")
		}
	}
}

func warnAboutClassAnnotation(a *rule.Warnings, annotations map[string]string) {
	if _, has := annotations[corev1.BetaStorageClassAnnotation]; has {
		a.Add(rule.Annotations().Key(corev1.BetaStorageClassAnnotation), `deprecated since v1.8; use "storageClassName" attribute instead`)
	}
}
