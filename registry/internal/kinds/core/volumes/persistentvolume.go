package volumes

import (
	"cmp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func persistentVolumes() *kind.Kind {
	type volume = *corev1.PersistentVolume
	return &kind.Kind{
		Type:         kind.TypeOf(corev1.SchemeGroupVersion, defaultPV),
		Plural:       "persistentvolumes",
		ShortNames:   []string{"pv"},
		Strategy:     kind.Strategy{Prepare: kind.Typed(preparePV)},
		Deletion:     kind.Deletion{ReturnsObject: true},
		Subresources: []kind.Subresource{kind.Status(kind.Typed(preparePVStatus))},
		Table: kind.Table{Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Capacity", "The volume's size.", func(v volume) string { return v.Spec.Capacity.Storage().String() }),
			kind.Cells("Access Modes", "How it can be mounted.", func(v volume) string { return accessModesCell(v.Spec.AccessModes) }),
			kind.Cells("Reclaim Policy", "What follows its release.", func(v volume) string { return string(v.Spec.PersistentVolumeReclaimPolicy) }),
			kind.Cells("Status", "Its phase.", func(v volume) string { return phaseCell(v, string(v.Status.Phase)) }),
			kind.Cells("Claim", "The claim that has it.", func(v volume) string {
				if v.Spec.ClaimRef == nil {
					return ""
				}
				return v.Spec.ClaimRef.Namespace + "/" + v.Spec.ClaimRef.Name
			}),
			kind.Cells("StorageClass", "Its storage class.", apiutil.PVClass),
			kind.Cells("VolumeAttributesClass", "Its attributes class.", func(v volume) string { return orUnset(v.Spec.VolumeAttributesClassName) }),
			kind.Cells("Reason", "Why it has failed.", func(v volume) string { return v.Status.Reason }),
			kind.AgeColumn(),
			kind.Cells("VolumeMode", "File system or block device.", func(v volume) string { return orUnset(v.Spec.VolumeMode) }).Wide(),
		}},
	}
}

func defaultPV(volume *corev1.PersistentVolume) {
	kind.RoundUp(volume.Spec.Capacity)
	defaultPersistentSource(&volume.Spec.PersistentVolumeSource)
	kind.Fill(&volume.Spec.PersistentVolumeReclaimPolicy, corev1.PersistentVolumeReclaimRetain)
	kind.FillPointer(&volume.Spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	kind.Fill(&volume.Status.Phase, corev1.VolumePending)
}

func preparePV(_ *kind.Write, volume, old *corev1.PersistentVolume) error {
	if old == nil {
		volume.Status = corev1.PersistentVolumeStatus{Phase: corev1.VolumePending, LastPhaseTransitionTime: new(metav1.Now().Rfc3339Copy())}
	}
	return nil
}

// preparePVStatus keeps the time of the last change of phase, unless the client gives its own.
func preparePVStatus(_ *kind.Write, volume, old *corev1.PersistentVolume) error {
	status, before := &volume.Status, old.Status.LastPhaseTransitionTime
	kind.Fill(&status.LastPhaseTransitionTime, before.DeepCopy())
	if status.Phase != old.Status.Phase && status.LastPhaseTransitionTime.Equal(before) {
		status.LastPhaseTransitionTime = new(metav1.Now().Rfc3339Copy())
	}
	return nil
}

func accessModesCell(modes []corev1.PersistentVolumeAccessMode) string {
	var shown []string
	show := func(mode corev1.PersistentVolumeAccessMode, short string) {
		if slices.Contains(modes, mode) {
			shown = append(shown, short)
		}
	}
	show(corev1.ReadWriteOnce, "RWO")
	show(corev1.ReadOnlyMany, "ROX")
	show(corev1.ReadWriteMany, "RWX")
	show(corev1.ReadWriteOncePod, "RWOP")
	return strings.Join(shown, ",")
}

func phaseCell(object kind.Object, phase string) string {
	if object.GetDeletionTimestamp() != nil {
		return "Terminating"
	}
	return phase
}

func orUnset[S ~string](value *S) string { return string(*cmp.Or(value, new(S("<unset>")))) }
