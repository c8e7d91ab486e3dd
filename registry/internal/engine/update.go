package engine

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// updateFunc makes the next state of an object, with its field managers tracked, and may stage other keys.
// w.Old is nil if the object does not exist; otherwise current is the same object, encoded.
type updateFunc func(w *kind.Write, f form, current Object) (kind.Object, error)

// Update replaces an object.
func (e *Engine) Update(ctx context.Context, request Request, body Body, options metav1.UpdateOptions) (Response, error) {
	c, err := e.begin(ctx, request, "update")
	if err != nil {
		return Response{}, err
	}
	if err := errOptions("UpdateOptions", metavalidation.ValidateUpdateOptions(&options)); err != nil {
		return Response{}, err
	}
	if response, served, err := c.serveRaw("update", body, options.DryRun...); served {
		return response, err
	}
	return c.update(options, func(w *kind.Write, f form, _ Object) (kind.Object, error) {
		object, err := f.decode(body, options.FieldValidation, c.Warn)
		if err != nil {
			return nil, err
		}
		if err := c.checkIdentity(object); err != nil {
			return nil, err
		}
		old := w.Old
		if old == nil {
			if !c.Kind.CreatedByUpdate || c.sub != nil {
				return nil, c.errNotFound()
			}
			old = f.empty()
		} else if f.wire != nil {
			f.wire.Keep(object, old)
		}
		if uid := object.GetUID(); uid != "" && uid != old.GetUID() {
			return nil, c.errConflict("Precondition failed: UID in precondition: %s, UID in object meta: %s", uid, old.GetUID())
		}
		if w.Old != nil {
			c.dropLegacyFields(object, old)
		}
		return c.fieldManager(f).track(old, object, options.FieldManager), nil
	})
}

func (c *call) checkIdentity(object kind.Object) error {
	if name := object.GetName(); name != c.Name {
		return apierrors.NewBadRequest(fmt.Sprintf("the name of the object (%s) does not match the name on the URL (%s)", name, c.Name))
	}
	return c.placeInNamespace(object)
}

// update is what a PUT, a patch and an apply have in common.
func (c *call) update(options metav1.UpdateOptions, next updateFunc) (Response, error) {
	if c.sub != nil && c.sub.Scale != nil {
		return c.updateScale(options, next)
	}
	return c.attempt(options.DryRun, &options, func(w *kind.Write) (Response, error) {
		record, current, err := c.loadOld(w)
		if err != nil {
			return Response{}, err
		}
		object, err := next(w, c.inRelease(formOf(c.Kind)), current)
		switch {
		case errors.Is(err, kind.ErrUnchanged):
			kept, err := c.keep(w, record)
			return Response{Code: http.StatusOK, Object: kept}, err
		case err != nil:
			return Response{}, err
		case record == nil:
			if err := c.Cluster.Authorize(kind.Access{
				User: c.User, Verb: "create", Group: c.Kind.GVK.Group, Resource: c.Kind.Plural, Namespace: c.Namespace, Name: c.Name,
			}); err != nil {
				return Response{}, err
			}
			w.Options = &metav1.CreateOptions{
				DryRun: options.DryRun, FieldManager: options.FieldManager, FieldValidation: options.FieldValidation,
			}
			object.SetResourceVersion("")
			response, err := c.insert(w, object)
			if apierrors.IsAlreadyExists(err) {
				err = errTryAgain
			}
			return response, err
		default:
			replaced, err := c.replace(w, record, object)
			return Response{Code: http.StatusOK, Object: replaced}, err
		}
	})
}

// loadOld sets w.Old, if the object exists.
func (c *call) loadOld(w *kind.Write) (record *storage.Record, current Object, err error) {
	w.Operation = kind.Update
	if record = c.engine.store.Get(c.Key()); record == nil {
		return nil, Object{}, nil
	}
	if current, err = c.view(record); err == nil {
		w.Old, err = current.decode()
	}
	return record, current, err
}

// replace takes the next state of an object from mutating admission to the commit.
func (c *call) replace(w *kind.Write, record *storage.Record, object kind.Object) (Object, error) {
	w.Object = object
	if err := c.mutate(w); err != nil {
		return Object{}, err
	}
	if err := c.placeInNamespace(w.Object); err != nil {
		return Object{}, err
	}
	if err := c.checkVersion(w.Object, w.Old); err != nil {
		return Object{}, err
	}
	if err := c.prepareUpdate(w); err != nil {
		return Object{}, err
	}
	if err := c.validate(w); err != nil {
		return Object{}, err
	}
	return c.saveOrRemove(w, record)
}

// saveOrRemove finishes the deletion of an object if the write takes away the last thing that held it.
func (c *call) saveOrRemove(w *kind.Write, record *storage.Record) (Object, error) {
	if w.Old.GetDeletionTimestamp() == nil || c.isHeld(w.Object) || gracePeriodOf(w.Old) > 0 {
		return c.save(w, record)
	}
	if _, err := c.remove(w, record); err != nil {
		return Object{}, err
	}
	return c.present(w.Object)
}

func (c *call) checkVersion(object, old kind.Object) error {
	version := object.GetResourceVersion()
	if version == "" || version == "0" {
		if c.Kind.NeedsResourceVersion && (c.sub == nil || c.sub.Scale == nil) {
			return apierrors.NewInvalid(schema.GroupKind{Group: c.Kind.GVK.Group, Kind: c.Kind.Plural}, c.Name, field.ErrorList{
				field.Invalid(field.NewPath("metadata", "resourceVersion"), 0, "must be specified for an update"),
			})
		}
	} else if sent, err := strconv.ParseUint(version, 10, 64); err != nil {
		return fmt.Errorf("metadata.resourceVersion is not one that this server gave out: %w", err)
	} else if sent != uint64(kind.RevisionOf(old)) {
		return c.errStale()
	}
	object.SetResourceVersion(old.GetResourceVersion())
	return nil
}

// prepareUpdate puts back what a client cannot change through this path.
func (c *call) prepareUpdate(w *kind.Write) error {
	object, old := w.Object, w.Old
	object.SetSelfLink("")
	object.SetGeneration(old.GetGeneration())
	object.SetCreationTimestamp(old.GetCreationTimestamp())
	if object.GetUID() == "" {
		object.SetUID(old.GetUID())
	}
	if deleted := old.GetDeletionTimestamp(); deleted != nil {
		object.SetDeletionTimestamp(deleted)
	}
	if object.GetDeletionGracePeriodSeconds() == nil {
		object.SetDeletionGracePeriodSeconds(old.GetDeletionGracePeriodSeconds())
	}
	if lost := c.inRelease(formOf(c.Kind)).lost; c.Subresource == "status" && c.Kind.StatusKeepsGatedFields {
		lost.DropUnknown(object)
	} else {
		lost.Drop(object, old)
	}

	if c.sub != nil && c.sub.Part != nil {
		return run(c.sub.Part.Prepare, w)
	}
	if c.Kind.Subresource("status") != nil {
		kind.CopyStatus(object, old)
	}
	if err := run(c.Kind.Prepare, w); err != nil {
		return err
	}
	if c.Kind.NewGeneration != nil && c.Kind.NewGeneration(w.Object, old) {
		w.Object.SetGeneration(old.GetGeneration() + 1)
	}
	return nil
}
