package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"strconv"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
)

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Marshal is json.Marshal for a pointer.
func Marshal(object any) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.out, e.failed = e.out[:0], false
	if e.value(placeOf(object)); e.failed {
		return json.Marshal(object)
	}
	return bytes.Clone(e.out), nil
}

type encoder struct {
	out    []byte
	failed bool
}

func (e *encoder) value(p place) {
	switch p.form {
	case textForm:
		e.out = AppendQuoted(e.out, *as[string](p))
	case structForm:
		e.structure(p)
	case boolForm:
		e.out = strconv.AppendBool(e.out, *as[bool](p))
	case int32Form:
		e.out = strconv.AppendInt(e.out, int64(*as[int32](p)), 10)
	case int64Form:
		e.out = strconv.AppendInt(e.out, *as[int64](p), 10)
	case uint64Form, opaqueForm:
		e.opaque(p.pointer())
	default:
		e.reference(p)
	}
}

func (e *encoder) reference(p place) {
	switch {
	case p.isNil():
		e.out = append(e.out, "null"...)
	case p.form == pointerForm:
		e.value(p.target())
	case p.form == bytesForm:
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), *as[[]byte](p)), '"')
	case p.form == mapForm:
		e.out = append(e.out, '{')
		for _, entry := range p.entries() {
			e.separate('{')
			e.out = append(AppendQuoted(e.out, entry.key), ':')
			e.value(entry.place)
		}
		e.out = append(e.out, '}')
	default:
		e.out = append(e.out, '[')
		for i := range p.length() {
			e.separate('[')
			e.value(p.item(i))
		}
		e.out = append(e.out, ']')
	}
}

// separate adds a comma, unless the object or list has just been opened.
func (e *encoder) separate(opening byte) {
	if e.out[len(e.out)-1] != opening {
		e.out = append(e.out, ',')
	}
}

func (e *encoder) structure(p place) {
	e.out = append(e.out, '{')
	for i := range p.fields {
		if f := &p.fields[i]; p.shows(f) {
			e.separate('{')
			e.out = append(append(append(e.out, '"'), f.name...), '"', ':')
			e.value(p.member(f))
		}
	}
	e.out = append(e.out, '}')
}

func (e *encoder) opaque(pointer any) {
	if anything, ok := pointer.(*any); ok && e.tree(*anything) {
		return
	}
	if when, ok := pointer.(*metav1.Time); ok && !when.IsZero() { // its own method allocates
		e.out = append(when.UTC().AppendFormat(append(e.out, '"'), time.RFC3339), '"')
		return
	}
	if schema := nestedSchema(pointer); schema != nil {
		e.value(placeOf(schema))
		return
	}
	if own, ok := pointer.(json.Marshaler); ok {
		if data, err := own.MarshalJSON(); err == nil && isTidy(data) {
			e.out = append(e.out, data...)
			return
		}
	}
	data, err := json.Marshal(pointer)
	e.out, e.failed = append(e.out, data...), e.failed || err != nil
}

// tree writes a value if it is one of those that make up most of an unstructured object.
func (e *encoder) tree(value any) bool {
	switch value := value.(type) {
	case string:
		e.out = AppendQuoted(e.out, value)
	case int64:
		e.out = strconv.AppendInt(e.out, value, 10)
	case []any:
		e.value(placeOf(&value))
	case map[string]any:
		e.value(placeOf(&value))
	default:
		return false
	}
	return true
}

// isTidy reports whether encoding/json would take some JSON as it is.
func isTidy(data []byte) bool {
	const startOfLineSeparators = "\xe2"
	for _, b := range []byte(" \t\r\n<>&" + startOfLineSeparators) {
		if bytes.IndexByte(data, b) >= 0 {
			return false
		}
	}
	s := jsonscan.New(data)
	s.Skip()
	return s.Finished()
}

// AppendQuoted appends a string as encoding/json writes it.
func AppendQuoted(to []byte, text string) []byte {
	if isVerbatim(text) {
		return append(append(append(to, '"'), text...), '"')
	}
	quoted, _ := json.Marshal(text) // a string always encodes
	return append(to, quoted...)
}

// isVerbatim reports whether encoding/json writes each byte of a string as it is.
func isVerbatim(text string) bool {
	for i := range len(text) {
		if b := text[i]; b < ' ' || b > '~' || b == '"' || b == '\\' || b == '<' || b == '>' || b == '&' {
			return false
		}
	}
	return true
}
