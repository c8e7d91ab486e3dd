package codec

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

var encoders = sync.Pool{New: func() any { return new(encoder) }}

// Marshal is json.Marshal for a pointer to a struct.
func Marshal(object any) ([]byte, error) {
	e := encoders.Get().(*encoder)
	defer encoders.Put(e)
	e.out, e.failed = e.out[:0], false
	if e.value(reflect.ValueOf(object)); e.failed {
		return json.Marshal(object)
	}
	return bytes.Clone(e.out), nil
}

type encoder struct {
	out    []byte
	failed bool
}

func (e *encoder) value(value reflect.Value) {
	switch kind := value.Kind(); {
	case kind == reflect.String:
		e.text(value.String())
	case kind == reflect.Struct:
		e.structure(value)
	case kind == reflect.Bool:
		e.out = strconv.AppendBool(e.out, value.Bool())
	case value.CanInt():
		e.out = strconv.AppendInt(e.out, value.Int(), 10)
	case value.IsNil():
		e.out = append(e.out, "null"...)
	case kind == reflect.Pointer:
		e.value(value.Elem())
	case kind == reflect.Map:
		e.entries(value)
	case isBytes(value.Type()):
		e.out = append(base64.StdEncoding.AppendEncode(append(e.out, '"'), value.Bytes()), '"')
	default:
		e.out = append(e.out, '[')
		for i := range value.Len() {
			e.separate('[')
			e.value(value.Index(i))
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

func (e *encoder) member(name string, value reflect.Value) {
	e.separate('{')
	e.text(name)
	e.out = append(e.out, ':')
	e.value(value)
}

func (e *encoder) structure(value reflect.Value) {
	l := layoutOf(value.Type())
	if l.opaque {
		data, err := marshalOpaque(pointerTo(value))
		if err == nil {
			e.out, err = jsontext.AppendFormat(e.out, data,
				jsontext.PreserveRawStrings(true), jsontext.EscapeForHTML(true), jsontext.EscapeForJS(true), jsontext.AllowDuplicateNames(true))
		}
		e.failed = e.failed || err != nil
		return
	}
	e.out = append(e.out, '{')
	for i := range l.fields {
		if member, shown := l.fields[i].of(value); shown {
			e.member(l.fields[i].name, member)
		}
	}
	e.out = append(e.out, '}')
}

func marshalOpaque(pointer any) ([]byte, error) {
	if own, ok := pointer.(json.Marshaler); ok {
		return own.MarshalJSON()
	}
	return json.Marshal(pointer)
}

func (e *encoder) entries(value reflect.Value) {
	keys := value.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return cmp.Compare(a.String(), b.String()) })
	e.out = append(e.out, '{')
	for _, key := range keys {
		e.member(key.String(), value.MapIndex(key))
	}
	e.out = append(e.out, '}')
}

func (e *encoder) text(text string) {
	for i := range len(text) {
		if needsCare(text[i]) {
			quoted, _ := json.Marshal(text) // a string always encodes
			e.out = append(e.out, quoted...)
			return
		}
	}
	e.out = append(append(append(e.out, '"'), text...), '"')
}

// needsCare reports whether encoding/json may write a byte of a string as something else.
func needsCare(b byte) bool {
	return b < ' ' || b > '~' || b == '"' || b == '\\' || b == '<' || b == '>' || b == '&'
}
