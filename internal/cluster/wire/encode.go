package wire

import (
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v2"
	"google.golang.org/protobuf/encoding/protowire"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Field numbers of Kubernetes' protobuf envelope, and of every list.
const (
	envelopeType, envelopeMessage = 1, 2
	typeVersion, typeKind         = 1, 2
	listMeta, listItems           = 1, 2
)

// appendObject appends an object in protobuf if that is the format, and otherwise in JSON.
func (f Format) appendObject(to []byte, object registry.Object) ([]byte, error) {
	switch f.as {
	case asTable:
		table, err := object.Table(f.include)
		if err != nil {
			return nil, err
		}
		return f.appendTable(to, table)
	case asMetadata:
		object = object.Metadata()
	}
	if !f.IsProtobuf() {
		return object.AppendJSON(to), nil
	}
	message, err := object.Protobuf()
	return append(appendEnvelope(to, object.GroupVersionKind(), len(message)), message...), err
}

func (f Format) appendTable(to []byte, table *metav1.Table) ([]byte, error) {
	table.Kind, table.APIVersion = asTable, metav1.GroupName+"/"+f.asVersion
	data, err := json.Marshal(table)
	return append(to, data...), err
}

// appendValue appends an object that the server made itself, such as a Status or a discovery document.
func (f Format) appendValue(to []byte, value runtime.Object) ([]byte, error) {
	if !f.IsProtobuf() {
		data, err := json.Marshal(value)
		return append(to, data...), err
	}
	marshaler, ok := value.(interface{ Marshal() ([]byte, error) })
	if !ok {
		return nil, fmt.Errorf("a %T has no protobuf form", value)
	}
	message, err := marshaler.Marshal()
	return append(appendEnvelope(to, value.GetObjectKind().GroupVersionKind(), len(message)), message...), err
}

// toYAML reads the data as JSON. A YAML parser would refuse some of it, such as a DEL character or a very long key.
func toYAML(data []byte) ([]byte, error) {
	var tree any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(data, &tree); err != nil {
		return nil, err
	}
	return yaml.Marshal(tree)
}

// appendEnvelope appends all that comes before a protobuf message of the given size.
func appendEnvelope(to []byte, gvk schema.GroupVersionKind, size int) []byte {
	version := gvk.GroupVersion().String()
	to = append(to, registry.ProtobufPrefix...)
	to = appendFieldHead(to, envelopeType, fieldSize(len(version))+fieldSize(len(gvk.Kind)))
	to = append(appendFieldHead(to, typeVersion, len(version)), version...)
	to = append(appendFieldHead(to, typeKind, len(gvk.Kind)), gvk.Kind...)
	return appendFieldHead(to, envelopeMessage, size)
}

func appendFieldHead(to []byte, number protowire.Number, size int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(to, number, protowire.BytesType), uint64(size))
}

// fieldSize returns the room that a field of so many bytes takes, for field numbers below 16.
func fieldSize(size int) int { return 1 + protowire.SizeBytes(size) }
