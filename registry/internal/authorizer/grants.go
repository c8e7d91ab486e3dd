package authorizer

import (
	"cmp"
	"fmt"
	"iter"

	authenticationv1 "k8s.io/api/authentication/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// holder is a user or a group, in one namespace or in all. A service account is the user of its name.
type holder struct {
	namespace, name string
	isGroup         bool
}

// grant is what one binding gives to one of its subjects.
type grant struct {
	holder
	role   rbacv1.RoleRef
	reason string
}

// grantIndex is the grants of one kind of binding.
type grantIndex map[holder][]*grant

// grantsTo yields the grants that a user has in a namespace, those of the whole cluster first.
func grantsTo(cluster kind.Cluster, who authenticationv1.UserInfo, namespace string) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		if indexOf(cluster, StoredClusterRoleBindings).visit(who, "", yield) && namespace != "" {
			indexOf(cluster, storedRoleBindings).visit(who, namespace, yield)
		}
	}
}

func (index grantIndex) visit(who authenticationv1.UserInfo, namespace string, yield func(*grant) bool) (finished bool) {
	visit := func(name string, isGroup bool) bool {
		for _, g := range index[holder{namespace, name, isGroup}] {
			if !yield(g) {
				return false
			}
		}
		return true
	}
	for _, group := range who.Groups {
		if !visit(group, true) {
			return false
		}
	}
	return visit(who.Username, false)
}

type grantsSlot struct{}

// indexOf cannot fail: a binding that cannot be read grants nothing.
func indexOf(cluster kind.Cluster, bindings string) grantIndex {
	index, _ := kind.Cached(cluster, bindings, func(stored storage.View) (grantIndex, error) {
		index := grantIndex{}
		for record := range stored.All() {
			grants, _ := storage.Derive(record, grantsSlot{}, nil, func() ([]*grant, error) { return grantsOf(record.Value) })
			for _, g := range grants {
				index[g.holder] = append(index[g.holder], g)
			}
		}
		return index, nil
	})
	return index
}

// grantsOf reads either kind of binding: they have the same fields.
func grantsOf(stored []byte) ([]*grant, error) {
	var binding rbacv1.RoleBinding
	if err := kind.Decode(stored, &binding); err != nil {
		return nil, err
	}
	bindingName := binding.Name
	if binding.Namespace != "" {
		bindingName += "/" + binding.Namespace
	}
	var grants []*grant
	for _, subject := range binding.Subjects {
		name, shown := subject.Name, subject.Name
		if subject.Kind == rbacv1.ServiceAccountKind {
			namespace := cmp.Or(subject.Namespace, binding.Namespace)
			name, shown = serviceaccount.MakeUsername(namespace, name), name+"/"+namespace
		}
		grants = append(grants, &grant{
			holder: holder{binding.Namespace, name, subject.Kind == rbacv1.GroupKind},
			role:   binding.RoleRef,
			reason: fmt.Sprintf("RBAC: allowed by %s %q of %s %q to %s %q",
				binding.Kind, bindingName, binding.RoleRef.Kind, binding.RoleRef.Name, subject.Kind, shown),
		})
	}
	return grants, nil
}
