package housekeeping

import (
	"reflect"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// address names an object of any kind.
type address struct {
	Resource string
	Key      loop.Key
}

// ownership is who owns whom. It holds only the objects that have owners or wait for the collector,
// and asks for those to be examined whose fate a change may have settled.
type ownership struct {
	examine func(address)

	mu      sync.Mutex
	objects map[address]lifecycle
	owners  map[types.UID]*owner
	// waiting is the objects that are being deleted in the foreground.
	waiting map[types.UID]address
}

func newOwnership(examine func(address)) *ownership {
	return &ownership{examine: examine, objects: map[address]lifecycle{}, owners: map[types.UID]*owner{}, waiting: map[types.UID]address{}}
}

// owner is an object as its dependents name it.
type owner struct {
	kind       string
	dependents sets.Set[address]
	// gone is set if it was seen to go. That still tells once its kind is no longer served.
	gone bool
}

func (o *ownership) handler(resource registry.Resource) loop.Handler {
	if resource.Stored == storedEvents { // as on a cluster
		return loop.Handler{Replace: func([]registry.Object) {}, Change: func(registry.Object, bool) {}}
	}
	addressOf := func(object registry.Object) address {
		return address{resource.Stored, loop.KeyOfStored(object)}
	}
	return loop.Handler{
		Change: func(object registry.Object, gone bool) { o.note(addressOf(object), lifecycleOf(object), gone) },
		Replace: func(objects []registry.Object) {
			listed := sets.New[address]()
			for _, object := range objects {
				listed.Insert(addressOf(object))
				o.note(addressOf(object), lifecycleOf(object), false)
			}
			o.closeGap(resource, listed)
		},
	}
}

func (o *ownership) note(at address, now lifecycle, gone bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	// An owner's status changes all the while that it waits. Only the start of the wait is news to its dependents.
	_, waited := o.waiting[now.uid]
	if known := o.owners[now.uid]; known != nil && (gone || now.awaits(metav1.FinalizerDeleteDependents) && !waited) {
		known.gone = gone
		o.examineDependents(known)
	}
	if gone {
		now = lifecycle{}
	}
	o.set(at, now)
}

// closeGap makes up for the deletions that a reflector may have missed.
func (o *ownership) closeGap(resource registry.Resource, listed sets.Set[address]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for at := range o.objects {
		if at.Resource == resource.Stored && !listed.Has(at) {
			o.set(at, lifecycle{})
		}
	}
	for _, known := range o.owners {
		if known.kind == resource.Kind {
			o.examineDependents(known)
		}
	}
}

func (o *ownership) examineDependents(of *owner) {
	for dependent := range of.dependents {
		o.examine(dependent)
	}
}

func (o *ownership) set(at address, now lifecycle) {
	was := o.objects[at]
	if was.uid == now.uid && !now.awaitsCollector() && !was.awaitsCollector() && reflect.DeepEqual(was.owners, now.owners) {
		return
	}
	delete(o.objects, at)
	delete(o.waiting, was.uid)
	if len(now.owners) > 0 || now.awaitsCollector() {
		o.objects[at] = now
		o.examine(at)
	}
	if now.awaits(metav1.FinalizerDeleteDependents) {
		o.waiting[now.uid] = at
	}

	for _, reference := range now.owners {
		if o.owners[reference.UID] == nil {
			o.owners[reference.UID] = &owner{kind: reference.Kind, dependents: sets.New[address]()}
		}
		o.owners[reference.UID].dependents.Insert(at)
	}
	for _, reference := range was.owners {
		if known := o.owners[reference.UID]; known != nil && !slices.ContainsFunc(now.owners, refersTo(reference.UID)) {
			if known.dependents.Delete(at).Len() == 0 {
				delete(o.owners, reference.UID)
			}
		}
		if waiter, ok := o.waiting[reference.UID]; ok {
			o.examine(waiter)
		}
	}
}

func refersTo(uid types.UID) func(metav1.OwnerReference) bool {
	return func(reference metav1.OwnerReference) bool { return reference.UID == uid }
}

// dependents returns the objects that name an owner.
func (o *ownership) dependents(uid types.UID) map[address]lifecycle {
	o.mu.Lock()
	defer o.mu.Unlock()
	found := map[address]lifecycle{}
	if known := o.owners[uid]; known != nil {
		for at := range known.dependents {
			found[at] = o.objects[at]
		}
	}
	return found
}

// blocks reports whether any dependent holds up an owner's deletion, and how many dependents there are.
func (o *ownership) blocks(uid types.UID) (blocked bool, dependents int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if known := o.owners[uid]; known != nil {
		for at := range known.dependents {
			references := o.objects[at].owners
			if ptr.Deref(references[slices.IndexFunc(references, refersTo(uid))].BlockOwnerDeletion, false) {
				return true, len(known.dependents)
			}
		}
	}
	return false, 0
}

func (o *ownership) sawGo(uid types.UID) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.owners[uid] != nil && o.owners[uid].gone
}
