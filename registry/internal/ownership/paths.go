package ownership

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// paths is a set of fields, being written in the JSON of managed fields, though not in its order.
// That is far cheaper than building the library's set, which is needed only for a write unlike any recent one.
type paths []byte

// mark is where an element's JSON begins, and where what lies below it does.
type mark struct{ start, below int }

// enter begins an element, such as "f:" and a name.
func (p *paths) enter(prefix, element string) mark {
	start := len(*p)
	if start > 0 && (*p)[start-1] != '{' {
		*p = append(*p, ',')
	}
	*p = append(append(*p, '"'), prefix...)
	quote := len(*p)
	*p = codec.AppendQuoted(*p, element)
	*p = append(append((*p)[:quote], (*p)[quote+1:]...), ':', '{')
	return mark{start, len(*p)}
}

// leave ends an element. One that is not in the set, and has nothing below it, is taken back.
func (p *paths) leave(m mark, isMember bool) {
	switch hasChildren := len(*p) > m.below; {
	case hasChildren && isMember:
		*p = append(*p, `,".":{}}`...)
	case hasChildren || isMember:
		*p = append(*p, '}')
	default:
		*p = (*p)[:m.start]
	}
}

// walker is what the walks through an object and its type have in common.
type walker struct {
	schema *schema.Schema
	// unusual is set by a value that does not fit its type or changes its type, and by list items that share a key.
	unusual bool
}

func fieldType(t *schema.Map, name string) (_ schema.TypeRef, isDeclared bool) {
	if field, ok := t.FindField(name); ok {
		return field.Type, true
	}
	return t.ElementType, false
}

func fits(scalar *schema.Scalar, v codec.Value) bool {
	var sort schema.Scalar
	switch v.Sort {
	case codec.Null, codec.Absent:
		return true
	case codec.Text:
		sort = schema.String
	case codec.Bool:
		sort = schema.Boolean
	case codec.Number:
		sort = schema.Numeric
	default:
		return false
	}
	return scalar != nil && (*scalar == sort || *scalar == schema.Untyped)
}

// keyed is the items of a list whose items have identities.
type keyed struct {
	// prefix goes before each key in a path.
	prefix string
	keys   []string
	// places is nil for a short list.
	places map[string]int
}

func (k *keyed) find(key string) int {
	if k.places == nil {
		for i := range k.keys {
			if k.keys[i] == key {
				return i
			}
		}
	} else if i, ok := k.places[key]; ok {
		return i
	}
	return -1
}

// inOrder yields the items' places and keys, in about the order of the library's sets. Reading a set in another order
// takes it quadratic time.
func (k *keyed) inOrder() iter.Seq2[int, string] {
	if k.places == nil {
		return slices.All(k.keys)
	}
	digits := func(key string) int { // of a value or a first field that is a number, such as a port
		value := key
		if key[0] == '{' {
			_, value, _ = strings.Cut(key, ":")
		}
		return len(value) - len(strings.TrimLeft(value, "0123456789"))
	}
	return func(yield func(int, string) bool) {
		for _, key := range slices.SortedFunc(slices.Values(k.keys), func(a, b string) int { return cmp.Or(digits(a)-digits(b), strings.Compare(a, b)) }) {
			if !yield(k.places[key], key) {
				return
			}
		}
	}
}

func (w *walker) keyed(t *schema.List, list codec.Value) keyed {
	const longestSearched = 8
	k := keyed{prefix: "k:", keys: make([]string, 0, list.Len())}
	if len(t.Keys) == 0 {
		k.prefix = "v:"
	}
	if list.Len() > longestSearched {
		k.places = make(map[string]int, list.Len())
	}
	for i := range list.Len() {
		key := w.keyOf(t, list.Item(i))
		w.unusual = w.unusual || k.find(key) >= 0
		if k.keys = append(k.keys, key); k.places != nil {
			k.places[key] = i
		}
	}
	return k
}

// keyOf returns, as JSON, what identifies a list's item: its key fields, or in a set its value.
func (w *walker) keyOf(t *schema.List, item codec.Value) string {
	key := make([]byte, 0, 64)
	if len(t.Keys) == 0 {
		return string(w.appendScalar(key, item))
	}
	separator := byte('{')
	for _, name := range t.Keys {
		member := item.Member(name)
		if member.Sort == codec.Absent && item.Sort == codec.Object {
			if atom, _ := w.schema.Resolve(t.ElementType); atom.Map != nil {
				field, _ := atom.FindField(name)
				member = codec.OfTree(field.Default)
			}
		}
		key = w.appendScalar(append(codec.AppendQuoted(append(key, separator), name), ':'), member)
		separator = ','
	}
	return string(append(key, '}'))
}

// appendScalar takes only what has one spelling, and reads back from JSON as it is.
func (w *walker) appendScalar(to []byte, v codec.Value) []byte {
	if v.Sort == codec.Text && utf8.ValidString(v.Text()) {
		return codec.AppendQuoted(to, v.Text())
	}
	const exactAsFloat = 1 << 53
	switch scalar, _ := v.Tree(); scalar := scalar.(type) {
	case bool:
		return strconv.AppendBool(to, scalar)
	case int64:
		if -exactAsFloat < scalar && scalar < exactAsFloat {
			return strconv.AppendInt(to, scalar, 10)
		}
	}
	w.unusual = true
	return to
}
