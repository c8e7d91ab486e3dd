package check

import (
	"context"
	"errors"
	"slices"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// restore brings back dumped objects as --load does, where no controller can act on half of them.
// They may need the CRDs among the manifests.
func (r *rehearsal) restore(ctx context.Context, dumps, beside []*entry) (contents storage.Snapshot, err error) {
	if r.cluster, err = cluster.New(ctx, cluster.Config{Options: r.registryOptions()}); err != nil {
		return contents, err
	}
	defer func() { err = errors.Join(err, r.cluster.Close()) }()
	r.discover()
	r.applyCRDs(ctx, slices.DeleteFunc(slices.Clone(beside), func(e *entry) bool { return stageOf(e, nil) != crdStage }))

	documents := make([]*manifests.Document, len(dumps))
	for i, e := range dumps {
		documents[i], e.namespace = new(*e.Document), e.Metadata.Namespace
		if callsConversionWebhook(e) {
			documents[i].Data = merge(e.Data, withoutConversion)
		}
	}
	err = manifests.Restore(ctx, r.cluster.Registry, documents, r.controllerOptions().Names,
		func(d *manifests.Document, err error) {
			// The loader passes a copy, or an object that it has supplied beside the one that names it.
			isCause := func(e *entry) bool { return e.File() == d.File() && e.Line("") == d.Line("") }
			r.explainRefusal(dumps[max(slices.IndexFunc(dumps, isCause), 0)], err)
		})
	return r.cluster.Snapshot(), err
}
