package engine

import (
	"bytes"
	"context"
	"path"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// view returns a stored record in the form of the call's kind.
func (c *call) view(stored *storage.Record) (Object, error) {
	if c.servesUnchanged(stored) {
		return Object{kind: c.Kind, record: stored}, nil
	}
	convert := func() (*storage.Record, error) {
		object, err := c.Kind.View.Serve(c.Context, c.Cluster, stored.Value)
		if err != nil {
			return nil, err
		}
		return c.servedRecord(stored, object)
	}
	if c.usesWebhook() {
		record, err := convert()
		return Object{kind: c.Kind, record: record}, err
	}
	record, err := storage.Derive(stored, c.Kind.GVK, c.Kind, convert)
	return Object{kind: c.Kind, record: record}, err
}

func (c *call) servesUnchanged(stored *storage.Record) bool {
	view := c.Kind.View
	return view == nil || view.Unchanged != nil && view.Unchanged(stored.Value)
}

// usesWebhook reports that the kind's view must not be cached: servers share records, and a webhook's answers change.
func (c *call) usesWebhook() bool { return c.Kind.View != nil && c.Kind.View.ServeAll != nil }

// servedRecord encodes what the kind's view has made of a stored record.
func (c *call) servedRecord(stored *storage.Record, object kind.Object) (*storage.Record, error) {
	served, err := newObject(c.Kind, object)
	if err != nil {
		return nil, err
	}
	value := served.record.Value
	if bytes.Equal(value, stored.Value) {
		value = stored.Value
	}
	return &storage.Record{Key: stored.Key, Revision: stored.Revision, Value: value}, nil
}

// serveAll is serve for the items of a list, in place. A conversion webhook gets them in one call.
func (c *call) serveAll(items []Object) (err error) {
	if !c.usesWebhook() {
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = c.serve(items[i].record)
		}
		return err
	}
	var pending []*Object
	var stored [][]byte
	for i, item := range items {
		if !c.servesUnchanged(item.record) {
			pending = append(pending, &items[i])
			stored = append(stored, item.record.Value)
		}
	}
	objects, err := c.Kind.View.ServeAll(c.Context, c.Cluster, stored)
	for i := 0; i < len(pending) && err == nil; i++ {
		pending[i].record, err = c.servedRecord(pending[i].record, objects[i])
	}
	for i := 0; i < len(items) && err == nil; i++ {
		items[i], err = c.withLegacyFields(items[i])
	}
	return err
}

// serve returns a stored record as the client gets it.
func (c *call) serve(stored *storage.Record) (Object, error) {
	object, err := c.view(stored)
	if err != nil {
		return Object{}, err
	}
	return c.withLegacyFields(object)
}

// present returns an object of the call's kind as the client gets it.
func (c *call) present(object kind.Object) (Object, error) {
	served, err := newObject(c.Kind, object)
	if err != nil {
		return Object{}, err
	}
	return c.withLegacyFields(served)
}

// load returns a copy of a stored record in the form of the call's kind.
func (c *call) load(stored *storage.Record) (kind.Object, error) {
	object, err := c.view(stored)
	if err != nil {
		return nil, err
	}
	return object.decode()
}

// storedForm returns an object of a kind as it is stored. The result may be the object itself.
func (e *Engine) storedForm(ctx context.Context, k *kind.Kind, object kind.Object) (kind.Object, error) {
	if k.View == nil || k.Custom != nil && k.Custom.IsStored {
		return object, nil
	}
	return k.View.Store(ctx, e.cluster(), object.DeepCopyObject().(kind.Object))
}

func (e *Engine) encodeStored(ctx context.Context, k *kind.Kind, object kind.Object) ([]byte, error) {
	stored, err := e.storedForm(ctx, k, object)
	if err != nil {
		return nil, err
	}
	return k.Encode(stored)
}

// convert returns an object of one kind as another that is stored in the same resource.
func (e *Engine) convert(ctx context.Context, object kind.Object, from, to *kind.Kind) (kind.Object, error) {
	if from == to {
		return object, nil
	}
	if to.Custom != nil {
		converted := object.DeepCopyObject().(*unstructured.Unstructured)
		return converted, to.Custom.Convert(ctx, e.cluster(), converted)
	}
	stored, err := e.encodeStored(ctx, from, object.DeepCopyObject().(kind.Object))
	if err != nil {
		return nil, err
	}
	converted := to.New()
	if to.View == nil {
		err = kind.Decode(stored, converted)
	} else {
		converted, err = to.View.Serve(ctx, e.cluster(), stored)
	}
	if err != nil {
		return nil, err
	}
	converted.GetObjectKind().SetGroupVersionKind(to.GVK)
	converted.SetResourceVersion(object.GetResourceVersion())
	return converted, nil
}

// withLegacyFields fills in what the API of 2015 had, if the server was asked to.
func (c *call) withLegacyFields(object Object) (Object, error) {
	if !c.engine.config.Legacy {
		return object, nil
	}
	record, err := storage.Derive(object.record, slotLegacy, c.Kind, func() (*storage.Record, error) {
		decoded, err := object.decode()
		if err != nil {
			return nil, err
		}
		decoded.SetSelfLink(c.selfLink(object.Namespace(), object.Name()))
		if c.Kind.Legacy != nil {
			c.Kind.Legacy.Fill(decoded)
		}
		filled, err := newObject(c.Kind, decoded)
		return filled.record, err
	})
	return Object{kind: c.Kind, record: record}, err
}

// dropLegacyFields takes out again what a client only read from the legacy view.
func (c *call) dropLegacyFields(object, old kind.Object) {
	object.SetSelfLink("")
	if c.engine.config.Legacy && c.Kind.Legacy != nil {
		c.Kind.Legacy.Drop(object, old)
	}
}

func (c *call) selfLink(namespace, name string) string {
	root := "/apis"
	if c.Kind.GVK.Group == "" {
		root = "/api"
	}
	if namespace != "" {
		namespace = "namespaces/" + namespace
	}
	return path.Join(root, c.Kind.GVK.GroupVersion().String(), namespace, c.Kind.Plural, name)
}
