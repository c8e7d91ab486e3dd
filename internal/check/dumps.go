package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// restore brings back dumped objects as --load does, where no controller can act on half of them.
// They may need the CRDs among the manifests.
func (r *rehearsal) restore(ctx context.Context, dumps, beside []*entry) (storage.Snapshot, error) {
	documents := make([]*manifests.Document, len(dumps))
	for i, e := range dumps {
		documents[i], e.namespace = new(*e.Document), e.Metadata.Namespace
		if callsConversionWebhook(e) {
			documents[i].Data = merge(e.Data, withoutConversion)
		}
	}
	crds := slices.DeleteFunc(slices.Clone(beside), func(e *entry) bool { return stageOf(e, nil) != crdStage })
	for {
		contents, refusals, err := r.tryRestore(ctx, documents, crds)
		if err != nil {
			return contents, err
		}
		again := false
		for i, refusal := range refusals {
			again = refusal != nil && dropUnknownFields(documents[i], refusal) || again
		}
		if again {
			continue
		}
		for i, refusal := range refusals {
			gvk := dumps[i].GroupVersionKind()
			if _, served := r.resources[gvk]; refusal != nil && !served && removedIn(gvk) != "" {
				r.explainUnserved(dumps[i])
			} else if refusal != nil {
				r.explainRefusal(dumps[i], refusal)
			}
		}
		return contents, nil
	}
}

// tryRestore fills a new cluster, and returns a refusal or nil for each document.
func (r *rehearsal) tryRestore(ctx context.Context, documents []*manifests.Document, crds []*entry) (contents storage.Snapshot, refusals []error, err error) {
	if r.cluster, err = cluster.New(ctx, cluster.Config{Options: r.registryOptions()}); err != nil {
		return contents, nil, err
	}
	defer func() { err = errors.Join(err, r.cluster.Close()) }()
	r.discover()
	r.applyCRDs(ctx, crds)

	refusals = make([]error, len(documents))
	err = manifests.Restore(ctx, r.cluster.Registry, documents, r.controllerOptions().Names,
		func(d *manifests.Document, err error) {
			// The loader passes a copy, or an object that it has supplied beside the one that names it.
			i := max(slices.IndexFunc(documents, d.HasPlaceOf), 0)
			r.mu.Lock()
			defer r.mu.Unlock()
			refusals[i] = cmp.Or(refusals[i], err)
		})
	return r.cluster.Snapshot(), refusals, err
}

// dropUnknownFields removes from a dumped object the fields that a refusal names, and reports whether there were any.
// A server has printed them, so they are no mistakes but belong to another release.
func dropUnknownFields(d *manifests.Document, refusal error) (dropped bool) {
	toPointer := strings.NewReplacer(".", "/", "[", "/", "]", "")
	for _, match := range known().unknownFields.FindAllStringSubmatch(refusal.Error(), -1) {
		patch, _ := jsonpatch.DecodePatch(fmt.Appendf(nil, `[{"op": "remove", "path": %q}]`, "/"+toPointer.Replace(match[1])))
		if data, err := patch.Apply(d.Data); err == nil && len(patch) > 0 {
			d.Data, dropped = data, true
		}
	}
	return dropped
}
