package apiextensions

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/webhook"
)

// serve prunes and defaults by today's schema of the version in which an object was stored, and then converts it.
func (v *version) serve(ctx context.Context, cluster kind.Cluster, stored []byte) (kind.Object, error) {
	object := &unstructured.Unstructured{}
	if err := kind.Decode(stored, object); err != nil {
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
	return v.adopt(ctx, cluster, object)
}

func (v *version) servesUnchanged(stored []byte) bool {
	object := gjson.ParseBytes(stored)
	if object.Get("apiVersion").Str != v.apiVersion() {
		return false
	}
	s, err := v.shape()
	return err == nil && fits(object, s, true)
}

func (v *version) store(ctx context.Context, cluster kind.Cluster, object kind.Object) (kind.Object, error) {
	return v.set.storage.adopt(ctx, cluster, object.(*unstructured.Unstructured))
}

// adopt turns an object of any version into one of this, without the fields that this one lacks.
func (v *version) adopt(ctx context.Context, cluster kind.Cluster, object *unstructured.Unstructured) (kind.Object, error) {
	if object.GetAPIVersion() == v.apiVersion() {
		return object, nil
	}
	if err := v.convert(ctx, cluster, object); err != nil {
		return nil, err
	}
	_, err := v.pruneContent(object, true)
	return object, err
}

func (v *version) convert(ctx context.Context, cluster kind.Cluster, object *unstructured.Unstructured) error {
	if v.set.webhook != nil {
		return webhook.Convert(ctx, cluster, v.set.webhook, object, v.apiVersion())
	}
	object.SetAPIVersion(v.apiVersion())
	return nil
}
