package ownership

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// pruning works out which values go when an apply gives fields up. The library builds several sets of all the
// object's fields for that, in quadratic time.
type pruning struct {
	// removals gets the outermost paths to remove.
	removals *fieldpath.Set
	path     fieldpath.Path
}

// plan takes the parts of three sets that lie below one path: the fields that are given up, those still asked for, and
// those of the other managers. It fails where a container may become empty, or where what is given up is shared.
func (p *pruning) plan(dropped, asked, others *fieldpath.Set) (ok bool) {
	ok = !asked.Empty()
	for element := range dropped.Members.All() {
		if others.Members.Has(element) || !others.WithPrefix(element).Empty() || !asked.WithPrefix(element).Empty() {
			return false
		}
		p.removals.Insert(append(p.path.Copy(), element))
	}
	for element := range dropped.Children.All() {
		if ok && !dropped.Members.Has(element) {
			p.path = append(p.path, element)
			ok = p.plan(dropped.WithPrefix(element), asked.WithPrefix(element), others.WithPrefix(element))
			p.path = p.path[:len(p.path)-1]
		}
	}
	return ok
}

// removals returns the paths to remove from the object, or nil if the apply is one for the library.
func removals(dropped, asked *fieldpath.Set, others []fields) *fieldpath.Set {
	theirs := fieldpath.NewSet()
	for _, other := range others {
		theirs = theirs.Union(other.set)
	}
	p := pruning{removals: fieldpath.NewSet()}
	if !p.plan(dropped, asked, theirs) {
		return nil
	}
	return p.removals
}

// prune returns the merged object without the removals, or nil, and notes in change how that differs from live.
func prune(change *write, live codec.Value, merged kind.Object, removals *fieldpath.Set) kind.Object {
	c := newComparer(change.typ)
	before, isValid := live.Tree()
	after, ok := codec.Of(merged).Tree()
	if !isValid || !ok {
		return nil
	}
	after = c.typed(change.typ.TypeRef(), after).RemoveItems(removals).AsValue().Unstructured()
	if c.compare(change.typ.TypeRef(), codec.OfTree(before), codec.OfTree(after)); c.unusual {
		return nil
	}
	change.written, change.removed, change.pruned = c.written, c.removed, true
	return &unstructured.Unstructured{Object: after.(map[string]any)}
}
