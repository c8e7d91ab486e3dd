package engine

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	kjson "sigs.k8s.io/json"
)

// verbatim is a part of a sparse tree that is still JSON.
type verbatim string

// sparseTree is the fast path of strategic merge patches. It decodes of a stored object only what the changes
// can reach. The rest stays JSON, which the merge carries over without looking at it.
func sparseTree(object gjson.Result, changes map[string]any) (tree map[string]any, err error) {
	for name := range changes {
		if strings.HasPrefix(name, "$") { // a directive, which may be about any member
			err = kjson.UnmarshalCaseSensitivePreserveInts([]byte(object.Raw), &tree)
			return tree, err
		}
	}
	tree = map[string]any{}
	for name, member := range object.ForEach {
		var value any
		change, isChanged := changes[name.Str]
		if within, isObject := change.(map[string]any); isObject && member.IsObject() {
			value, err = sparseTree(member, within)
		} else if isChanged {
			err = kjson.UnmarshalCaseSensitivePreserveInts([]byte(member.Raw), &value)
		} else {
			value = verbatim(member.Raw)
		}
		if err != nil {
			return nil, err
		}
		tree[name.Str] = value
	}
	return tree, nil
}

// appendSparse appends a sparse tree as JSON.
func appendSparse(to []byte, tree any) (_ []byte, err error) {
	if text, ok := tree.(verbatim); ok {
		return append(to, text...), nil
	}
	members, _ := tree.(map[string]any)
	if len(members) == 0 {
		data, err := json.Marshal(tree)
		return append(to, data...), err
	}
	separator := byte('{')
	for _, name := range slices.Sorted(maps.Keys(members)) {
		if to, err = jsontext.AppendQuote(append(to, separator), name); err == nil {
			to, err = appendSparse(append(to, ':'), members[name])
		}
		if err != nil {
			return nil, err
		}
		separator = ','
	}
	return append(to, '}'), nil
}
