// Package classes says which class a claim or a volume has, and which class is the default, so that admission,
// tables and controllers agree. k8s.io/component-helpers has some of this, in a package that links every API version.
package classes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/lists"
)

// DefaultStorageAnnotation makes a StorageClass a default if it is "true".
const DefaultStorageAnnotation = "storageclass.kubernetes.io/is-default-class"

// OfClaim returns a claim's storage class, and whether it names one, be it the empty one.
// The annotation of old comes before the field.
func OfClaim(claim *corev1.PersistentVolumeClaim) (name string, named bool) {
	name, named = claim.Annotations[corev1.BetaStorageClassAnnotation]
	if field := claim.Spec.StorageClassName; !named && field != nil {
		return *field, true
	}
	return name, named
}

// OfVolume returns a volume's storage class, or "".
func OfVolume(volume *corev1.PersistentVolume) string {
	if name, annotated := volume.Annotations[corev1.BetaStorageClassAnnotation]; annotated {
		return name
	}
	return volume.Spec.StorageClassName
}

// IsDefaultStorage reports whether a StorageClass is marked as a default.
func IsDefaultStorage[T metav1.Object](class T) bool {
	annotations := class.GetAnnotations()
	return annotations[DefaultStorageAnnotation] == "true" || annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true"
}

// Default returns the name of the newest of the marked classes, or nil. Among equals, the first name wins.
func Default[T metav1.Object](all []T, isMarked func(T) bool) *string {
	marked := lists.Where(all, isMarked)
	if len(marked) == 0 {
		return nil
	}
	newest := slices.MinFunc(marked, func(a, b T) int {
		return cmp.Or(b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time), cmp.Compare(a.GetName(), b.GetName()))
	})
	return new(newest.GetName())
}
