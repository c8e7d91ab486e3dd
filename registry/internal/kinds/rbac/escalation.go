package rbac

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// preventEscalation refuses a role or a binding that grants what its writer does not hold, unless the writer
// has the verb "escalate" on the role, or "bind" on the role that is bound.
func preventEscalation(w *kind.Write) error {
	if authorizer.IsUnrestricted(w.Cluster, w.User) || changesOnlyOwnership(w) {
		return nil
	}
	switch object := w.Object.(type) {
	case *rbacv1.Role:
		return checkRole(w, object.Rules, false)
	case *rbacv1.ClusterRole:
		old, _ := w.Old.(*rbacv1.ClusterRole)
		return checkRole(w, object.Rules, aggregates(object) || old != nil && aggregates(old))
	case *rbacv1.RoleBinding:
		return checkBinding(w, object.RoleRef)
	default:
		return checkBinding(w, object.(*rbacv1.ClusterRoleBinding).RoleRef)
	}
}

// changesOnlyOwnership lets a garbage collector do its work on roles that grant more than it holds.
func changesOnlyOwnership(w *kind.Write) bool {
	if w.Old == nil {
		return false
	}
	rest := w.Object.DeepCopyObject().(kind.Object)
	rest.SetOwnerReferences(w.Old.GetOwnerReferences())
	rest.SetFinalizers(w.Old.GetFinalizers())
	rest.SetManagedFields(w.Old.GetManagedFields())
	return equality.Semantic.DeepEqual(rest, w.Old)
}

func writerMay(w *kind.Write, verb, resource, name string) bool {
	allowed, _ := authorizer.Decide(w.Cluster, kind.Access{
		User: w.User, Verb: verb, Group: rbacv1.GroupName, Resource: resource, Namespace: w.Namespace, Name: name,
	})
	return allowed
}

func checkRole(w *kind.Write, rules []rbacv1.PolicyRule, isAggregated bool) error {
	name := w.Name
	if w.Old == nil {
		name = "" // a right to certain names does not cover a create
	}
	if writerMay(w, "escalate", w.Kind.Plural, name) {
		return nil
	}
	if err := checkHeld(w, rules); err != nil {
		return err
	}
	// A selector can come to match any role.
	if isAggregated && checkHeld(w, authorizer.Everything()) != nil {
		return w.Forbidden(errors.New("must have cluster-admin privileges to use the aggregationRule"))
	}
	return nil
}

func checkBinding(w *kind.Write, role rbacv1.RoleRef) error {
	if writerMay(w, "bind", strings.ToLower(role.Kind)+"s", role.Name) {
		return nil
	}
	rules, err := authorizer.RoleRules(w.Cluster, role, w.Namespace)
	if err != nil {
		// A real server names the role as if it were a binding.
		return apierrors.NewNotFound(w.Kind.GroupResource(), role.Name)
	}
	return checkHeld(w, rules)
}

func checkHeld(w *kind.Write, granted []rbacv1.PolicyRule) error {
	held, unresolved := authorizer.Rules(w.Cluster, w.User, w.Namespace)
	covered, lacking := validation.Covers(held, granted)
	if covered {
		return nil
	}
	message := fmt.Sprintf("user %q (groups=%q) is attempting to grant RBAC permissions not currently held:\n%s",
		w.User.Username, w.User.Groups, describe(lacking))
	if unresolved != nil {
		message += fmt.Sprintf("; resolution errors: [%v]", unresolved)
	}
	return w.Forbidden(errors.New(message))
}

// describe gives a line to each thing that the rules are about, with all its verbs.
func describe(rules []rbacv1.PolicyRule) string {
	verbs := map[string][]string{}
	for _, rule := range rules {
		about := fmt.Sprintf("APIGroups:%q, Resources:%q", rule.APIGroups, rule.Resources)
		if len(rule.NonResourceURLs) > 0 {
			about = fmt.Sprintf("NonResourceURLs:%q", rule.NonResourceURLs)
		} else if len(rule.ResourceNames) > 0 {
			about += fmt.Sprintf(", ResourceNames:%q", rule.ResourceNames)
		}
		verbs[about] = append(verbs[about], rule.Verbs...)
	}
	var lines []string
	for _, about := range slices.Sorted(maps.Keys(verbs)) {
		lines = append(lines, fmt.Sprintf("{%s, Verbs:%q}", about, verbs[about]))
	}
	return strings.Join(lines, "\n")
}
