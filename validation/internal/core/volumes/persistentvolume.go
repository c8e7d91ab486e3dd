package volumes

import (
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validatePV(volume *corev1.PersistentVolume) field.ErrorList {
	spec, at := &volume.Spec, rule.Spec()
	r := rule.Errors{List: ValidateSource(volume.Name, spec, at)}
	size, sized := spec.Capacity[corev1.ResourceStorage]
	switch {
	case len(spec.Capacity) == 0:
		r.Required(at.Child("capacity"), "")
	case !sized || len(spec.Capacity) > 1:
		r.Add(field.NotSupported(at.Child("capacity"), rule.ResourceNames(spec.Capacity), []string{"storage"}))
	case size.Sign() <= 0:
		r.Invalid(at.Child("capacity").Key("storage"), size.String(), "must be greater than zero")
	}
	if spec.NodeAffinity != nil {
		r.Add(nodeselector.Validate(spec.NodeAffinity.Required, at.Child("nodeAffinity", "required"))...)
	} else if spec.Local != nil {
		r.Required(at.Child("nodeAffinity"), "Local volume requires node affinity")
	}
	if spec.HostPath != nil && path.Clean(spec.HostPath.Path) == "/" && spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		r.Forbidden(at.Child("persistentVolumeReclaimPolicy"), "may not be 'recycle' for a hostPath mount of '/'")
	}
	if _, annotated := volume.Annotations[corev1.MountOptionAnnotation]; annotated && spec.HostPath != nil {
		r.Forbidden(rule.Annotations().Child(corev1.MountOptionAnnotation),
			"may not specify mount options for this volume type")
	}
	return r.List
}

func validateGatedPV(p profile.Profile, pv *corev1.PersistentVolume) field.ErrorList {
	errs := nodeselector.ValidateValues(p, apiutil.Deref(pv.Spec.NodeAffinity).Required,
		rule.Spec("nodeAffinity", "required"))
	if pv.Spec.VolumeAttributesClassName != nil && pv.Spec.CSI == nil && p.Enabled("VolumeAttributesClass") {
		errs = append(errs, field.Required(rule.Spec("csi"),
			"has to be specified when using volumeAttributesClassName"))
	}
	return errs
}

// ValidateSource validates how a volume is reached.
func ValidateSource(name string, spec *corev1.PersistentVolumeSpec, at *field.Path) field.ErrorList {
	var r rule.Errors
	validateAccessModes(&r, spec.AccessModes, at.Child("accessModes"))
	r.ExactlyOne(&spec.PersistentVolumeSource, "volume type", at, "hostPath")
	ValidateDisks(&r, spec.FC, spec.Flocker, at)
	if source := spec.ISCSI; source != nil {
		ValidateISCSIName(&r, name, source.TargetPortal, source.InitiatorName, at.Child("iscsi", "targetPortal"))
	}
	return r.List
}

func validateAccessModes(r *rule.Errors, modes []corev1.PersistentVolumeAccessMode, at *field.Path) {
	known := []corev1.PersistentVolumeAccessMode{corev1.ReadOnlyMany, corev1.ReadWriteMany, corev1.ReadWriteOnce, corev1.ReadWriteOncePod}
	for _, mode := range modes {
		if !slices.Contains(known, mode) {
			r.Add(field.NotSupported(at, mode, known))
		} else if mode != corev1.ReadWriteOncePod && slices.Contains(modes, corev1.ReadWriteOncePod) {
			r.Forbidden(at, "may not use ReadWriteOncePod with other access modes")
		}
	}
}

func validatePVUpdate(p profile.Profile, volume, old *corev1.PersistentVolume) field.ErrorList {
	var r rule.Errors
	source := volume.Spec.PersistentVolumeSource.DeepCopy()
	if source.CSI != nil && old.Spec.CSI != nil && old.Spec.CSI.ControllerExpandSecretRef == nil {
		source.CSI.ControllerExpandSecretRef = nil // it can be added, so that an old volume can grow
	}
	if !rule.Equal(source, &old.Spec.PersistentVolumeSource) {
		r.Forbidden(rule.Spec("persistentvolumesource"), "spec.persistentvolumesource is immutable after creation")
	}
	r.Add(rule.Immutable(volume.Spec.VolumeMode, old.Spec.VolumeMode, field.NewPath("volumeMode"))...)
	if before := old.Spec.NodeAffinity; before != nil && !p.Enabled("MutablePVNodeAffinity") &&
		!rule.Equal(volume.Spec.NodeAffinity, before) &&
		!rule.Equal(volume.Spec.NodeAffinity, withCurrentLabels(before)) {
		r.Invalid(field.NewPath("nodeAffinity"), volume.Spec.NodeAffinity, "field is immutable, except for updating from beta label to GA")
	}
	if !rule.Equal(volume.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName) &&
		!p.Enabled("VolumeAttributesClass") {
		r.Forbidden(rule.Spec("volumeAttributesClassName"),
			"update is forbidden when the VolumeAttributesClass feature gate is disabled")
	}
	if old.Spec.VolumeAttributesClassName != nil && volume.Spec.VolumeAttributesClassName == nil {
		r.Forbidden(rule.Spec("volumeAttributesClassName"), "update from non-nil value to nil is forbidden")
	}
	return r.List
}

// withCurrentLabels returns the affinity with each deprecated node label replaced by its successor.
func withCurrentLabels(affinity *corev1.VolumeNodeAffinity) *corev1.VolumeNodeAffinity {
	affinity = affinity.DeepCopy()
	for _, term := range apiutil.Deref(affinity.Required).NodeSelectorTerms {
		for i, wanted := range term.MatchExpressions {
			if successor := nodeselector.Successor(wanted.Key); successor != "" {
				term.MatchExpressions[i].Key = successor
			}
		}
	}
	return affinity
}

func volumeWarnings(volume, _ *corev1.PersistentVolume, subresource string) []string {
	if subresource != "" {
		return nil
	}
	var a rule.Warnings
	warnAboutClassAnnotation(&a, volume.Annotations)
	if volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimRecycle {
		a.Add(rule.Spec("persistentVolumeReclaimPolicy"), "the Recycle policy is deprecated; use dynamic provisioning instead")
	}
	nodeselector.Warn(&a, apiutil.Deref(volume.Spec.NodeAffinity).Required, rule.Spec("nodeAffinity", "required"))
	WarnAboutRetiredSources(&a, &volume.Spec.PersistentVolumeSource, rule.Spec())
	return a
}
