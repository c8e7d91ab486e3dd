// Package authorizer decides who may do what, from the RBAC roles and bindings in the store. The kinds themselves
// are in package rbac. Start reading at [Decide].
package authorizer

import (
	"fmt"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// The storage resources.
const (
	StoredRoles               = "roles." + rbacv1.GroupName
	storedRoleBindings        = "rolebindings." + rbacv1.GroupName
	StoredClusterRoles        = "clusterroles." + rbacv1.GroupName
	StoredClusterRoleBindings = "clusterrolebindings." + rbacv1.GroupName
)

// Decide reports whether an access is allowed. The reason, which may be empty, is for people.
func Decide(cluster kind.Cluster, access kind.Access) (allowed bool, reason string) {
	if IsUnrestricted(cluster, access.User) {
		return true, ""
	}
	var missing []error
	for g := range grantsTo(cluster, access.User, access.Namespace) {
		rules, err := RoleRules(cluster, g.role, g.namespace)
		if err != nil {
			missing = append(missing, err)
		}
		for i := range rules {
			if permits(&rules[i], &access) {
				return true, g.reason
			}
		}
	}
	if len(missing) > 0 {
		reason = "RBAC: " + utilerrors.NewAggregate(missing).Error()
	}
	return false, reason
}

// Authorize returns the 403 for an access that is not allowed, or nil.
func Authorize(cluster kind.Cluster, access kind.Access) error {
	allowed, reason := Decide(cluster, access)
	if allowed {
		return nil
	}
	what := fmt.Sprintf("resource %q in API group %q", strings.TrimSuffix(access.Resource+"/"+access.Subresource, "/"), access.Group)
	switch {
	case access.Path != "":
		what = fmt.Sprintf("path %q", access.Path)
	case access.Namespace == "":
		what += " at the cluster scope"
	default:
		what += fmt.Sprintf(" in the namespace %q", access.Namespace)
	}
	if reason != "" {
		what += ": " + reason
	}
	return apierrors.NewForbidden(schema.GroupResource{Group: access.Group, Resource: access.Resource}, access.Name,
		fmt.Errorf("User %q cannot %s %s", access.User.Username, access.Verb, what)) //nolint:revive,staticcheck // Clients match on this wording.
}

// Rules returns all that a user may do in a namespace. The error names the roles that are bound but do not exist.
func Rules(cluster kind.Cluster, who authenticationv1.UserInfo, namespace string) ([]rbacv1.PolicyRule, error) {
	if !cluster.Settings().RBAC {
		return Everything(), nil
	}
	var held []rbacv1.PolicyRule
	var missing []error
	for g := range grantsTo(cluster, who, namespace) {
		rules, err := RoleRules(cluster, g.role, g.namespace)
		held, missing = append(held, rules...), append(missing, err)
	}
	return held, utilerrors.NewAggregate(missing)
}

// IsUnrestricted reports whether a user may do anything, whatever roles there are.
func IsUnrestricted(cluster kind.Cluster, who authenticationv1.UserInfo) bool {
	return !cluster.Settings().RBAC || slices.Contains(who.Groups, user.SystemPrivilegedGroup)
}

// RoleRules returns the rules, which are shared, of the role that a binding in a namespace refers to.
func RoleRules(cluster kind.Cluster, ref rbacv1.RoleRef, namespace string) ([]rbacv1.PolicyRule, error) {
	if ref.Kind == "Role" {
		if role := kind.Get[rbacv1.Role](cluster, StoredRoles, namespace, ref.Name); role != nil {
			return role.Rules, nil
		}
	} else if role := kind.Get[rbacv1.ClusterRole](cluster, StoredClusterRoles, "", ref.Name); role != nil {
		return role.Rules, nil
	}
	return nil, apierrors.NewNotFound(rbacv1.Resource(strings.ToLower(ref.Kind)), ref.Name)
}

func permits(rule *rbacv1.PolicyRule, access *kind.Access) bool {
	if !names(rule.Verbs, access.Verb) {
		return false
	}
	if access.Path != "" {
		return slices.ContainsFunc(rule.NonResourceURLs, func(url string) bool {
			return url == access.Path || strings.HasSuffix(url, "*") && strings.HasPrefix(access.Path, strings.TrimRight(url, "*"))
		})
	}
	return names(rule.APIGroups, access.Group) &&
		(len(rule.ResourceNames) == 0 || slices.Contains(rule.ResourceNames, access.Name)) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool { return namesResource(pattern, access) })
}

// namesResource takes a pattern such as "*", "pods", "pods/log" or "*/scale".
func namesResource(pattern string, access *kind.Access) bool {
	if pattern == "*" {
		return true
	}
	if access.Subresource == "" {
		return pattern == access.Resource
	}
	resource, subresource, _ := strings.Cut(pattern, "/")
	return (resource == access.Resource || resource == "*") && subresource == access.Subresource
}

func names(patterns []string, value string) bool {
	return slices.Contains(patterns, value) || slices.Contains(patterns, "*")
}

// Everything returns the rules that allow all access.
func Everything() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		{APIGroups: []string{"*"}, Verbs: []string{"*"}, Resources: []string{"*"}},
		{Verbs: []string{"*"}, NonResourceURLs: []string{"*"}},
	}
}
