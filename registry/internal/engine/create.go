package engine

import (
	"cmp"
	"context"
	"errors"
	"net/http"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/validation"
)

// Create makes a new object, or carries out an action such as a binding.
func (e *Engine) Create(ctx context.Context, request Request, body Body, options metav1.CreateOptions) (Response, error) {
	c, err := e.begin(ctx, request, "create")
	if err != nil {
		return Response{}, err
	}
	return c.create(body, options)
}

func (c *call) create(body Body, options metav1.CreateOptions) (Response, error) {
	if err := errOptions("CreateOptions", metavalidation.ValidateCreateOptions(&options)); err != nil {
		return Response{}, err
	}
	if response, served, err := c.serveRaw("create", body, options.DryRun...); served {
		return response, err
	}
	f, action := formOf(c.Kind), c.Kind.Action
	if c.sub != nil {
		f, action = form{Type: c.sub.Body}, c.sub.Action
	}
	f = c.inRelease(f)

	const maxNameAttempts = 8
	namesTried := 0
	return c.attempt(options.DryRun, &options, func(w *kind.Write) (Response, error) {
		object, err := f.decode(body, options.FieldValidation, c.Warn)
		if err != nil {
			return Response{}, err
		}
		if err := c.placeInNamespace(object); err != nil {
			return Response{}, err
		}
		if action != nil {
			return c.act(w, f, action, object)
		}
		if c.request.Restore {
			c.restored = object.DeepCopyObject().(kind.Object)
		}
		clearSystemFields(object)
		generated := object.GetName() == ""
		response, err := c.insert(w, c.fieldManager(f).track(f.empty(), object, options.FieldManager))
		namesTried++
		if generated && apierrors.IsAlreadyExists(err) && namesTried < maxNameAttempts {
			return Response{}, errTryAgain
		}
		return response, err
	})
}

// insert takes a new object from mutating admission to the commit.
func (c *call) insert(w *kind.Write, object kind.Object) (Response, error) {
	w.Operation, w.Object, w.Name = kind.Create, object, object.GetName()
	if err := c.mutate(w); err != nil {
		return Response{}, err
	}

	object = w.Object
	if err := c.placeInNamespace(object); err != nil {
		return Response{}, err
	}
	clearSystemFields(object)
	random, stored := c.engine.config.Settings.Rand, c.Kind.Stored()
	if object.GetName() == "" && object.GetGenerateName() != "" {
		object.SetName(random.GenerateName(storage.Key{Resource: stored, Namespace: c.Namespace, Name: object.GetGenerateName()}))
	}
	w.Name = object.GetName()
	object.SetUID(random.UID(kind.KeyOf(stored, object)))
	object.SetCreationTimestamp(metav1.Now().Rfc3339Copy())
	if c.restored != nil {
		object.SetUID(cmp.Or(c.restored.GetUID(), object.GetUID()))
		object.SetCreationTimestamp(cmp.Or(c.restored.GetCreationTimestamp(), object.GetCreationTimestamp()))
	}
	if c.Kind.Subresource("status") != nil && !c.Kind.KeepsStatusOnCreate {
		kind.CopyStatus(object, c.Kind.New())
	}
	if c.Kind.NewGeneration != nil {
		object.SetGeneration(1)
	}
	c.inRelease(formOf(c.Kind)).lost.Drop(object, c.restored)
	if err := run(c.Kind.Prepare, w); err != nil {
		return Response{}, err
	}
	if c.restored != nil {
		c.keepGenerationAndStatus(w.Object)
	}
	if err := c.validate(w); err != nil {
		return Response{}, err
	}

	if kind.RevisionOf(w.Object) != 0 && !w.DryRun {
		return Response{}, errors.New("resourceVersion should not be set on objects to be created")
	}
	if existing := c.engine.store.Get(w.Key()); existing != nil {
		err := apierrors.NewAlreadyExists(c.Kind.GroupResource(), w.Name)
		if old, loadErr := c.load(existing); loadErr == nil && old.GetDeletionTimestamp() != nil {
			err.ErrStatus.Message = "object is being deleted: " + err.ErrStatus.Message
		}
		return Response{}, err
	}
	created, err := c.save(w, nil)
	return Response{Code: http.StatusCreated, Object: created}, err
}

// keepGenerationAndStatus keeps those of an object that is loaded from a dump. One without a status gets the default.
func (c *call) keepGenerationAndStatus(object kind.Object) {
	object.SetGeneration(max(object.GetGeneration(), c.restored.GetGeneration()))
	if c.Kind.Subresource("status") == nil {
		return
	}
	blank := c.restored.DeepCopyObject().(kind.Object)
	if kind.CopyStatus(blank, c.Kind.New()); !equality.Semantic.DeepEqual(blank, c.restored) {
		kind.CopyStatus(object, c.restored)
	}
}

// act carries out a create that stores nothing by itself.
func (c *call) act(w *kind.Write, f form, action kind.Action, body kind.Object) (Response, error) {
	w.Operation, w.Object = kind.Create, body
	if w.Name == "" {
		w.Name = body.GetName()
	}
	if err := c.mutate(w); err != nil {
		return Response{}, err
	}
	f.lost.Drop(w.Object, nil)
	change := validation.Change{Profile: c.engine.config.Settings.Profile, Object: w.Object, Transient: true}
	if err := w.Invalid(validation.Validate(change)...); err != nil {
		return Response{}, err
	}
	if err := c.admit(w); err != nil {
		return Response{}, err
	}
	result, err := action(w)
	if err != nil {
		return Response{}, err
	}
	if object, ok := result.(kind.Object); ok {
		served, err := newObject(&kind.Kind{Type: f.Type}, object)
		return Response{Code: http.StatusCreated, Object: served}, err
	}
	status, ok := result.(*metav1.Status)
	if !ok {
		status = &metav1.Status{Status: metav1.StatusSuccess}
	}
	if status.Code == 0 {
		status.Code = http.StatusCreated
	}
	return Response{Code: int(status.Code), Status: status}, nil
}

func (c *call) placeInNamespace(object kind.Object) error {
	if sent := object.GetNamespace(); c.Namespace != "" && sent != "" && sent != c.Namespace {
		return apierrors.NewBadRequest("the namespace of the provided object does not match the namespace sent on the request")
	}
	object.SetNamespace(c.Namespace)
	return nil
}

func clearSystemFields(object kind.Object) {
	object.SetUID("")
	object.SetCreationTimestamp(metav1.Time{})
	object.SetDeletionTimestamp(nil)
	object.SetDeletionGracePeriodSeconds(nil)
	object.SetSelfLink("")
}
