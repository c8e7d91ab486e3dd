package check

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// findUnboundClaims reports the checked PersistentVolumeClaims that nothing provides, whether or not a pod uses them.
func (r *rehearsal) findUnboundClaims(ctx context.Context) {
	for _, e := range r.ofKind("", "PersistentVolumeClaim") {
		if r.checkedEntry(e.Kind, e.namespace, e.Metadata.Name) != e {
			continue
		}
		if why := r.whyUnbound(ctx, e.namespace, e.Metadata.Name); why != "" {
			r.report(e, "spec.storageClassName", "is never bound: "+why)
		}
	}
}

// whyUnbound returns "" for a claim that is bound, or that may be once a pod has a node.
func (r *rehearsal) whyUnbound(ctx context.Context, namespace, name string) string {
	claim := r.get(ctx, corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), namespace, name)
	if !r.hasStorage || claim.Get("status.phase").Str != string(corev1.ClaimPending) {
		return ""
	}
	className := cmp.Or(claim.Get("metadata.annotations").Map()[corev1.BetaStorageClassAnnotation].Str, claim.Get("spec.storageClassName").Str)
	class := r.get(ctx, storagev1.SchemeGroupVersion.WithKind("StorageClass"), "", className)
	switch volume := claim.Get("spec.volumeName").Str; {
	case volume != "":
		return fmt.Sprintf("PersistentVolume %q is missing, is taken, or does not suit PersistentVolumeClaim %q", volume, name)
	case className == "":
		return fmt.Sprintf("PersistentVolumeClaim %q has no StorageClass, and no volume suits it", name)
	case !class.Exists():
		return fmt.Sprintf("StorageClass %q not found", className)
	case class.Get("volumeBindingMode").Str == string(storagev1.VolumeBindingImmediate):
		return fmt.Sprintf("StorageClass %q makes no volume for PersistentVolumeClaim %q, and none suits it", className, name)
	}
	return ""
}
