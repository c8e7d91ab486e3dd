package groups

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func rbacRules() []rule.Set {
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
			Update: func(b, old *rbacv1.RoleBinding) field.ErrorList { return sameRole(b.RoleRef, old.RoleRef) },
		},
		rule.For[*rbacv1.ClusterRoleBinding]{
			Name:   rule.AnySegment,
			Object: func(b *rbacv1.ClusterRoleBinding) field.ErrorList { return grant(b.RoleRef, b.Subjects, clusterWide) },
			Update: func(b, old *rbacv1.ClusterRoleBinding) field.ErrorList { return sameRole(b.RoleRef, old.RoleRef) },
		},
	}
}

func permissions(rules []rbacv1.PolicyRule, namespaced bool) (faults field.ErrorList) {
	for i, permission := range rules {
		path := field.NewPath("rules").Index(i)
		if urls := permission.NonResourceURLs; len(urls) > 0 {
			if namespaced {
				faults = append(faults, field.Invalid(path.Child("nonResourceURLs"), urls, "namespaced rules cannot apply to non-resource URLs"))
			}
			if len(permission.APIGroups)+len(permission.Resources)+len(permission.ResourceNames) > 0 {
				faults = append(faults, field.Invalid(path.Child("nonResourceURLs"), urls, "a rule is either about resources or about URLs"))
			}
			continue
		}
		if len(permission.APIGroups) == 0 {
			faults = append(faults, field.Required(path.Child("apiGroups"), "resource rules must supply at least one api group"))
		}
		if len(permission.Resources) == 0 {
			faults = append(faults, field.Required(path.Child("resources"), "resource rules must supply at least one resource"))
		}
	}
	return faults
}

func aggregation(aggregated *rbacv1.AggregationRule) (faults field.ErrorList) {
	if aggregated == nil {
		return nil
	}
	for i, roles := range aggregated.ClusterRoleSelectors {
		path := field.NewPath("aggregationRule", "clusterRoleSelectors").Index(i)
		faults = append(faults, rule.Selector(&roles, path)...)
		if _, err := metav1.LabelSelectorAsSelector(&roles); err != nil {
			faults = append(faults, field.Invalid(path, roles, "invalid label selector"))
		}
	}
	return faults
}

func grant(role rbacv1.RoleRef, subjects []rbacv1.Subject, namespaced bool) (faults field.ErrorList) {
	roleKinds := []string{"ClusterRole"}
	if namespaced {
		roleKinds = []string{"Role", "ClusterRole"}
	}
	if !slices.Contains(roleKinds, role.Kind) {
		faults = append(faults, field.NotSupported(field.NewPath("roleRef", "kind"), role.Kind, roleKinds))
	}
	for i, subject := range subjects {
		faults = append(faults, grantee(subject, field.NewPath("subjects").Index(i), namespaced)...)
	}
	return faults
}

func grantee(subject rbacv1.Subject, path *field.Path, namespaced bool) (faults field.ErrorList) {
	group := rbacv1.GroupName
	switch subject.Kind {
	case rbacv1.UserKind, rbacv1.GroupKind:
	case rbacv1.ServiceAccountKind:
		group = ""
		if subject.Name != "" {
			faults = rule.Invalid(path.Child("name"), subject.Name, validation.IsDNS1123Subdomain(subject.Name)...)
		}
		if !namespaced && subject.Namespace == "" {
			faults = append(faults, field.Required(path.Child("namespace"), ""))
		}
	default:
		kinds := []string{rbacv1.ServiceAccountKind, rbacv1.UserKind, rbacv1.GroupKind}
		return field.ErrorList{field.NotSupported(path.Child("kind"), subject.Kind, kinds)}
	}
	if subject.APIGroup != group {
		faults = append(faults, field.NotSupported(path.Child("apiGroup"), subject.APIGroup, []string{group}))
	}
	return faults
}

func sameRole(role, old rbacv1.RoleRef) field.ErrorList {
	if role == old {
		return nil
	}
	return rule.Invalid(field.NewPath("roleRef"), role, "cannot change roleRef")
}
