package volumes

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validatePVC(claim *corev1.PersistentVolumeClaim) field.ErrorList {
	return ValidatePVCSpec(&claim.Spec, rule.Spec())
}

// ValidatePVCSpec validates the spec of a PVC, or of a template of one.
func ValidatePVCSpec(spec *corev1.PersistentVolumeClaimSpec, path *field.Path) field.ErrorList {
	var r rule.Errors
	validateAccessModes(&r, spec.AccessModes, path.Child("accessModes"))
	r.Add(rule.Selector(spec.Selector, path.Child("selector"))...)
	if size, sized := spec.Resources.Requests[corev1.ResourceStorage]; !sized {
		r.Required(path.Child("resources").Key("storage"), "")
	} else if size.Sign() <= 0 {
		r.Invalid(path.Child("resources").Key("storage"), size.String(), "must be greater than zero")
	}

	source, ref := spec.DataSource, spec.DataSourceRef
	if source != nil {
		validateDataSource(&r, apiutil.Deref(source.APIGroup), source.Kind, path.Child("dataSource"))
	}
	if ref != nil {
		validateDataSource(&r, apiutil.Deref(ref.APIGroup), ref.Kind, path.Child("dataSourceRef"))
	}
	switch {
	case source == nil || ref == nil:
	case apiutil.Deref(ref.Namespace) != "":
		r.Invalid(path, "dataSource", "may not be specified when dataSourceRef.namespace is specified")
	case !rule.Equal(source, &corev1.TypedLocalObjectReference{APIGroup: ref.APIGroup, Kind: ref.Kind, Name: ref.Name}):
		r.Invalid(path, "dataSource", "must match dataSourceRef")
	}
	return r.List
}

func validateDataSource(r *rule.Errors, group, kind string, path *field.Path) {
	if group != "" {
		r.Invalid(path.Child("apiGroup"), group, validation.IsDNS1123Subdomain(group)...)
	} else if kind != "PersistentVolumeClaim" {
		r.Invalid(path, kind, "must be 'PersistentVolumeClaim' when referencing the default apiGroup")
	}
}

func validatePVCUpdate(p profile.Profile, claim, old *corev1.PersistentVolumeClaim) field.ErrorList {
	var r rule.Errors
	path := rule.Spec()
	rest := claim.Spec.DeepCopy()
	if old.Spec.VolumeName == "" {
		rest.VolumeName = ""
	}
	annotated, hasAnnotation := claim.Annotations[corev1.BetaStorageClassAnnotation]
	oldAnnotated, hadAnnotation := old.Annotations[corev1.BetaStorageClassAnnotation]
	// A PVC without a class can get one, which must be the one that its annotation named, if any.
	getsClass := old.Spec.StorageClassName == nil && rest.StorageClassName != nil && (!hadAnnotation || *rest.StorageClassName == oldAnnotated)
	if getsClass {
		rest.StorageClassName = nil
	}
	if annotated != oldAnnotated && (hasAnnotation || !getsClass) {
		r.Invalid(rule.Annotations().Child(corev1.BetaStorageClassAnnotation), annotated, apivalidation.FieldImmutableErrorMsg)
	}
	size, oldSize := claim.Spec.Resources.Requests.Storage(), old.Spec.Resources.Requests.Storage()
	if claim.Status.Phase == corev1.ClaimBound {
		rest.VolumeAttributesClassName = old.Spec.VolumeAttributesClassName
		if rest.Resources.Requests != nil {
			rest.Resources.Requests[corev1.ResourceStorage] = *oldSize
		}
	}
	if !rule.Equal(rest, &old.Spec) {
		r.Forbidden(path, "spec is immutable after creation except resources.requests and volumeAttributesClassName for bound claims")
	}
	switch at := path.Child("resources", "requests", "storage"); {
	case size.Cmp(*oldSize) >= 0:
	case !p.Enabled("RecoverVolumeExpansionFailure"):
		r.Forbidden(at, "field can not be less than previous value")
	case size.Cmp(*old.Status.Capacity.Storage()) <= 0:
		r.Forbidden(at, "field can not be less than status.capacity")
	}
	r.Add(rule.Immutable(claim.Spec.VolumeMode, old.Spec.VolumeMode, field.NewPath("volumeMode"))...)
	class, before := claim.Spec.VolumeAttributesClassName, old.Spec.VolumeAttributesClassName
	switch at := path.Child("volumeAttributesClassName"); {
	case apiutil.Deref(class) != "" || rule.Equal(class, before):
	case before != nil && !p.Enabled("VolumeAttributesClassRemoval"):
		r.Forbidden(at, "may not be removed")
	case old.Status.CurrentVolumeAttributesClassName != nil:
		r.Forbidden(at, "may not be removed while status.currentVolumeAttributesClassName is set")
	}
	return r.List
}

func validatePVCStatus(claim, _ *corev1.PersistentVolumeClaim) field.ErrorList {
	var r rule.Errors
	check := func(list string, names []corev1.ResourceName) {
		for _, name := range names {
			path := rule.Status(list)
			r.Invalid(path, name, content.IsLabelKey(string(name))...)
			if name != corev1.ResourceStorage && !rule.IsExtended(name) {
				r.Add(field.NotSupported(path, name, []string{"storage"}))
			}
		}
	}
	check("allocatedResources", rule.ResourceNames(claim.Status.AllocatedResources))
	check("allocatedResourceStatuses", rule.ResourceNames(claim.Status.AllocatedResourceStatuses))
	return r.List
}

// WarnAboutPVCSpec warns of a size that is a fraction of a byte.
func WarnAboutPVCSpec(a *rule.Warnings, spec *corev1.PersistentVolumeClaimSpec, path *field.Path) {
	a.WholeBytes(spec.Resources.Limits, spec.Resources.Requests, corev1.ResourceStorage, path)
}

func claimWarnings(claim, _ *corev1.PersistentVolumeClaim, subresource string) []string {
	var a rule.Warnings
	if subresource == "" {
		warnAboutClassAnnotation(&a, claim.Annotations)
		WarnAboutPVCSpec(&a, &claim.Spec, rule.Spec())
	}
	return a
}
