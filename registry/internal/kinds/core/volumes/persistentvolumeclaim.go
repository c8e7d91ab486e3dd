package volumes

import (
	"context"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func persistentVolumeClaims() *kind.Kind {
	type pvc = *corev1.PersistentVolumeClaim
	onceBound := func(cell func(pvc) string) func(pvc) string {
		return func(c pvc) string {
			if c.Spec.VolumeName == "" {
				return ""
			}
			return cell(c)
		}
	}
	return &kind.Kind{
		Type:         kind.TypeOf(corev1.SchemeGroupVersion, defaultPVC),
		Plural:       "persistentvolumeclaims",
		ShortNames:   []string{"pvc"},
		Namespaced:   true,
		Strategy:     kind.Strategy{Prepare: kind.Typed(preparePVC)},
		Deletion:     kind.Deletion{ReturnsObject: true},
		View:         pvcView(),
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table: kind.Table{Columns: []kind.Column{
			kind.NameColumn(),
			kind.Cells("Status", "The claim's phase.", func(c pvc) string { return phaseCell(c, string(c.Status.Phase)) }),
			kind.Cells("Volume", "The volume that it has.", func(c pvc) string { return c.Spec.VolumeName }),
			kind.Cells("Capacity", "That volume's size.", onceBound(func(c pvc) string { return c.Status.Capacity.Storage().String() })),
			kind.Cells("Access Modes", "How that can be mounted.", onceBound(func(c pvc) string { return accessModesCell(c.Status.AccessModes) })),
			kind.Cells("StorageClass", "The wanted storage class.", func(c pvc) string {
				name, _ := apiutil.PVCClass(c)
				return name
			}),
			kind.Cells("VolumeAttributesClass", "The wanted attributes class.", func(c pvc) string { return orUnset(c.Spec.VolumeAttributesClassName) }),
			kind.AgeColumn(),
			kind.Cells("VolumeMode", "File system or block device.", func(c pvc) string { return orUnset(c.Spec.VolumeMode) }).Wide(),
		}},
	}
}

// DefaultPVCSpec fills in what a PVC, or a template of one, may leave out.
func DefaultPVCSpec(spec *corev1.PersistentVolumeClaimSpec) {
	kind.FillPointer(&spec.VolumeMode, corev1.PersistentVolumeFilesystem)
	kind.RoundUp(spec.Resources.Limits)
	kind.RoundUp(spec.Resources.Requests)
}

func defaultPVC(pvc *corev1.PersistentVolumeClaim) {
	DefaultPVCSpec(&pvc.Spec)
	kind.Fill(&pvc.Status.Phase, corev1.ClaimPending)
	kind.RoundUp(pvc.Status.Capacity)
	kind.RoundUp(pvc.Status.AllocatedResources)
}

// pvcView shows a new PVC, which is stored without a phase, as Pending. Its first update then stores the phase,
// and so gets a new resourceVersion even if it changes nothing. A real server's PVCs do the same.
func pvcView() *kind.View {
	return &kind.View{
		Unchanged: func(stored []byte) bool { return gjson.GetBytes(stored, "status.phase").Exists() },
		Serve: func(_ context.Context, _ kind.Cluster, stored []byte) (kind.Object, error) {
			pvc := &corev1.PersistentVolumeClaim{}
			err := kind.Decode(stored, pvc)
			defaultPVC(pvc)
			return pvc, err
		},
		Store: func(_ context.Context, _ kind.Cluster, pvc kind.Object) (kind.Object, error) { return pvc, nil },
	}
}

// preparePVC makes dataSource and its successor dataSourceRef say the same.
func preparePVC(_ *kind.Write, pvc, old *corev1.PersistentVolumeClaim) error {
	spec := &pvc.Spec
	hadSource := old != nil && (old.Spec.DataSource != nil || old.Spec.DataSourceRef != nil)
	switch source, ref := spec.DataSource, spec.DataSourceRef; {
	case source != nil && ref == nil && !hadSource && !isPVCOrSnapshot(source):
		spec.DataSource = nil // as the field's documentation promises
	case source != nil && ref == nil:
		spec.DataSourceRef = &corev1.TypedObjectReference{APIGroup: source.APIGroup, Kind: source.Kind, Name: source.Name}
	case source == nil && ref != nil && (ref.Namespace == nil || *ref.Namespace == ""):
		spec.DataSource = &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}
	}
	return nil
}

func isPVCOrSnapshot(source *corev1.TypedLocalObjectReference) bool {
	if source.APIGroup == nil || *source.APIGroup == "" {
		return source.Kind == "PersistentVolumeClaim"
	}
	return *source.APIGroup == "snapshot.storage.k8s.io" && source.Kind == "VolumeSnapshot"
}
