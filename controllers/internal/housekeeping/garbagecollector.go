package housekeeping

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// halfDeletedTimeout is how long a request gets to remove the pod that it has marked.
const halfDeletedTimeout = 5 * time.Second

// garbageCollector uses its caches only to find work. It reads an owner afresh before it acts on its absence,
// and each of its writes is conditional on the resourceVersion that it judged.
type garbageCollector struct {
	registry  *registry.Registry
	informers *metadataInformers
	graph     *graph
	queue     *loop.Queue[objectRef]
	events    loop.Recorder
}

// GarbageCollector deletes the objects whose owners are gone, and carries out foreground and orphan deletion.
func GarbageCollector(mgr *loop.Manager) {
	gc := &garbageCollector{
		registry: mgr.Registry, informers: informersOf(mgr), events: mgr.Recorder("garbage-collector-controller"),
	}
	gc.queue = loop.NewQueue(mgr, "garbagecollector", gc.sync)
	gc.graph = newGraph(gc.queue.Add)
	gc.informers.onChange = append(gc.informers.onChange, func(old, current *metadata) {
		if cmp.Or(current, old).ref.Resource != storedEvents { // as on a cluster
			gc.graph.change(old, current)
		}
		if current != nil && current.isHalfDeleted() {
			gc.queue.AddAfter(current.ref, halfDeletedTimeout)
		}
	})
	// The owners of a newly served kind can be looked up for the first time.
	gc.informers.onList = append(gc.informers.onList, func(resource registry.Resource) {
		if resource.Schema == nil {
			return
		}
		hasKind := func(reference metav1.OwnerReference) bool { return strings.EqualFold(reference.Kind, resource.Kind) }
		for _, ref := range gc.graph.danglingDependents(hasKind) {
			gc.queue.Add(ref)
		}
	})
	gc.informers.onCRDChange(loop.NewQueue(mgr, "garbagecollector-deleted-kinds", gc.syncDeletedKinds))
}

// syncDeletedKinds collects the dependents of the custom resources whose CRD is gone. The registry remembers those
// kinds until this has been done, so a restart cannot strand them.
func (gc *garbageCollector) syncDeletedKinds(ctx context.Context, _ struct{}) error {
	deleted := gc.registry.DeletedKinds()
	if len(deleted) == 0 {
		return nil
	}
	if err := gc.informers.waitForSync(ctx); err != nil {
		return err
	}
	dependents := gc.graph.danglingDependents(func(reference metav1.OwnerReference) bool {
		return deleted.Has(typeOf(reference))
	})
	if err := loop.Each(dependents, func(ref objectRef) error { return gc.sync(ctx, ref) }); err != nil {
		return err
	}
	return gc.registry.ForgetDeletedKinds(ctx, deleted)
}

func typeOf(reference metav1.OwnerReference) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind)
}

func (gc *garbageCollector) sync(ctx context.Context, ref objectRef) error {
	served, err := gc.informers.current(ctx)
	object := gc.informers.get(ref)
	if err != nil || object == nil || served.informers[ref.Resource] == nil {
		return err
	}
	c := &gcSync{gc, ctx, served}
	switch {
	case object.isOrphaning():
		return c.orphanDependents(object)
	case object.isDeletingDependents():
		return c.finishForeground(object)
	case object.isHalfDeleted(): // its request failed, or was served by a replica that died
		return c.delete(object, nil)
	case object.terminating:
		return nil
	default:
		return c.collect(object)
	}
}

// gcSync is one sync of the garbage collector.
type gcSync struct {
	*garbageCollector
	ctx    context.Context
	served *served
}

func (c *gcSync) orphanDependents(owner *metadata) error {
	if err := c.informers.waitForSync(c.ctx); err != nil {
		return err
	}
	err := loop.Each(c.graph.dependents(owner.uid), func(dependent *metadata) error {
		return c.patch(dependent, "ownerReferences", slices.DeleteFunc(slices.Clone(dependent.owners), refersTo(owner.uid)))
	})
	if err != nil {
		return err
	}
	return c.patch(owner, "finalizers", apiutil.Without(owner.finalizers, metav1.FinalizerOrphanDependents))
}

// finishForeground removes the finalizer once no dependent blocks it.
func (c *gcSync) finishForeground(owner *metadata) error {
	if _, blocked := c.graph.lookup(owner.uid); blocked {
		return nil
	}
	if err := c.informers.waitForSync(c.ctx); err != nil {
		return err
	}
	if _, blocked := c.graph.lookup(owner.uid); blocked {
		return nil
	}
	// Those that do not block go too. Once the finalizer is gone, an owner that another holds would keep them.
	staying := apiutil.Filter(c.graph.dependents(owner.uid), func(m *metadata) bool {
		return !m.terminating && c.served.informers[m.ref.Resource] != nil
	})
	if err := loop.Each(staying, c.collect); err != nil {
		return err
	}
	return c.patch(owner, "finalizers", apiutil.Without(owner.finalizers, metav1.FinalizerDeleteDependents))
}

// collect deletes an object that has no owner left, or drops its references to the owners that it has lost.
func (c *gcSync) collect(object *metadata) error {
	var kept []metav1.OwnerReference
	ownerWaits := false
	for _, reference := range object.owners {
		owner, err := c.findOwner(object, reference)
		if err != nil {
			return utilerrors.FilterOut(err, func(err error) bool { return errors.Is(err, errUnresolvable) })
		}
		switch wasAbsent := slices.Contains(object.absentOwners, string(reference.UID)); {
		case wasAbsent && owner != nil: // a later load has brought it, and from now on its deletion counts
			return c.forgetAbsentOwner(object, reference.UID)
		case owner.isDeletingDependents():
			ownerWaits = true
		case owner != nil || wasAbsent:
			kept = append(kept, reference)
		}
	}
	switch {
	case len(kept) == len(object.owners):
		return nil
	case len(kept) > 0:
		return c.patch(object, "ownerReferences", kept)
	case ownerWaits:
		return c.deleteForWaitingOwner(object)
	default:
		return c.delete(object, defaultPolicy(object))
	}
}

func (c *gcSync) forgetAbsentOwner(object *metadata, uid types.UID) error {
	var rest any // null removes the annotation
	if uids := apiutil.Without(object.absentOwners, string(uid)); len(uids) > 0 {
		rest = strings.Join(uids, ",")
	}
	c.queue.Add(object.ref)
	return c.patch(object, "annotations", map[string]any{apiutil.AbsentOwnersAnnotation: rest})
}

// deleteForWaitingOwner passes a foreground deletion down.
func (c *gcSync) deleteForWaitingOwner(object *metadata) error {
	if err := c.informers.waitForSync(c.ctx); err != nil {
		return err
	}
	dependents := c.graph.dependents(object.uid)
	if len(dependents) == 0 {
		return c.delete(object, defaultPolicy(object))
	}
	// The two may own each other, and would then wait for each other for ever.
	isBlocking := func(reference metav1.OwnerReference) bool { return blocks(reference) > 0 }
	if slices.ContainsFunc(dependents, (*metadata).isDeletingDependents) && slices.ContainsFunc(object.owners, isBlocking) {
		unblocked := slices.Clone(object.owners)
		for i := range unblocked {
			unblocked[i].BlockOwnerDeletion = new(false)
		}
		return c.patch(object, "ownerReferences", unblocked)
	}
	return c.delete(object, new(metav1.DeletePropagationForeground))
}

// defaultPolicy is Background, unless the object's finalizers name another.
func defaultPolicy(object *metadata) *metav1.DeletionPropagation {
	if slices.Contains(object.finalizers, metav1.FinalizerOrphanDependents) ||
		slices.Contains(object.finalizers, metav1.FinalizerDeleteDependents) {
		return nil
	}
	return new(metav1.DeletePropagationBackground)
}

// errUnresolvable is for a reference that cannot be looked up. As on a cluster, its object is left alone.
var errUnresolvable = errors.New("the owner reference cannot be resolved")

// findOwner returns nil if there is no object of the reference's type, name and uid.
func (c *gcSync) findOwner(object *metadata, reference metav1.OwnerReference) (*metadata, error) {
	if found, _ := c.graph.lookup(reference.UID); found != nil {
		if namespace := found.ref.Key.Namespace; namespace != "" && namespace != object.ref.Key.Namespace {
			c.reportInvalidNamespace(object, reference)
		}
	}
	informer := c.served.informers[c.served.types[typeOf(reference)]]
	if informer == nil && c.registry.DeletedKinds().Has(typeOf(reference)) {
		return nil, nil
	}
	if informer == nil || informer.resource.Namespaced && object.ref.Key.Namespace == "" {
		return nil, errUnresolvable
	}
	ref := objectRef{informer.resource.Stored, loop.Key{Name: reference.Name}}
	if informer.resource.Namespaced {
		ref.Key.Namespace = object.ref.Key.Namespace
	}
	owner := c.informers.get(ref)
	if owner != nil && owner.uid == reference.UID && !owner.isDeletingDependents() {
		return owner, nil // its deletion will enqueue the object again
	}

	response, err := c.registry.Get(c.ctx, c.request(ref), metav1.GetOptions{})
	if err != nil {
		return nil, utilerrors.FilterOut(err, isObjectNotFound, apierrors.IsBadRequest) // the name can be anything
	}
	if owner = metadataOf(ref.Resource, response.Object); owner.uid != reference.UID {
		return nil, nil
	}
	return owner, nil
}

// isObjectNotFound is false if it is the resource that was not found, as when a CRD has just stopped serving a version.
func isObjectNotFound(err error) bool {
	var status *apierrors.StatusError
	return apierrors.IsNotFound(err) && errors.As(err, &status) && status.ErrStatus.Details != nil
}

func (c *gcSync) reportInvalidNamespace(object *metadata, reference metav1.OwnerReference) {
	namespace := object.ref.Key.Namespace
	subject := &metav1.PartialObjectMetadata{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: object.ref.Key.Name, UID: object.uid},
	}
	subject.SetGroupVersionKind(c.served.informers[object.ref.Resource].types[0])
	c.events.Warning(subject, "OwnerRefInvalidNamespace",
		"ownerRef [%s/%s, namespace: %s, name: %s, uid: %s] does not exist in namespace %q",
		reference.APIVersion, reference.Kind, namespace, reference.Name, reference.UID, namespace)
}

func (c *gcSync) request(ref objectRef) registry.Request {
	return loop.RequestFor(c.ctx, c.served.informers[ref.Resource].resource, ref.Key)
}

func (c *gcSync) delete(object *metadata, policy *metav1.DeletionPropagation) error {
	_, err := c.registry.Delete(c.ctx, c.request(object.ref), metav1.DeleteOptions{
		PropagationPolicy: policy,
		Preconditions:     &metav1.Preconditions{UID: &object.uid, ResourceVersion: &object.resourceVersion},
	})
	return utilerrors.FilterOut(err, isObjectNotFound)
}

// patch sets one field of an object's metadata.
func (c *gcSync) patch(object *metadata, field string, value any) error {
	if c.served.informers[object.ref.Resource] == nil {
		return apierrors.NewConflict(schema.ParseGroupResource(object.ref.Resource), object.ref.Key.Name,
			errors.New("its CRD is newer than this sync"))
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"resourceVersion": object.resourceVersion, field: value}})
	if err != nil {
		return err
	}
	body := registry.Body{MediaType: string(types.MergePatchType), Data: patch}
	_, err = c.registry.Patch(c.ctx, c.request(object.ref), body, metav1.PatchOptions{})
	return utilerrors.FilterOut(err, isObjectNotFound)
}
