package pods

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func checkVolume(volume *corev1.PersistentVolume) field.ErrorList {
	spec, at := &volume.Spec, rule.Spec()
	r := report{VolumeSpec(volume.Name, spec, at)}
	size, sized := spec.Capacity[corev1.ResourceStorage]
	switch {
	case len(spec.Capacity) == 0:
		r.required(at.Child("capacity"), "")
	case !sized || len(spec.Capacity) > 1:
		r.add(field.NotSupported(at.Child("capacity"), namesIn(spec.Capacity), []string{"storage"}))
	case size.Sign() <= 0:
		r.invalid(at.Child("capacity").Key("storage"), size.String(), "must be greater than zero")
	}
	if spec.NodeAffinity != nil {
		r.add(NodeSelector(spec.NodeAffinity.Required, at.Child("nodeAffinity", "required"))...)
	} else if spec.Local != nil {
		r.required(at.Child("nodeAffinity"), "Local volume requires node affinity")
	}
	if spec.HostPath != nil && path.Clean(spec.HostPath.Path) == "/" && spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		r.forbidden(at.Child("persistentVolumeReclaimPolicy"), "may not be 'recycle' for a hostPath mount of '/'")
	}
	if spec.VolumeAttributesClassName != nil && spec.CSI == nil {
		r.required(at.Child("csi"), "has to be specified when using volumeAttributesClassName")
	}
	return r.errs
}

// VolumeSpec judges how a volume is reached.
func VolumeSpec(name string, spec *corev1.PersistentVolumeSpec, at *field.Path) field.ErrorList {
	var r report
	r.accessModes(spec.AccessModes, at.Child("accessModes"))
	r.exactlyOne(&spec.PersistentVolumeSource, "volume type", at, "hostPath")
	r.disks(spec.FC, spec.Flocker, at)
	if source := spec.ISCSI; source != nil {
		r.iscsiName(name, source.TargetPortal, source.InitiatorName, at.Child("iscsi", "targetPortal"))
	}
	return r.errs
}

func (r *report) accessModes(modes []corev1.PersistentVolumeAccessMode, at *field.Path) {
	known := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod}
	for _, mode := range modes {
		if !slices.Contains(known, mode) {
			r.add(field.NotSupported(at, mode, known))
		} else if mode != corev1.ReadWriteOncePod && slices.Contains(modes, corev1.ReadWriteOncePod) {
			r.forbidden(at, "may not use ReadWriteOncePod with other access modes")
		}
	}
}

func checkVolumeUpdate(volume, old *corev1.PersistentVolume) field.ErrorList {
	var r report
	source := volume.Spec.PersistentVolumeSource.DeepCopy()
	if source.CSI != nil && old.Spec.CSI != nil && old.Spec.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil // it can be added, so that an old volume can grow
	}
	if !same(source, &old.Spec.PersistentVolumeSource) {
		r.forbidden(rule.Spec("persistentvolumesource"), "spec.persistentvolumesource is immutable after creation")
	}
	r.add(rule.Immutable(volume.Spec.VolumeMode, old.Spec.VolumeMode, field.NewPath("volumeMode"))...)
	if before := old.Spec.NodeAffinity; before != nil && !same(volume.Spec.NodeAffinity, before) && !same(volume.Spec.NodeAffinity, withCurrentLabels(before)) {
		r.invalid(field.NewPath("nodeAffinity"), volume.Spec.NodeAffinity, "field is immutable, except for updating from beta label to GA")
	}
	if old.Spec.VolumeAttributesClassName != nil && volume.Spec.VolumeAttributesClassName == nil {
		r.forbidden(rule.Spec("volumeAttributesClassName"), "update from non-nil value to nil is forbidden")
	}
	return r.errs
}

// withCurrentLabels returns the affinity with each deprecated node label replaced by its successor.
func withCurrentLabels(affinity *corev1.VolumeNodeAffinity) *corev1.VolumeNodeAffinity {
	affinity = affinity.DeepCopy()
	for _, term := range apiutil.Deref(affinity.Required).NodeSelectorTerms {
		for i, wanted := range term.MatchExpressions {
			if successor := successorOf(wanted.Key); successor != "" {
				term.MatchExpressions[i].Key = successor
			}
		}
	}
	return affinity
}
