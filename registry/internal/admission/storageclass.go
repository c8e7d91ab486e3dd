package admission

import (
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const storageClasses = "storageclasses.storage.k8s.io"

// defaultStorageClass gives a new PVC that names no class the newest of the default ones.
func defaultStorageClass() kind.Plugin {
	return kind.Plugin{Name: "DefaultStorageClass", Mutate: kind.Typed(func(w *kind.Write, claim, _ *corev1.PersistentVolumeClaim) error {
		if w.Operation != kind.Create {
			return nil
		}
		if _, named := apiutil.PVCClass(claim); named {
			return nil
		}
		claim.Spec.StorageClassName = apiutil.DefaultClass(kind.List[storagev1.StorageClass](w.Cluster, storageClasses, ""), apiutil.IsDefaultStorageClass)
		return nil
	})}
}
