package apiextensions

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/webhook"
)

func (v *version) view() *kind.View {
	view := &kind.View{Serve: v.serve, Store: v.store, Unchanged: v.servesUnchanged}
	if v.set.webhook != nil {
		view.ServeAll = v.serveAll
	}
	return view
}

func (v *version) serve(ctx context.Context, cluster kind.Cluster, stored []byte) (kind.Object, error) {
	objects, err := v.serveAll(ctx, cluster, [][]byte{stored})
	if err != nil {
		return nil, err
	}
	return objects[0], nil
}

// serveAll prunes and defaults each object by today's schema of the version in which it was stored,
// and then converts those of other versions.
func (v *version) serveAll(ctx context.Context, cluster kind.Cluster, stored [][]byte) ([]kind.Object, error) {
	var all []kind.Object
	var others []*unstructured.Unstructured
	for _, data := range stored {
		object := &unstructured.Unstructured{}
		if err := kind.Decode(data, object); err != nil {
			return nil, err
		}
		from := v.set.version(object.GroupVersionKind().Version)
		if from == nil {
			return nil, fmt.Errorf("request to convert CR from an invalid group/version: %s", object.GetAPIVersion())
		}
		if _, err := from.pruneContent(object, true); err != nil {
			return nil, err
		}
		from.setDefaults(object)
		all = append(all, object)
		if from != v {
			others = append(others, object)
		}
	}
	return all, v.convertAndPrune(ctx, cluster, others...)
}

func (v *version) servesUnchanged(stored []byte) bool {
	object := gjson.ParseBytes(stored)
	if object.Get("apiVersion").Str != v.apiVersion() {
		return false
	}
	s, err := v.shape()
	return err == nil && fits(object, s, true)
}

// store is never asked of the storage version.
func (v *version) store(ctx context.Context, cluster kind.Cluster, object kind.Object) (kind.Object, error) {
	return object, v.set.storage.convertAndPrune(ctx, cluster, object.(*unstructured.Unstructured))
}

func (v *version) convertAndPrune(ctx context.Context, cluster kind.Cluster, objects ...*unstructured.Unstructured) error {
	if err := v.convert(ctx, cluster, objects...); err != nil {
		return err
	}
	for _, object := range objects {
		if _, err := v.pruneContent(object, true); err != nil {
			return err
		}
	}
	return nil
}

func (v *version) convert(ctx context.Context, cluster kind.Cluster, objects ...*unstructured.Unstructured) error {
	if v.set.webhook != nil && len(objects) > 0 {
		return webhook.Convert(ctx, cluster, v.set.webhook, v.apiVersion(), objects...)
	}
	for _, object := range objects {
		object.SetAPIVersion(v.apiVersion())
	}
	return nil
}
