package rbac

import (
	"cmp"
	"fmt"
	"iter"
	"sync/atomic"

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

// grantIndex is the grants of one kind of binding, as they were at a revision.
type grantIndex struct {
	changed  int64
	byHolder map[holder][]*grant
}

type grantsKey struct{}

type grantIndexes struct{ clusterWide, namespaced atomic.Pointer[grantIndex] }

// grantsTo yields the grants that a user has in a namespace, those of the whole cluster first.
func grantsTo(cluster kind.Cluster, who authenticationv1.UserInfo, namespace string) iter.Seq[*grant] {
	return func(yield func(*grant) bool) {
		indexes := cluster.State(grantsKey{}, func() any { return new(grantIndexes) }).(*grantIndexes)
		if currentIndex(cluster.Store(), &indexes.clusterWide, clusterRoleBindings).visit(who, "", yield) && namespace != "" {
			currentIndex(cluster.Store(), &indexes.namespaced, roleBindings).visit(who, namespace, yield)
		}
	}
}

func (index *grantIndex) visit(who authenticationv1.UserInfo, namespace string, yield func(*grant) bool) (finished bool) {
	visit := func(name string, isGroup bool) bool {
		for _, g := range index.byHolder[holder{namespace, name, isGroup}] {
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

func currentIndex(store *storage.Store, cache *atomic.Pointer[grantIndex], bindings string) *grantIndex {
	changed := store.Changed(bindings)
	if index := cache.Load(); index != nil && index.changed == changed {
		return index
	}
	index := &grantIndex{changed: changed, byHolder: map[holder][]*grant{}}
	for record := range store.View(storage.Range{Resource: bindings}).All() {
		// A binding that cannot be read grants nothing.
		grants, _ := storage.Derive(record, grantsKey{}, nil, func() ([]*grant, error) { return grantsOf(record.Value) })
		for _, g := range grants {
			index.byHolder[g.holder] = append(index.byHolder[g.holder], g)
		}
	}
	cache.Store(index)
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
