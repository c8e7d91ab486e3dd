package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// storageObjectInUseProtection gives new storage objects the finalizer that keeps them while they are in use.
func storageObjectInUseProtection() kind.Plugin {
	return kind.Plugin{Name: "StorageObjectInUseProtection", Mutate: func(w *kind.Write) error {
		var finalizer string
		switch w.Object.(type) {
		case *corev1.PersistentVolume:
			finalizer = "kubernetes.io/pv-protection"
		case *corev1.PersistentVolumeClaim:
			finalizer = "kubernetes.io/pvc-protection"
		case *storagev1.VolumeAttributesClass:
			finalizer = "kubernetes.io/vac-protection"
		default:
			return nil
		}
		if finalizers := w.Object.GetFinalizers(); w.Operation == kind.Create && !slices.Contains(finalizers, finalizer) {
			w.Object.SetFinalizers(append(finalizers, finalizer))
		}
		return nil
	}}
}
