package apiextensions

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// storedDeletedKinds has a key for each kind whose CRD has been deleted, until the garbage collector has dealt with it.
// An owner of such a kind is known to be gone, whereas nothing is known about one of a kind that was never served.
const storedDeletedKinds = kind.PrivatePrefix + "deletedkinds"

func deletedKindKey(gvk schema.GroupVersionKind) storage.Key {
	name := gvk.Group + "/" + gvk.Version + "/" + strings.ToLower(gvk.Kind)
	return storage.Key{Resource: storedDeletedKinds, Name: name}
}

// release stages what goes with the removal of a CRD.
func release(w *kind.Write, _, old *crd) error {
	for _, version := range old.Spec.Versions {
		if version.Served && isEstablished(old) {
			gvk := schema.GroupVersionKind{Group: old.Spec.Group, Version: version.Name, Kind: old.Status.AcceptedNames.Kind}
			w.Stage(deletedKindKey(gvk), []byte("{}"))
		}
	}
	return releaseNames(w)
}

// DeletedKinds is a set of kinds whose CRDs have been deleted, with the revision of each deletion.
type DeletedKinds map[storage.Key]int64

// ListDeletedKinds returns those that have not been forgotten.
func ListDeletedKinds(store *storage.Store) DeletedKinds {
	deleted := DeletedKinds{}
	for record := range store.View(storage.Range{Resource: storedDeletedKinds}).All() {
		deleted[record.Key] = record.Revision
	}
	return deleted
}

// Has reports whether a kind is in the set.
func (d DeletedKinds) Has(gvk schema.GroupVersionKind) bool { return d[deletedKindKey(gvk)] != 0 }

// Forget removes the kinds from the store, apart from any that has been deleted again since.
func (d DeletedKinds) Forget(ctx context.Context, store *storage.Store) error {
	for key, revision := range d {
		txn := storage.Txn{Expect: map[storage.Key]int64{key: revision}, Write: map[storage.Key][]byte{key: nil}}
		if _, err := store.Commit(ctx, txn); err != nil && !errors.Is(err, storage.ErrConflict) {
			return err
		}
	}
	return nil
}
