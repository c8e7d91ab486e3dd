// Package rbac validates the kinds of rbac.authorization.k8s.io, as far as schemas/constraints/rbac.yaml cannot.
package rbac

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	const namespaced, clusterWide = true, false
	return []rule.Set{
		rule.For[*rbacv1.Role]{
			Name:   rule.AnySegment,
			Object: func(role *rbacv1.Role) field.ErrorList { return permissions(role.Rules, namespaced) },
		},
		rule.For[*rbacv1.ClusterRole]{
			Name: rule.AnySegment,
			Object: func(role *rbacv1.ClusterRole) field.ErrorList {
				return append(permissions(role.Rules, clusterWide), aggregation(role.AggregationRule)...)
			},
		},
		rule.For[*rbacv1.RoleBinding]{
			Name:   rule.AnySegment,
			Object: func(b *rbacv1.RoleBinding) field.ErrorList { return grant(b.RoleRef, b.Subjects, namespaced) },
			Update: func(b, old *rbacv1.RoleBinding) field.ErrorList { return validateRoleRefUpdate(b.RoleRef, old.RoleRef) },
		},
		rule.For[*rbacv1.ClusterRoleBinding]{
			Name:   rule.AnySegment,
			Object: func(b *rbacv1.ClusterRoleBinding) field.ErrorList { return grant(b.RoleRef, b.Subjects, clusterWide) },
			Update: func(b, old *rbacv1.ClusterRoleBinding) field.ErrorList {
				return validateRoleRefUpdate(b.RoleRef, old.RoleRef)
			},
		},
	}
}

func permissions(rules []rbacv1.PolicyRule, namespaced bool) (errs field.ErrorList) {
	for i, permission := range rules {
		path := field.NewPath("rules").Index(i)
		if urls := permission.NonResourceURLs; len(urls) > 0 {
			if namespaced {
				errs = append(errs, field.Invalid(path.Child("nonResourceURLs"), urls, "namespaced rules cannot apply to non-resource URLs"))
			}
			if len(permission.APIGroups)+len(permission.Resources)+len(permission.ResourceNames) > 0 {
				errs = append(errs, field.Invalid(path.Child("nonResourceURLs"), urls, "a rule is either about resources or about URLs"))
			}
			continue
		}
		if len(permission.APIGroups) == 0 {
			errs = append(errs, field.Required(path.Child("apiGroups"), "resource rules must supply at least one api group"))
		}
		if len(permission.Resources) == 0 {
			errs = append(errs, field.Required(path.Child("resources"), "resource rules must supply at least one resource"))
		}
	}
	return errs
}

func aggregation(aggregated *rbacv1.AggregationRule) (errs field.ErrorList) {
	if aggregated == nil {
		return nil
	}
	for i, roles := range aggregated.ClusterRoleSelectors {
		path := field.NewPath("aggregationRule", "clusterRoleSelectors").Index(i)
		errs = append(errs, rule.Selector(&roles, path)...)
		if _, err := metav1.LabelSelectorAsSelector(&roles); err != nil {
			errs = append(errs, field.Invalid(path, roles, "invalid label selector"))
		}
	}
	return errs
}

func grant(role rbacv1.RoleRef, subjects []rbacv1.Subject, namespaced bool) (errs field.ErrorList) {
	roleKinds := []string{"ClusterRole"}
	if namespaced {
		roleKinds = []string{"Role", "ClusterRole"}
	}
	if !slices.Contains(roleKinds, role.Kind) {
		errs = append(errs, field.NotSupported(field.NewPath("roleRef", "kind"), role.Kind, roleKinds))
	}
	for i, subject := range subjects {
		errs = append(errs, grantee(subject, field.NewPath("subjects").Index(i), namespaced)...)
	}
	return errs
}

func grantee(subject rbacv1.Subject, path *field.Path, namespaced bool) (errs field.ErrorList) {
	group := rbacv1.GroupName
	switch subject.Kind {
	case rbacv1.UserKind, rbacv1.GroupKind:
	case rbacv1.ServiceAccountKind:
		group = ""
		if subject.Name != "" {
			errs = rule.Invalid(path.Child("name"), subject.Name, validation.IsDNS1123Subdomain(subject.Name)...)
		}
		if !namespaced && subject.Namespace == "" {
			errs = append(errs, field.Required(path.Child("namespace"), ""))
		}
	default:
		kinds := []string{rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind}
		return field.ErrorList{field.NotSupported(path.Child("kind"), subject.Kind, kinds)}
	}
	if subject.APIGroup != group {
		errs = append(errs, field.NotSupported(path.Child("apiGroup"), subject.APIGroup, []string{group}))
	}
	return errs
}

func validateRoleRefUpdate(role, old rbacv1.RoleRef) field.ErrorList {
	if role == old {
		return nil
	}
	return rule.Invalid(field.NewPath("roleRef"), role, "cannot change roleRef")
}
