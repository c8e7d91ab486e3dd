package apiutil

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// DefaultStorageClassAnnotation makes a StorageClass a default if it is "true".
const DefaultStorageClassAnnotation = "storageclass.kubernetes.io/is-default-class"

// PVCClass returns a claim's storage class, and whether it names one, be it the empty one.
// The annotation of old comes before the field.
func PVCClass(claim *corev1.PersistentVolumeClaim) (name string, named bool) {
	name, named = claim.Annotations[corev1.BetaStorageClassAnnotation]
	if field := claim.Spec.StorageClassName; !named && field != nil {
		return *field, true
	}
	return name, named
}

// PVClass returns a volume's storage class, or "".
func PVClass(volume *corev1.PersistentVolume) string {
	if name, annotated := volume.Annotations[corev1.BetaStorageClassAnnotation]; annotated {
		return name
	}
	return volume.Spec.StorageClassName
}

// IsDefaultStorageClass reports whether a StorageClass is marked as a default.
func IsDefaultStorageClass[T metav1.Object](class T) bool {
	annotations := class.GetAnnotations()
	return annotations[DefaultStorageClassAnnotation] == "true" || annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// DefaultClass returns the name of the newest of the marked classes, or nil. Among equals, the first name wins.
func DefaultClass[T metav1.Object](all []T, isMarked func(T) bool) *string {
	marked := Filter(all, isMarked)
	if len(marked) == 0 {
		return nil
	}
	newest := slices.MinFunc(marked, func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return new(newest.GetName())
}
