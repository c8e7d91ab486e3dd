package admission

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// persistentVolumeClaimResize lets a PVC grow only if it is bound and its class allows that.
func persistentVolumeClaimResize() kind.Plugin {
	return kind.Plugin{Name: "PersistentVolumeClaimResize", Validate: kind.Typed(func(w *kind.Write, claim, old *corev1.PersistentVolumeClaim) error {
		if w.Operation != kind.Update || w.Subresource != "" ||
			claim.Spec.Resources.Requests.Storage().Cmp(*old.Spec.Resources.Requests.Storage()) <= 0 {
			return nil
		}
		if old.Status.Phase != corev1.ClaimBound {
			return w.Forbidden(errors.New("only bound persistent volume claims can be expanded"))
		}
		name, _ := apiutil.PVCClass(claim)
		oldName, _ := apiutil.PVCClass(old)
		class := kind.Get[storagev1.StorageClass](w.Cluster, storageClasses, "", name)
		if class == nil || name != oldName || class.AllowVolumeExpansion == nil || !*class.AllowVolumeExpansion {
			return w.Forbidden(errors.New("only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize"))
		}
		return nil
	})}
}
