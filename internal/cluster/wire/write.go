package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// chunkSize is how much of a long answer is gathered before it is sent.
const chunkSize = 128 << 10

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// withBuffer lends use an empty buffer, and takes back the one that it returns.
func withBuffer(use func(buffer []byte) ([]byte, error)) error {
	held := buffers.Get().(*[]byte)
	buffer, err := use((*held)[:0])
	if buffer != nil && cap(buffer) <= 2*chunkSize {
		*held = buffer
	}
	buffers.Put(held)
	return err
}

// WriteObject answers with an object. Like its siblings, it returns an error only if it has sent nothing.
func (f Format) WriteObject(w http.ResponseWriter, code int, object registry.Object) error {
	return f.writeWhole(w, code, func(to []byte) ([]byte, error) { return f.appendObject(to, object) })
}

// WriteValue answers with an object that the server made itself. Its apiVersion and kind must be set.
func (f Format) WriteValue(w http.ResponseWriter, code int, value runtime.Object) error {
	return f.writeWhole(w, code, func(to []byte) ([]byte, error) { return f.appendValue(to, value) })
}

// WriteStatus answers with a Status.
func (f Format) WriteStatus(w http.ResponseWriter, code int, status *metav1.Status) error {
	status.Kind, status.APIVersion = "Status", "v1"
	return f.WriteValue(w, code, status)
}

func (f Format) writeWhole(w http.ResponseWriter, code int, encode func([]byte) ([]byte, error)) error {
	return withBuffer(func(buffer []byte) ([]byte, error) {
		buffer, err := encode(buffer)
		if err != nil {
			return nil, err
		}
		body := buffer
		switch {
		case f.mediaType == runtime.ContentTypeYAML:
			body, err = toYAML(buffer)
		case f.IsProtobuf():
		case f.pretty:
			var indented bytes.Buffer
			err = json.Indent(&indented, buffer, "", "  ")
			body = append(indented.Bytes(), '\n')
		default:
			buffer = append(buffer, '\n')
			body = buffer
		}
		if err != nil {
			return nil, err
		}
		w.Header().Set("Content-Type", f.mediaType)
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(code)
		_, _ = w.Write(body) // a client that has gone needs no answer
		return buffer, nil
	})
}

// WriteList answers with a list. JSON and protobuf go out in chunks, so a long list is never copied whole.
func (f Format) WriteList(w http.ResponseWriter, list *registry.List) error {
	if f.as == asMetadataList {
		list = list.Metadata()
	}
	send := func(buffer []byte) []byte {
		w.Header().Set("Content-Type", f.mediaType)
		_, _ = w.Write(buffer)
		return buffer[:0]
	}
	switch {
	case f.as == asTable:
		table, err := list.Table(f.include)
		if err != nil {
			return err
		}
		return f.writeWhole(w, http.StatusOK, func(to []byte) ([]byte, error) { return f.appendTable(to, table) })
	case f.IsProtobuf():
		return withBuffer(func(buffer []byte) ([]byte, error) { return sendProtobufList(buffer, list, send) })
	case f.pretty || f.mediaType == runtime.ContentTypeYAML:
		return f.writeWhole(w, http.StatusOK, func(to []byte) ([]byte, error) {
			return appendJSONList(to, list, func(buffer []byte) []byte { return buffer }), nil
		})
	default:
		return withBuffer(func(buffer []byte) ([]byte, error) {
			return send(append(appendJSONList(buffer, list, send), '\n')), nil
		})
	}
}

// appendJSONList calls drain whenever a chunk is full, and goes on with what that returns.
func appendJSONList(to []byte, list *registry.List, drain func([]byte) []byte) []byte {
	gvk := list.GroupVersionKind()
	to = fmt.Appendf(to, `{"kind":%q,"apiVersion":%q,"metadata":%s,"items":[`, gvk.Kind, gvk.GroupVersion(), list.MetaJSON())
	for i := range list.Items {
		if i > 0 {
			to = append(to, ',')
		}
		if to = list.AppendItemJSON(to, i); len(to) >= chunkSize {
			to = drain(to)
		}
	}
	return append(to, "]}"...)
}

func sendProtobufList(buffer []byte, list *registry.List, send func([]byte) []byte) ([]byte, error) {
	meta, err := list.Meta.Marshal()
	if err != nil {
		return nil, err
	}
	size, messages := fieldSize(len(meta)), make([][]byte, len(list.Items))
	for i, item := range list.Items {
		if messages[i], err = item.Protobuf(); err != nil {
			return nil, err
		}
		size += fieldSize(len(messages[i]))
	}
	buffer = appendEnvelope(buffer, list.GroupVersionKind(), size)
	buffer = append(appendFieldHead(buffer, listMeta, len(meta)), meta...)
	for _, message := range messages {
		if buffer = append(appendFieldHead(buffer, listItems, len(message)), message...); len(buffer) >= chunkSize {
			buffer = send(buffer)
		}
	}
	return send(buffer), nil
}

// Failure returns an error that is answered with this Status.
func Failure(code int32, reason metav1.StatusReason, message string) *apierrors.StatusError {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: message}}
}

// StatusOf returns the Status that stands for an error.
func StatusOf(err error) *metav1.Status {
	status := Failure(http.StatusInternalServerError, metav1.StatusReasonUnknown, err.Error()).ErrStatus
	if known := apierrors.APIStatus(nil); errors.As(err, &known) {
		status = known.Status()
	}
	status.Kind, status.APIVersion = "Status", "v1"
	return &status
}

// WriteError answers with the Status of an error.
func WriteError(w http.ResponseWriter, r *http.Request, err error) {
	status := StatusOf(err)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	if Plain(r).WriteValue(w, int(status.Code), status) != nil {
		http.Error(w, status.Message, int(status.Code))
	}
}
