package ui

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// These bound a tree, which can have thousands of pods, and cycles.
const (
	maxGenerations = 8
	maxSiblings    = 50
	maxRelatives   = 500
)

// relative is a row in the tree of an object's owners and dependents.
type relative struct {
	withStatus
	Depth int `json:"depth"`
	// Linked is false for an owner that is known only from the reference to it.
	Linked bool `json:"linked"`
	Self   bool `json:"self"`
	// More, if it is not zero, makes the row stand for so many that are left out.
	More int `json:"more"`
}

type family struct {
	*viewer
	rows       []relative
	seen       map[string]bool
	dependents map[string][]*storage.Record
}

// family returns an object's owners, itself and its dependents, from the top down.
func (v *viewer) family(record *storage.Record) []relative {
	f := &family{viewer: v, seen: map[string]bool{}, dependents: map[string][]*storage.Record{}}
	f.seen[factsOf(record).uid] = true
	for _, k := range v.kinds() {
		if k.Resource == "events" || !k.Namespaced && record.Namespace != "" {
			continue
		}
		for candidate := range v.records(k.Resource, record.Namespace) {
			for _, owner := range factsOf(candidate).owners {
				f.dependents[string(owner.UID)] = append(f.dependents[string(owner.UID)], candidate)
			}
		}
	}
	f.addOwners(record, -1)
	f.add(record, 0).Self = true
	f.addDependents(record, 1)

	top := slices.MinFunc(f.rows, func(a, b relative) int { return a.Depth - b.Depth }).Depth
	for i := range f.rows {
		f.rows[i].Depth -= top
	}
	return f.rows
}

func (f *family) add(record *storage.Record, depth int) *relative {
	f.seen[factsOf(record).uid] = true
	f.rows = append(f.rows, relative{
		withStatus: withStatus{refOf(record.Key, record.Value), factsOf(record).status}, Depth: depth, Linked: true,
	})
	return &f.rows[len(f.rows)-1]
}

func (f *family) addOwners(dependent *storage.Record, depth int) {
	for _, reference := range first(factsOf(dependent).owners, maxSiblings) {
		if f.seen[string(reference.UID)] || -depth > maxGenerations {
			continue
		}
		f.seen[string(reference.UID)] = true
		owner, absence := f.resolve(reference, dependent.Namespace)
		if owner == nil {
			known := withStatus{ref{Kind: reference.Kind, Name: reference.Name}, absence}
			f.rows = append(f.rows, relative{withStatus: known, Depth: depth})
			continue
		}
		f.addOwners(owner, depth-1)
		f.add(owner, depth)
	}
}

// resolve returns an owner, or why it is not shown.
func (f *family) resolve(reference metav1.OwnerReference, namespace string) (*storage.Record, status) {
	group := schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).Group
	i := slices.IndexFunc(f.kinds(), func(k kind) bool { return k.Group == group && k.Kind == reference.Kind })
	if i < 0 {
		return nil, status{"Unknown kind", toneBad}
	}
	key := storage.Key{Resource: f.kinds()[i].Resource, Name: reference.Name}
	if f.kinds()[i].Namespaced {
		key.Namespace = namespace
	}
	if f.checkGet(key) != nil {
		return nil, status{Text: "No access"}
	}
	if owner := f.registry.Store().Get(key); owner != nil && factsOf(owner).uid == string(reference.UID) {
		return owner, status{}
	}
	return nil, status{"Gone", toneBad}
}

func (f *family) addDependents(owner *storage.Record, depth int) {
	dependents := f.dependents[factsOf(owner).uid]
	// So that those which are left out are the ones that are well.
	slices.SortStableFunc(dependents, func(a, b *storage.Record) int {
		return factsOf(b).status.urgency() - factsOf(a).status.urgency()
	})
	for i, dependent := range dependents {
		if i == maxSiblings || len(f.rows) >= maxRelatives || depth > maxGenerations {
			f.rows = append(f.rows, relative{Depth: depth, More: len(dependents) - i})
			return
		}
		if !f.seen[factsOf(dependent).uid] {
			f.add(dependent, depth)
			f.addDependents(dependent, depth+1)
		}
	}
}
