// Package manifest turns stored objects into what a person may be shown: YAML, field managers and differences.
//
// All of that is made from a [Manifest], which holds no Secret's values from the moment it is parsed.
// Start reading at redact.go.
package manifest

import (
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// Manifest is an object without its managed fields, and with every secret hidden. The zero value stands for no object.
type Manifest struct{ tree map[string]any }

// Parse reads an object as the server has encoded it.
func Parse(object []byte) Manifest {
	return Manifest{redactMap(decode(object), nil)}
}

// ParseChange reads an object before and after a change. Either may be nil. Secrets that have changed are marked so.
func ParseChange(before, after []byte) (old, current Manifest) {
	was, is := decode(before), decode(after)
	return Manifest{redactMap(was, nil)}, Manifest{redactMap(is, was)}
}

func decode(object []byte) map[string]any {
	if object == nil {
		return nil
	}
	var tree map[string]any
	_ = codec.Pick(object, &tree) // the server stores only JSON objects
	delete(asMap(tree["metadata"]), "managedFields")
	return tree
}

// YAML returns the object's lines, laid out as kubectl does.
func (m Manifest) YAML() []string {
	if len(m.tree) == 0 {
		return nil
	}
	var out strings.Builder
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	_ = encoder.Encode(m.tree) // what was JSON always encodes
	return strings.Split(strings.TrimSuffix(out.String(), "\n"), "\n")
}

// asMap returns nil for any other value.
func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// asList returns nil for any other value.
func asList(value any) []any {
	items, _ := value.([]any)
	return items
}

// Shorten cuts text to a number of bytes. The result does not keep a longer text in memory.
func Shorten(text string, bytes int) string {
	if len(text) <= bytes {
		return strings.Clone(text)
	}
	return strings.ToValidUTF8(text[:bytes], "") + "…"
}
