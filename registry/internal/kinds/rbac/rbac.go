// Package rbac holds the kinds of rbac.authorization.k8s.io: roles and their bindings. It also prevents privilege
// escalation, aggregates ClusterRoles and creates the default roles. Package authorizer decides on requests.
package rbac

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version, strategy := rbacv1.SchemeGroupVersion, kind.Strategy{Prepare: prepareRules, CreatedByUpdate: true}
	return kind.Group{Seed: seed, Run: keepAggregated, Sync: aggregateAll, Kinds: []*kind.Kind{
		{
			Type:   kind.TypeOf[rbacv1.Role](version, nil),
			Plural: "roles", Namespaced: true, Strategy: strategy, Table: kind.CreationTable(),
		},
		{
			Type:   kind.TypeOf[rbacv1.ClusterRole](version, nil),
			Plural: "clusterroles", Strategy: strategy, Table: kind.CreationTable(),
		},
		{
			Type:   kind.TypeOf(version, func(b *rbacv1.RoleBinding) { defaultGrant(grantOf(b)) }),
			Plural: "rolebindings", Namespaced: true, Strategy: strategy, Table: grantTable(),
		},
		{
			Type:   kind.TypeOf(version, func(b *rbacv1.ClusterRoleBinding) { defaultGrant(grantOf(b)) }),
			Plural: "clusterrolebindings", Strategy: strategy, Table: grantTable(),
		},
	}}
}

func prepareRules(w *kind.Write) error {
	switch role := w.Object.(type) {
	case *rbacv1.Role:
		kind.NilIfEmpty(&role.Rules)
	case *rbacv1.ClusterRole:
		kind.NilIfEmpty(&role.Rules)
	}
	return preventEscalation(w)
}

// grantOf returns what the two kinds of binding have in common.
func grantOf(object kind.Object) (*rbacv1.RoleRef, []rbacv1.Subject) {
	if binding, ok := object.(*rbacv1.RoleBinding); ok {
		return &binding.RoleRef, binding.Subjects
	}
	binding := object.(*rbacv1.ClusterRoleBinding)
	return &binding.RoleRef, binding.Subjects
}

func defaultGrant(role *rbacv1.RoleRef, subjects []rbacv1.Subject) {
	kind.Fill(&role.APIGroup, rbacv1.GroupName)
	for i, subject := range subjects {
		if subject.Kind == rbacv1.UserKind || subject.Kind == rbacv1.GroupKind {
			kind.Fill(&subjects[i].APIGroup, rbacv1.GroupName)
		}
	}
}

func grantTable() kind.Table {
	grants := kind.TableOf(kind.Cells("Role", "The role that is granted.", func(binding kind.Object) string {
		role, _ := grantOf(binding)
		return role.Kind + "/" + role.Name
	}))
	grants.Columns = append(grants.Columns,
		subjectColumn(rbacv1.UserKind), subjectColumn(rbacv1.GroupKind), subjectColumn(rbacv1.ServiceAccountKind))
	return grants
}

func subjectColumn(subjectKind string) kind.Column {
	return kind.Cells(subjectKind+"s", "The subjects of this kind.", func(binding kind.Object) string {
		var names []string
		_, subjects := grantOf(binding)
		for _, subject := range subjects {
			if subject.Kind != subjectKind {
				continue
			}
			if subjectKind == rbacv1.ServiceAccountKind {
				subject.Name = subject.Namespace + "/" + subject.Name
			}
			names = append(names, subject.Name)
		}
		return strings.Join(names, ", ")
	}).Wide()
}
