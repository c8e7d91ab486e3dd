// Package authorization validates the kinds of authorization.k8s.io.
package authorization

import (
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		rule.For[*authorizationv1.SubjectAccessReview]{Object: func(r *authorizationv1.SubjectAccessReview) field.ErrorList {
			return validateReview(r.ObjectMeta, r.Spec)
		}},
		rule.For[*authorizationv1.SelfSubjectAccessReview]{Object: func(r *authorizationv1.SelfSubjectAccessReview) field.ErrorList {
			return validateAttributes(r.ObjectMeta, r.Spec.ResourceAttributes, r.Spec.NonResourceAttributes)
		}},
		rule.For[*authorizationv1.LocalSubjectAccessReview]{Object: validateLocalReview},
	}
}

func validateReview(metadata metav1.ObjectMeta, spec authorizationv1.SubjectAccessReviewSpec) field.ErrorList {
	errs := validateAttributes(metadata, spec.ResourceAttributes, spec.NonResourceAttributes)
	if spec.User == "" && len(spec.Groups) == 0 {
		errs = append(errs, field.Invalid(field.NewPath("spec", "user"), "", "at least one of user or group must be specified"))
	}
	return errs
}

func validateLocalReview(r *authorizationv1.LocalSubjectAccessReview) field.ErrorList {
	errs, spec := validateReview(r.ObjectMeta, r.Spec), field.NewPath("spec")
	if asked := r.Spec.ResourceAttributes; asked != nil && asked.Namespace != r.Namespace {
		errs = append(errs, field.Invalid(spec.Child("resourceAttributes", "namespace"), asked.Namespace, "must match metadata.namespace"))
	}
	if asked := r.Spec.NonResourceAttributes; asked != nil {
		errs = append(errs, field.Invalid(spec.Child("nonResourceAttributes"), asked, "disallowed on this kind of request"))
	}
	return errs
}

func validateAttributes(metadata metav1.ObjectMeta, resource *authorizationv1.ResourceAttributes, url *authorizationv1.NonResourceAttributes) (errs field.ErrorList) {
	metadata.Namespace, metadata.ManagedFields = "", nil
	if !equality.Semantic.DeepEqual(metadata, metav1.ObjectMeta{}) {
		errs = append(errs, field.Invalid(field.NewPath("metadata"), metadata, "must be empty"))
	}
	path := field.NewPath("spec", "resourceAttributes")
	switch {
	case resource == nil && url == nil:
		return append(errs, field.Invalid(path, nil, "exactly one of nonResourceAttributes or resourceAttributes must be specified"))
	case resource == nil:
		return errs
	case url != nil:
		errs = append(errs, field.Invalid(field.NewPath("spec", "nonResourceAttributes"), url, "cannot be specified in combination with resourceAttributes"))
	}
	if s := resource.FieldSelector; s != nil {
		errs = append(errs, validateSelector(path.Child("fieldSelector"), s.RawSelector, s.Requirements, metavalidation.ValidateFieldSelectorRequirement,
			metavalidation.FieldSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})...)
	}
	if s := resource.LabelSelector; s != nil {
		errs = append(errs, validateSelector(path.Child("labelSelector"), s.RawSelector, s.Requirements, metavalidation.ValidateLabelSelectorRequirement,
			metavalidation.LabelSelectorValidationOptions{AllowUnknownOperatorInRequirement: true})...)
	}
	return errs
}

func validateSelector[R, O any](path *field.Path, raw string, requirements []R, check func(R, O, *field.Path) field.ErrorList, options O) (errs field.ErrorList) {
	if raw == "" && len(requirements) == 0 {
		errs = append(errs, field.Required(path.Child("requirements"), "requirements or rawSelector is required"))
	} else if raw != "" && len(requirements) > 0 {
		errs = append(errs, field.Invalid(path.Child("rawSelector"), raw, "cannot be given together with requirements"))
	}
	for i, requirement := range requirements {
		errs = append(errs, check(requirement, options, path.Child("requirements").Index(i))...)
	}
	return errs
}
