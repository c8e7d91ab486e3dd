package engine

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"sync"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Object is an API object as it is served. It is immutable and cheap to copy, and each of its encodings
// is made at most once for all readers.
type Object struct {
	kind *kind.Kind
	// record holds the served JSON as kind.Encode writes it. Its revision is zero if the object has none.
	record *storage.Record
	// decoded is the same object, if it was at hand.
	decoded kind.Object
}

// slot names something that is derived from a record.
type slot uint8

const (
	slotLabels slot = iota
	slotProtobuf
	slotMetadata
	slotLegacy
	slotDeleted
)

const metadataKey = `"metadata":{`

// newObject returns the served form of an object that no record holds.
func newObject(k *kind.Kind, object kind.Object) (Object, error) {
	object.GetObjectKind().SetGroupVersionKind(k.GVK)
	value, err := k.Encode(object)
	record := &storage.Record{Key: kind.KeyOf("", object), Revision: kind.RevisionOf(object), Value: value}
	return Object{kind: k, record: record, decoded: object}, err
}

// GroupVersionKind returns the object's apiVersion and kind.
func (o Object) GroupVersionKind() schema.GroupVersionKind { return o.kind.GVK }

// Namespace returns the object's namespace.
func (o Object) Namespace() string { return o.record.Namespace }

// Name returns the object's name.
func (o Object) Name() string { return o.record.Name }

// ResourceVersion returns the object's resourceVersion.
func (o Object) ResourceVersion() string {
	if o.record.Revision == 0 {
		return ""
	}
	return strconv.FormatInt(o.record.Revision, 10)
}

// AppendJSON appends the object as JSON.
func (o Object) AppendJSON(to []byte) []byte { return o.appendFrom(to, o.record.Value) }

// appendListItem appends the object as JSON, with its type only where a real server's lists have it.
func (o Object) appendListItem(to []byte) []byte {
	value := o.record.Value
	if start := bytes.Index(value, []byte(metadataKey)); start > 0 && o.kind.Custom == nil && o.kind != metadataKind() {
		return o.appendFrom(append(to, '{'), value[start:])
	}
	return o.appendFrom(to, value)
}

// appendFrom appends JSON, with the resourceVersion put in at the start of the metadata.
func (o Object) appendFrom(to, value []byte) []byte {
	start := bytes.Index(value, []byte(metadataKey))
	if start < 0 || o.record.Revision == 0 {
		return append(to, value...)
	}
	start += len(metadataKey)
	to = slices.Grow(to, len(value)+len(`"resourceVersion":"9223372036854775807",`))
	to = append(append(to, value[:start]...), `"resourceVersion":"`...)
	to = append(strconv.AppendInt(to, o.record.Revision, 10), '"')
	if value[start] != '}' {
		to = append(to, ',')
	}
	return append(to, value[start:]...)
}

// Protobuf returns the object's protobuf message, without an envelope. Custom resources have none. Do not change it.
func (o Object) Protobuf() ([]byte, error) {
	marshal := func() ([]byte, error) {
		object, err := o.readOnly()
		if err != nil {
			return nil, err
		}
		message, ok := o.onWire(object).(interface{ Marshal() ([]byte, error) })
		if !ok {
			return nil, fmt.Errorf("a %s has no protobuf form", o.kind.GVK.Kind)
		}
		return message.Marshal()
	}
	if o.decoded != nil {
		return marshal() // the response to a write, which may never be read again
	}
	return storage.Derive(o.record, slotProtobuf, nil, marshal)
}

func (o Object) onWire(object kind.Object) kind.Object {
	if o.kind.Wire != nil {
		return o.kind.Wire.To(object)
	}
	return object
}

// Decode returns the object as its Go type, or as an Unstructured. It is the caller's own.
func (o Object) Decode() (runtime.Object, error) { return o.decode() }

// DecodeUnmanaged reads the object, less its managed fields, into an empty one of a type of k8s.io/api.
func (o Object) DecodeUnmanaged(into metav1.Object) error {
	err := codec.PickUnmanaged(o.record.Value, into)
	into.SetResourceVersion(o.ResourceVersion())
	return err
}

// JSON returns the object, less its resourceVersion, for queries. See [codec.View].
func (o Object) JSON() gjson.Result { return codec.View(o.record.Value) }

// decode returns a copy of the object that is the caller's own.
func (o Object) decode() (kind.Object, error) {
	object := o.kind.New()
	if err := kind.Decode(o.record.Value, object); err != nil {
		return nil, fmt.Errorf("decode the stored %s %q: %w", o.kind.GVK.Kind, o.Name(), err)
	}
	object.SetResourceVersion(o.ResourceVersion())
	return object, nil
}

func (o Object) readOnly() (kind.Object, error) {
	if o.decoded != nil {
		return o.decoded, nil
	}
	return o.decode()
}

// Metadata returns the object as a PartialObjectMetadata.
func (o Object) Metadata() Object {
	record, _ := storage.Derive(o.record, slotMetadata, nil, func() (*storage.Record, error) {
		const head = `{"kind":"PartialObjectMetadata","apiVersion":"meta.k8s.io/v1","metadata":`
		value := []byte(head + o.JSON().Get("metadata").Raw + "}")
		return &storage.Record{Key: o.record.Key, Revision: o.record.Revision, Value: value}, nil
	})
	return Object{kind: metadataKind(), record: record}
}

// at returns the object with another resourceVersion, as it is reported when it is deleted.
func (o Object) at(revision int64) Object {
	record, _ := storage.Derive(o.record, slotDeleted, revision, func() (*storage.Record, error) {
		return &storage.Record{Key: o.record.Key, Revision: revision, Value: o.record.Value}, nil
	})
	return Object{kind: o.kind, record: record}
}

var metadataKind = sync.OnceValue(func() *kind.Kind {
	return &kind.Kind{Type: kind.TypeOf[metav1.PartialObjectMetadata](metav1.SchemeGroupVersion, nil)}
})
