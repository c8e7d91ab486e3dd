package pods

import corev1 "k8s.io/api/core/v1"

// k8s.io/component-helpers has these too, in a package that would link every API version that ever was.

// ClaimClass returns a claim's storage class, and whether it names one, be it the empty one.
// The annotation of old comes before the field.
func ClaimClass(claim *corev1.PersistentVolumeClaim) (name string, named bool) {
	name, named = claim.Annotations[corev1.BetaStorageClassAnnotation]
	if field := claim.Spec.StorageClassName; !named && field != nil {
		return *field, true
	}
	return name, named
}

func volumeClass(volume *corev1.PersistentVolume) string {
	if name, annotated := volume.Annotations[corev1.BetaStorageClassAnnotation]; annotated {
		return name
	}
	return volume.Spec.StorageClassName
}
