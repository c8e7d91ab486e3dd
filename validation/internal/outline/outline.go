// Package outline reduces a large, repetitive JSON document to a small one that is at least as hard to pass a
// schema with, so that the schema check costs the same for one list item as for a hundred.
//
// That holds for a schema that asks only for types, for required fields outside lists, and for formats that
// treat alike: all whole numbers of up to 18 digits; all short decimal fractions, passing whole numbers too;
// all RFC 3339 times; and all other strings, passing times too.
package outline

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

var errIrregular = errors.New("no other value can stand for this one")

// The values that stand for their likes.
const (
	wholeNumber = json.Number("1")
	fraction    = json.Number("0.5")
	someTime    = "2000-01-01T00:00:00Z"
	otherText   = "text"
)

// Of returns the outline of a JSON document. Each list is folded into one item that has the fields of all,
// each field holds the least acceptable of the values found there, and null fields are left out.
// There is none if the document is not JSON, repeats a field, or has a value that no other can stand for.
func Of(document []byte) (outline any, ok bool) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(document))
	outline, err := fold(decoder, nil)
	if err != nil {
		return nil, false
	}
	_, err = decoder.ReadToken()
	return outline, errors.Is(err, io.EOF)
}

// fold reads one value and merges it into the outline of the earlier values at its place, which may be nil.
func fold(decoder *jsontext.Decoder, earlier any) (any, error) {
	switch decoder.PeekKind() {
	case '{':
		return foldObject(decoder, earlier)
	case '[':
		return foldList(decoder, earlier)
	}
	literal, err := decoder.ReadValue()
	if err != nil {
		return nil, err
	}
	switch literal.Kind() {
	case '0':
		switch digits, decimals, isFraction := bytes.Cut(literal, []byte(".")); {
		case len(digits) > 18 || !allDigits(digits) || !allDigits(decimals):
			return nil, errIrregular
		case isFraction:
			return harder(earlier, fraction, wholeNumber, fraction)
		default:
			return harder(earlier, wholeNumber, wholeNumber, fraction)
		}
	case '"':
		if earlier != otherText && isTime(literal[1:len(literal)-1]) {
			return harder(earlier, someTime, someTime, otherText)
		}
		return harder(earlier, otherText, someTime, otherText)
	case 't', 'f':
		return harder(earlier, true, true, true)
	default:
		return nil, errIrregular
	}
}

// harder picks between two stand-ins of one JSON type, of which the easy one passes wherever the hard one does.
func harder(earlier, next, easy, hard any) (any, error) {
	switch earlier {
	case nil, easy:
		return next, nil
	case hard:
		return hard, nil
	default:
		return nil, errIrregular
	}
}

func foldObject(decoder *jsontext.Decoder, earlier any) (any, error) {
	fields, isObject := earlier.(map[string]any)
	if earlier == nil {
		fields = map[string]any{}
	} else if !isObject {
		return nil, errIrregular
	}
	if _, err := decoder.ReadToken(); err != nil {
		return nil, err
	}
	for decoder.PeekKind() != '}' {
		if err := foldField(decoder, fields); err != nil {
			return nil, err
		}
	}
	_, err := decoder.ReadToken()
	return fields, err
}

// foldField allocates nothing for a field that changes nothing, as nearly all do.
func foldField(decoder *jsontext.Decoder, fields map[string]any) error {
	quoted, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	var room [48]byte
	name := append(room[:0], quoted[1:len(quoted)-1]...) // the decoder's bytes last only until its next call
	if bytes.IndexByte(name, '\\') >= 0 {
		return errIrregular
	}
	if decoder.PeekKind() == 'n' {
		return decoder.SkipValue()
	}
	earlier := fields[string(name)]
	folded, err := fold(decoder, earlier)
	// An object is merged in place. Anything else that differs from a scalar has to be stored.
	_, isObject := earlier.(map[string]any)
	if _, isList := folded.([]any); err == nil && !isObject && (isList || folded != earlier) {
		fields[string(name)] = folded
	}
	return err
}

func foldList(decoder *jsontext.Decoder, earlier any) (any, error) {
	items, isList := earlier.([]any)
	if earlier != nil && !isList {
		return nil, errIrregular
	}
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		if len(items) == 0 {
			items = []any{nil}
		}
		items[0], err = fold(decoder, items[0])
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return items, err
}

func allDigits(text []byte) bool {
	for _, c := range text {
		if c < '0' || c > '9' {
			return false
		}
	}
	return true
}

func isTime(text []byte) bool {
	_, err := time.Parse(time.RFC3339, string(text))
	return err == nil
}
