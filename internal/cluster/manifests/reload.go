package manifests

import (
	"context"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// The data changes between two starts with the same files. This file keeps that from failing the second.

// withoutTerminating leaves out the objects of namespaces and CRDs that are being deleted, as none can be created.
func (l *loader) withoutTerminating(ctx context.Context, documents []*Document) ([]*Document, error) {
	kinds, namespaces := sets.New[schema.GroupKind](), map[string]bool{}
	for _, d := range documents {
		request, served := l.request(d)
		if d.Kind == crdKind && served {
			crd, err := l.get(ctx, request)
			if err != nil {
				return nil, d.blame(err)
			}
			if isTerminating(crd) {
				kinds.Insert(schema.GroupKind{Group: crd.Get("spec.group").Str, Kind: crd.Get("spec.names.kind").Str})
			}
		}
		if _, known := namespaces[d.namespace()]; !known {
			request = newRequest(corev1.SchemeGroupVersion.WithResource("namespaces"), "")
			request.Name = d.namespace()
			namespace, _ := l.get(ctx, request) // the write reports a bad name
			namespaces[d.namespace()] = isTerminating(namespace)
		}
	}
	return slices.DeleteFunc(slices.Clone(documents), func(d *Document) bool {
		request, served := l.request(d)
		skip := kinds.Has(d.GroupVersionKind().GroupKind()) ||
			namespaces[d.namespace()] && (request.Namespace != "" || !served)
		if skip {
			l.warnings.Warn("not loaded, as its namespace or CRD is being deleted", zap.String("at", d.place()))
		}
		return skip
	}), nil
}

func isTerminating(object gjson.Result) bool {
	return object.Get("metadata.deletionTimestamp").Exists()
}

// hasDiverged tells why a stored object refused a document: true if the object has been changed or made again by
// others, and false if the document is invalid or has itself been edited.
func (l *loader) hasDiverged(ctx context.Context, d *Document, request registry.Request, object map[string]any, stored gjson.Result) bool {
	request.Warn = nil
	// A create reports that the name is taken only once the object has passed validation.
	err := l.restore(ctx, request, object, true)
	if err != nil && !apierrors.IsAlreadyExists(err) && !isAllocated(err) {
		return false
	}
	if d.IsDump() || !stored.Get(`metadata.managedFields.#(manager=="`+fieldManager+`")`).Exists() {
		return true
	}
	return apierrors.IsConflict(l.apply(ctx, request, object, false, false))
}

// isAllocated reports whether a Service was refused only for addresses or ports that are taken.
func isAllocated(err error) bool {
	return apierrors.IsInvalid(err) && strings.Contains(err.Error(), "already allocated")
}
