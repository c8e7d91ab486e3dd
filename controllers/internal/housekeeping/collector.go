package housekeeping

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// collector uses the record of ownership only to find objects. It decides on what it reads afresh,
// and each of its writes is conditional on that.
type collector struct {
	registry  *registry.Registry
	census    *census
	ownership *ownership
	queue     *loop.Queue[address]
	events    loop.Recorder
}

// GarbageCollector deletes the objects whose owners are gone, and carries out foreground and orphan deletion.
func GarbageCollector(mgr *loop.Manager) {
	c := &collector{registry: mgr.Registry, census: censusOf(mgr), events: mgr.Recorder("garbage-collector-controller")}
	c.queue = loop.NewQueue(mgr, "garbagecollector", c.step)
	c.ownership = newOwnership(c.queue.Add)
	c.census.listen(c.ownership.handler)
}

// item is an object as it was just read.
type item struct {
	lifecycle
	at      address
	kind    schema.GroupVersionKind
	request registry.Request
}

// read returns nil if there is no such object.
func (c *collector) read(ctx context.Context, at address) (*item, error) {
	all, err := c.census.current(ctx)
	if err != nil || all[at.Resource] == nil {
		return nil, err
	}
	request := loop.RequestFor(all[at.Resource].resource, at.Key)
	response, err := c.registry.Get(ctx, request, metav1.GetOptions{})
	if err != nil {
		return nil, utilerrors.FilterOut(err, apierrors.IsNotFound, apierrors.IsBadRequest) // an owner's name can be anything
	}
	return &item{lifecycleOf(response.Object), at, response.Object.GroupVersionKind(), request}, nil
}

func (c *collector) step(ctx context.Context, at address) error {
	object, err := c.read(ctx, at)
	switch {
	case object == nil:
		return err
	case object.awaitsCollector():
		return c.finishDeletion(ctx, object)
	case object.deleting:
		return nil
	default:
		return c.collect(ctx, object)
	}
}

// finishDeletion takes off the collector's finalizer once the dependents are set free, or gone.
func (c *collector) finishDeletion(ctx context.Context, object *item) error {
	if err := c.census.catchUp(ctx); err != nil {
		return err
	}
	finalizer := metav1.FinalizerDeleteDependents
	if object.awaits(metav1.FinalizerOrphanDependents) {
		finalizer = metav1.FinalizerOrphanDependents
		err := loop.Each(slices.Collect(maps.Keys(c.ownership.dependents(object.uid))), func(at address) error {
			dependent, err := c.read(ctx, at)
			if dependent == nil {
				return err
			}
			return c.setMetadata(ctx, dependent, "ownerReferences", slices.DeleteFunc(dependent.owners, refersTo(object.uid)))
		})
		if err != nil {
			return err
		}
	} else if blocked, dependents := c.ownership.blocks(object.uid); blocked {
		c.queue.Throttle(object.at, dependents)
		return nil
	}
	return c.setMetadata(ctx, object, "finalizers", apiutil.Without(object.finalizers, finalizer))
}

// collect deletes an object that has no owner left, or drops its references to the owners that it has lost.
func (c *collector) collect(ctx context.Context, object *item) error {
	var kept []metav1.OwnerReference
	awaited := false
	for _, reference := range object.owners {
		present, waits, err := c.findOwner(ctx, object, reference)
		if err != nil {
			return err
		}
		awaited = awaited || waits
		if present && !waits {
			kept = append(kept, reference)
		}
	}
	if len(kept) == len(object.owners) {
		return nil
	}
	if len(kept) > 0 {
		return c.setMetadata(ctx, object, "ownerReferences", kept)
	}

	options := metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &object.uid, ResourceVersion: &object.version}}
	if !slices.Contains(object.finalizers, metav1.FinalizerOrphanDependents) && !slices.Contains(object.finalizers, metav1.FinalizerDeleteDependents) {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground)
	}
	if awaited {
		if err := c.census.catchUp(ctx); err != nil {
			return err
		}
		for _, dependent := range c.ownership.dependents(object.uid) {
			options.PropagationPolicy = new(metav1.DeletePropagationForeground)
			// The two may own each other, and would then wait for each other for ever.
			if dependent.awaits(metav1.FinalizerDeleteDependents) && unblock(object.owners) {
				return c.setMetadata(ctx, object, "ownerReferences", object.owners)
			}
		}
	}
	_, err := c.registry.Delete(ctx, object.request, options)
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}

// unblock reports whether any of the references kept its owner waiting.
func unblock(references []metav1.OwnerReference) (changed bool) {
	for i, reference := range references {
		if ptr.Deref(reference.BlockOwnerDeletion, false) {
			references[i].BlockOwnerDeletion, changed = new(false), true
		}
	}
	return changed
}

// findOwner counts an owner that cannot be looked up as present, so that nothing is deleted on a guess.
func (c *collector) findOwner(ctx context.Context, object *item, reference metav1.OwnerReference) (present, waits bool, err error) {
	all, err := c.census.current(ctx)
	if err != nil {
		return false, false, err
	}
	resource, served := resourceOf(all, schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind())
	if !served {
		return !c.ownership.sawGo(reference.UID), false, nil
	}
	at := address{resource.Stored, loop.Key{Name: reference.Name}}
	if resource.Namespaced {
		at.Key.Namespace = object.at.Key.Namespace
		if at.Key.Namespace == "" {
			subject := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: object.at.Key.Name, UID: object.uid}}
			subject.SetGroupVersionKind(object.kind)
			c.events.Warning(subject, "OwnerRefInvalidNamespace", "the owner %s %q is namespaced, so it cannot own this object", reference.Kind, reference.Name)
			return true, false, nil
		}
	}
	found, err := c.read(ctx, at)
	if found == nil || found.uid != reference.UID {
		return false, false, err
	}
	return true, found.awaits(metav1.FinalizerDeleteDependents), nil
}

func (c *collector) setMetadata(ctx context.Context, object *item, field string, value any) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.version, field: value}})
	if err != nil {
		return err
	}
	_, err = c.registry.Patch(ctx, object.request, registry.Body{MediaType: string(types.MergePatchType), Data: patch}, metav1.PatchOptions{})
	return utilerrors.FilterOut(err, apierrors.IsNotFound)
}
