package engine

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// removalTimeout bounds the second commit of a deletion that takes two.
const removalTimeout = 10 * time.Second

// Delete removes an object, or marks it for deletion if a finalizer or a grace period holds it.
func (e *Engine) Delete(ctx context.Context, request Request, options metav1.DeleteOptions) (Response, error) {
	c, err := e.begin(ctx, request, "delete")
	if err != nil {
		return Response{}, err
	}
	if response, served, err := c.serveRaw("delete", Body{}, options.DryRun...); served {
		return response, err
	}
	return c.delete(options)
}

// DeleteCollection deletes what a list with the same options returns, and returns that list.
func (e *Engine) DeleteCollection(ctx context.Context, request Request, options metav1.DeleteOptions, which metav1.ListOptions) (*List, error) {
	c, err := e.begin(ctx, request, "deletecollection")
	if err != nil {
		return nil, err
	}
	if err := c.checkDeleteOptions(options); err != nil {
		return nil, err
	}
	list, err := c.list(which)
	if err != nil {
		return nil, err
	}
	for _, item := range list.Items {
		if err := ctx.Err(); err != nil {
			return nil, apierrors.NewTimeoutError("only some of the objects were deleted: "+err.Error(), 0)
		}
		c.Name, c.OfCollection = item.Name(), true
		if _, err := c.delete(options); err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return list, nil
}

func (c *call) delete(options metav1.DeleteOptions) (Response, error) {
	if err := c.checkDeleteOptions(options); err != nil {
		return Response{}, err
	}
	return c.attempt(options.DryRun, &options, func(w *kind.Write) (Response, error) {
		record, _, err := c.loadOld(w)
		if err != nil {
			return Response{}, err
		}
		w.Operation = kind.Delete
		if record == nil {
			return Response{}, c.errNotFound()
		}
		if err := c.checkPreconditions(w.Old, options.Preconditions); err != nil {
			return Response{}, err
		}
		if err := c.mutate(w); err != nil {
			return Response{}, err
		}
		if err := c.admit(w); err != nil {
			return Response{}, err
		}

		w.Object = w.Old.DeepCopyObject().(kind.Object)
		if err := c.mark(w, options); err != nil {
			return Response{}, err
		}
		if !c.isHeld(w.Object) && gracePeriodOf(w.Object) == 0 {
			return c.deleteNow(w, record)
		}
		object, err := c.save(w, record)
		if orphan := options.OrphanDependents; orphan != nil && !*orphan { //nolint:staticcheck // old clients send it
			return Response{Code: http.StatusAccepted, Object: object}, err
		}
		return Response{Code: http.StatusOK, Object: object}, err
	})
}

func (c *call) checkDeleteOptions(options metav1.DeleteOptions) error {
	namesPolicy := options.PropagationPolicy != nil || options.OrphanDependents != nil //nolint:staticcheck // old clients send it
	if warning := c.Kind.Deletion.NoPolicyWarning; warning != "" && !namesPolicy {
		c.Warn(warning)
	}
	return errOptions("DeleteOptions", metavalidation.ValidateDeleteOptions(&options))
}

func (c *call) checkPreconditions(object kind.Object, wanted *metav1.Preconditions) error {
	switch {
	case wanted == nil:
		return nil
	case wanted.UID != nil && *wanted.UID != object.GetUID():
		return c.errPrecondition("UID", string(*wanted.UID), string(object.GetUID()))
	case wanted.ResourceVersion != nil && *wanted.ResourceVersion != object.GetResourceVersion():
		return c.errPrecondition("ResourceVersion", *wanted.ResourceVersion, object.GetResourceVersion())
	default:
		return nil
	}
}

// mark records on w.Object that, and how, it is being deleted.
func (c *call) mark(w *kind.Write, options metav1.DeleteOptions) error {
	object, rules, now := w.Object, c.Kind.Deletion, metav1.Now().Rfc3339Copy()
	first := object.GetDeletionTimestamp() == nil
	if first && rules.Begin != nil {
		object.SetDeletionTimestamp(&now)
		if rules.Held != nil {
			c.setCollectorFinalizers(object, options)
		}
		if err := rules.Begin(w); err != nil || len(object.GetFinalizers()) > len(w.Old.GetFinalizers()) {
			return err
		}
	}
	if rules.Held != nil && rules.Held(object) {
		return nil
	}

	requested := options.GracePeriodSeconds
	if requested != nil && *requested < 0 {
		requested = ptr.To[int64](1)
	}
	start, grace := now.Time, int64(0)
	if first && rules.GracePeriod != nil {
		grace = rules.GracePeriod(object, requested)
	} else if running := gracePeriodOf(object); running > 0 {
		if requested == nil || *requested >= running {
			return nil // a grace period only shortens
		}
		start, grace = object.GetDeletionTimestamp().Add(-seconds(running)), *requested
		if start.Add(seconds(grace)).Before(now.Time) {
			start, grace = now.Add(-seconds(min(grace, 1))), min(grace, 1)
		}
	} else if !first {
		start = object.GetDeletionTimestamp().Time
	}
	c.setCollectorFinalizers(object, options)
	object.SetDeletionTimestamp(&metav1.Time{Time: start.Add(seconds(grace))})
	object.SetDeletionGracePeriodSeconds(&grace)
	if first && object.GetGeneration() > 0 {
		object.SetGeneration(object.GetGeneration() + 1)
	}
	return nil
}

// setCollectorFinalizers tells the garbage collector what to do with the object's dependents.
func (c *call) setCollectorFinalizers(object kind.Object, options metav1.DeleteOptions) {
	if c.Kind.Deletion.IgnoresPropagation {
		return
	}
	finalizerOf := map[metav1.DeletionPropagation]string{
		metav1.DeletePropagationOrphan:     metav1.FinalizerOrphanDependents,
		metav1.DeletePropagationForeground: metav1.FinalizerDeleteDependents,
	}
	isCollectors := func(name string) bool {
		return name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents
	}
	finalizers, wanted := object.GetFinalizers(), ""
	switch orphan := options.OrphanDependents; { //nolint:staticcheck // old clients send it
	case options.PropagationPolicy != nil:
		wanted = finalizerOf[*options.PropagationPolicy]
	case orphan == nil && slices.ContainsFunc(finalizers, isCollectors):
		return
	case ptr.Deref(orphan, c.Kind.Deletion.OrphansByDefault):
		wanted = metav1.FinalizerOrphanDependents
	}
	finalizers = slices.DeleteFunc(finalizers, func(name string) bool { return isCollectors(name) && name != wanted })
	if wanted != "" && !slices.Contains(finalizers, wanted) {
		finalizers = append(finalizers, wanted)
	}
	if len(finalizers) == 0 {
		finalizers = nil
	}
	object.SetFinalizers(finalizers)
}

// deleteNow removes an object that nothing holds.
func (c *call) deleteNow(w *kind.Write, record *storage.Record) (Response, error) {
	last, err := c.serve(record)
	if err != nil {
		return Response{}, err
	}
	// Watchers of a kind with grace periods see the object marked before they see it go.
	if c.Kind.Deletion.GracePeriod != nil {
		if last, err = c.save(w, record); err != nil {
			return Response{}, err
		}
		record, w.Txn = &storage.Record{Key: record.Key, Revision: last.record.Revision}, storage.Txn{}
		// A client that hangs up must not leave the deletion half done.
		defer func(ctx context.Context) { c.Context = ctx }(c.Context)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.Context), removalTimeout)
		defer cancel()
		c.Context = ctx
	}
	revision, err := c.remove(w, record)
	if errors.Is(err, errTryAgain) && c.Kind.Deletion.GracePeriod != nil && c.isGone(w.Old) {
		// Whoever saw the mark has finished the job. Trying again could hit a new object of that name.
		return Response{Code: http.StatusOK, Object: last}, nil
	} else if err != nil {
		return Response{}, err
	}
	if c.Kind.Deletion.ReturnsObject {
		return Response{Code: http.StatusOK, Object: last.at(revision)}, nil
	}
	return Response{Code: http.StatusOK, Status: &metav1.Status{Status: metav1.StatusSuccess, Details: &metav1.StatusDetails{
		Name: c.Name, Group: c.Kind.GVK.Group, Kind: c.Kind.Plural, UID: w.Old.GetUID(),
	}}}, nil
}

// finishDeletions removes the objects that a crash left between the two commits of [call.deleteNow].
func (e *Engine) finishDeletions(ctx context.Context) {
	for _, k := range e.config.Catalog.builtIn {
		if k.Deletion.GracePeriod == nil {
			continue
		}
		for record := range e.store.View(storage.Range{Resource: k.Stored()}).All() {
			// The first test is only the cheaper.
			if !bytes.Contains(record.Value, []byte(`"deletionGracePeriodSeconds":0`)) ||
				gjson.GetBytes(record.Value, "metadata.deletionGracePeriodSeconds").Raw != "0" {
				continue
			}
			// This changes nothing about an object that a finalizer holds.
			target := kind.Target{Kind: k, Namespace: record.Namespace, Name: record.Name, Unadmitted: true}
			options := metav1.NewPreconditionDeleteOptions(gjson.GetBytes(record.Value, "metadata.uid").Str)
			if err := e.cluster().Delete(ctx, target, *options); err != nil && !apierrors.IsNotFound(err) {
				e.config.Settings.Log.Warn("cannot finish a deletion", zap.Any("key", record.Key), zap.Error(err))
			}
		}
	}
}

func (c *call) isGone(object kind.Object) bool {
	if c.engine.sync(c.Context) != nil {
		return false
	}
	record := c.engine.store.Get(c.Key())
	return record == nil || gjson.GetBytes(record.Value, "metadata.uid").Str != string(object.GetUID())
}

func (c *call) isHeld(object kind.Object) bool {
	return len(object.GetFinalizers()) > 0 || c.Kind.Deletion.Held != nil && c.Kind.Deletion.Held(object)
}

func gracePeriodOf(object kind.Object) int64 {
	return ptr.Deref(object.GetDeletionGracePeriodSeconds(), 0)
}

func seconds(n int64) time.Duration { return time.Duration(n) * time.Second }
