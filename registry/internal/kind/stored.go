package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"strconv"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Encode is [Encode] for an object of this kind.
func (k *Kind) Encode(object Object) ([]byte, error) {
	value, err := Encode(object)
	if k.NoStatus { // JSON cannot omit an empty struct
		if rest, found := bytes.CutSuffix(value, []byte(`,"status":{}}`)); found {
			value = append(rest, '}')
		}
	}
	return value, err
}

// Encode returns the stored form of an object: JSON that begins with its kind, apiVersion and metadata,
// and lacks the resourceVersion, which the backend hands out. The object must not be shared.
func Encode(object Object) ([]byte, error) {
	version := object.GetResourceVersion()
	object.SetResourceVersion("")
	defer object.SetResourceVersion(version)

	custom, ok := object.(*unstructured.Unstructured)
	if !ok {
		return codec.Marshal(object)
	}
	rest := maps.Clone(custom.Object)
	delete(rest, "kind")
	delete(rest, "apiVersion")
	delete(rest, "metadata")
	// The names' order is that of the alphabet.
	head, err := codec.Marshal(&map[string]any{"apiVersion": custom.GetAPIVersion(), "kind": custom.GetKind(), "metadata": custom.Object["metadata"]})
	if err != nil || len(rest) == 0 {
		return head, err
	}
	tail, err := codec.Marshal(&rest)
	if err != nil {
		return nil, err
	}
	head[len(head)-1] = ','
	return append(head, tail[1:]...), nil
}

// Decode reads trusted JSON into an empty object.
func Decode(data []byte, into Object) error {
	if custom, ok := into.(*unstructured.Unstructured); ok {
		return codec.Pick(data, &custom.Object)
	}
	return codec.Pick(data, into)
}

// Shared returns a record as the Go type that it was stored from. The object is decoded once and shared:
// copy it before changing it.
func Shared[T any](record *storage.Record) *T {
	object, err := storage.Derive(record, reflect.TypeFor[T](), nil, func() (*T, error) {
		decoded := new(T)
		object := any(decoded).(Object)
		err := Decode(record.Value, object)
		object.SetResourceVersion(strconv.FormatInt(record.Revision, 10))
		return decoded, err
	})
	if err != nil {
		panic(fmt.Sprintf("stored object %v is not a %v: %v", record.Key, reflect.TypeFor[T](), err))
	}
	return object
}

// Get returns a stored object, [Shared], or nil. See [Kind.Stored] for the names of resources.
func Get[T any](cluster Cluster, resource, namespace, name string) *T {
	if record := cluster.Store().Get(storage.Key{Resource: resource, Namespace: namespace, Name: name}); record != nil {
		return Shared[T](record)
	}
	return nil
}

// List returns the stored objects, [Shared], of one namespace, or of all if that is empty.
func List[T any](cluster Cluster, resource, namespace string) []*T {
	if cluster.Store().Count(resource, namespace) == 0 {
		return nil
	}
	var objects []*T
	for record := range cluster.Store().View(storage.Range{Resource: resource, Namespace: namespace}).All() {
		objects = append(objects, Shared[T](record))
	}
	return objects
}

type cacheKey[T any] struct{ resource string }

type cached[T any] struct {
	changed int64
	value   T
}

// Cached returns what compute makes of all the records of a resource, and calls it again only once they have changed.
// A server keeps one result, which is shared, for each resource and T.
func Cached[T any](cluster Cluster, resource string, compute func(storage.View) (T, error)) (T, error) {
	slot := cluster.State(cacheKey[T]{resource}, func() any { return new(atomic.Pointer[cached[T]]) }).(*atomic.Pointer[cached[T]])
	changed := cluster.Store().Changed(resource)
	if known := slot.Load(); known != nil && known.changed == changed {
		return known.value, nil
	}
	value, err := compute(cluster.Store().View(storage.Range{Resource: resource}))
	if err == nil {
		slot.Store(&cached[T]{changed, value})
	}
	return value, err
}

// Ensure creates an object unless one of its name exists.
func Ensure(ctx context.Context, cluster Cluster, resource schema.GroupVersionResource, object Object) error {
	if cluster.Store().Get(KeyOf(resource.GroupResource().String(), object)) != nil {
		return nil
	}
	err := cluster.Create(ctx, Target{Resource: resource, Namespace: object.GetNamespace()}, object)
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// StoreOnce writes a value past the write path, unless its key has one, which another replica may just have given it.
func StoreOnce(ctx context.Context, store *storage.Store, key storage.Key, value []byte) error {
	_, err := store.Commit(ctx, storage.Txn{Expect: map[storage.Key]int64{key: 0}, Write: map[storage.Key][]byte{key: value}})
	if errors.Is(err, storage.ErrConflict) {
		return nil
	}
	return err
}

// KeyOf returns where an object is stored.
func KeyOf(resource string, object Object) storage.Key {
	return storage.Key{Resource: resource, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// RevisionOf returns the revision at which an object was read, or zero for a new one.
func RevisionOf(object Object) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64)
	return revision
}
