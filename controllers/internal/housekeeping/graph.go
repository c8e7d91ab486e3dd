package housekeeping

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

// graph links owners and dependents by uid. It enqueues the objects that a change may have doomed or released.
type graph struct {
	enqueue func(objectRef)

	mu    sync.Mutex
	nodes map[types.UID]*node
}

// node is an object, or a uid that only owner references name.
type node struct {
	object     *metadata // nil if it is absent
	dependents map[objectRef]*metadata
	// blockers counts the references to it that have blockOwnerDeletion.
	blockers int
}

func newGraph(enqueue func(objectRef)) *graph {
	return &graph{enqueue: enqueue, nodes: map[types.UID]*node{}}
}

// change is the informers' handler.
func (g *graph) change(old, current *metadata) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if current != nil {
		g.node(current.uid).object = current
		for _, reference := range current.owners {
			owner := g.node(reference.UID)
			if owner.dependents == nil {
				owner.dependents = map[objectRef]*metadata{}
			}
			owner.dependents[current.ref] = current
			owner.blockers += blocks(reference)
		}
		ownersChanged := len(current.owners) > 0 && (old == nil || !reflect.DeepEqual(old.owners, current.owners))
		if ownersChanged || current.isOrphaning() || current.isDeletingDependents() {
			g.enqueue(current.ref)
		}
	}
	if old != nil {
		g.unlink(old, current)
	}
	// An owner's status keeps changing while it waits. Only the start of the wait is news to its dependents.
	if current == nil {
		n := g.node(old.uid)
		n.object = nil
		g.enqueueDependents(n)
		g.prune(old.uid)
	} else if current.isDeletingDependents() && !old.isDeletingDependents() {
		g.enqueueDependents(g.nodes[current.uid])
	}
}

// unlink takes back the references of an object's earlier state.
func (g *graph) unlink(old, current *metadata) {
	for _, reference := range old.owners {
		owner := g.node(reference.UID)
		owner.blockers -= blocks(reference)
		if current == nil || !slices.ContainsFunc(current.owners, refersTo(reference.UID)) {
			delete(owner.dependents, old.ref)
		}
		if owner.blockers == 0 && owner.object.isDeletingDependents() {
			g.enqueue(owner.object.ref)
		}
	}
	for _, reference := range old.owners {
		g.prune(reference.UID)
	}
}

func blocks(reference metav1.OwnerReference) int {
	if ptr.Deref(reference.BlockOwnerDeletion, false) {
		return 1
	}
	return 0
}

func refersTo(uid types.UID) func(metav1.OwnerReference) bool {
	return func(reference metav1.OwnerReference) bool { return reference.UID == uid }
}

func (g *graph) node(uid types.UID) *node {
	if g.nodes[uid] == nil {
		g.nodes[uid] = &node{}
	}
	return g.nodes[uid]
}

func (g *graph) prune(uid types.UID) {
	if n := g.nodes[uid]; n != nil && n.object == nil && len(n.dependents) == 0 {
		delete(g.nodes, uid)
	}
}

func (g *graph) enqueueDependents(of *node) {
	for _, ref := range slices.SortedFunc(maps.Keys(of.dependents), objectRef.compare) {
		g.enqueue(ref)
	}
}

// lookup returns the object of a uid, or nil, and whether a dependent blocks its deletion.
func (g *graph) lookup(uid types.UID) (object *metadata, blocked bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := g.nodes[uid]; n != nil {
		return n.object, n.blockers > 0
	}
	return nil, false
}

func (g *graph) dependents(uid types.UID) []*metadata {
	g.mu.Lock()
	defer g.mu.Unlock()
	if n := g.nodes[uid]; n != nil {
		return slices.Collect(maps.Values(n.dependents))
	}
	return nil
}

// danglingDependents returns the objects with a reference that passes a test and names an absent uid.
func (g *graph) danglingDependents(matches func(metav1.OwnerReference) bool) (found []objectRef) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, n := range g.nodes {
		if n.object != nil {
			continue
		}
		for ref, dependent := range n.dependents {
			if slices.ContainsFunc(dependent.owners, matches) {
				found = append(found, ref)
			}
		}
	}
	return found
}
