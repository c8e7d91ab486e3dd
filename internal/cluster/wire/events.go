package wire

import (
	"encoding/binary"
	"io"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Field numbers of a WatchEvent, and of the RawExtension in it.
const eventType, eventObject, extensionRaw = 1, 2, 1

// EventWriter sends the events of one watch.
type EventWriter struct {
	format Format
	out    io.Writer
	// messages is set if out keeps its writes apart, as a WebSocket does. Otherwise they need framing.
	messages    bool
	sentColumns bool
}

// StreamType returns the Content-Type of a watch.
func (f Format) StreamType() string {
	if f.IsProtobuf() {
		return runtime.ContentTypeProtobuf + ";stream=watch"
	}
	return runtime.ContentTypeJSON
}

// EventStream returns a writer of events to a stream of bytes.
func (f Format) EventStream(out io.Writer) *EventWriter { return &EventWriter{format: f, out: out} }

// EventMessages returns a writer that makes one write for each event.
func (f Format) EventMessages(out io.Writer) *EventWriter {
	return &EventWriter{format: f, out: out, messages: true}
}

// Write sends events.
func (e *EventWriter) Write(events []registry.Event) error {
	return withBuffer(func(buffer []byte) (_ []byte, err error) {
		for i, event := range events {
			buffer, err = e.appendEvent(buffer, event.Type, func(to []byte) ([]byte, error) { return e.appendObject(to, event) })
			if err != nil {
				return nil, err
			}
			if e.messages || len(buffer) >= chunkSize || i == len(events)-1 {
				if _, err := e.out.Write(buffer); err != nil {
					return nil, err
				}
				buffer = buffer[:0]
			}
		}
		return buffer, nil
	})
}

// WriteError sends the event that tells the client why its watch is over.
func (e *EventWriter) WriteError(cause error) error {
	event, err := e.appendEvent(nil, watch.Error, func(to []byte) ([]byte, error) { return e.format.appendValue(to, StatusOf(cause)) })
	if err == nil {
		_, err = e.out.Write(event)
	}
	return err
}

func (e *EventWriter) appendObject(to []byte, event registry.Event) ([]byte, error) {
	if e.format.as != asTable {
		return e.format.appendObject(to, event.Object)
	}
	include := e.format.include
	if event.Type == watch.Bookmark && include == metav1.IncludeNone {
		include = metav1.IncludeMetadata // it has the annotation that marks the end of the initial events
	}
	table, err := event.Object.Table(include)
	if err != nil {
		return nil, err
	}
	if e.sentColumns {
		table.ColumnDefinitions = nil
	}
	e.sentColumns = true
	return e.format.appendTable(to, table)
}

func (e *EventWriter) appendEvent(to []byte, sort watch.EventType, appendObject func([]byte) ([]byte, error)) ([]byte, error) {
	if !e.format.IsProtobuf() {
		to, err := appendObject(append(append(append(to, `{"type":"`...), sort...), `","object":`...))
		return append(to, "}\n"...), err
	}
	err := withBuffer(func(object []byte) ([]byte, error) {
		object, err := appendObject(object)
		extension := fieldSize(len(object))
		if !e.messages {
			to = binary.BigEndian.AppendUint32(to, uint32(fieldSize(len(sort))+fieldSize(extension)))
		}
		to = append(appendFieldHead(to, eventType, len(sort)), sort...)
		to = append(appendFieldHead(appendFieldHead(to, eventObject, extension), extensionRaw, len(object)), object...)
		return object, err
	})
	return to, err
}
