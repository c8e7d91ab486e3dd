// Package strategic applies strategic merge patches. It is the fast path beside apimachinery's strategicpatch, which
// takes nearly twice as long on a small object (BenchmarkFastPath), and quadratic time in the length of a list.
// It gives that library's results, down to the order of items, and declines whatever is invalid or unusual.
// What a patch does not reach is copied as text.
//
// Start reading at [Patch]; list.go merges lists.
package strategic

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
)

const (
	patchDirective  = "$patch"
	retainDirective = "$retainKeys"
	orderDirective  = "$setElementOrder"
	dropDirective   = "$deleteFromPrimitiveList"
)

// Patch returns the JSON of an object of this type with the patch applied, or false if it declines.
// It changes neither argument.
func Patch(original []byte, patch map[string]any, t reflect.Type) (patched []byte, ok bool) {
	const roomToGrow = 256
	m := merger{out: make([]byte, 0, len(original)+roomToGrow)}
	m.object(gjson.ParseBytes(original), patch, t)
	return m.out, !m.declined
}

// merger writes the result. Once it has declined it may go on, but what it writes is of no use.
type merger struct {
	out      []byte
	declined bool
}

func (m *merger) require(condition bool) bool {
	m.declined = m.declined || !condition
	return !m.declined
}

// change is all that a patch says about one member of an object.
type change struct {
	given       bool
	value       any
	order, drop []any
}

func (m *merger) object(stored gjson.Result, patch map[string]any, t reflect.Type) {
	if directive, found := patch[patchDirective]; found {
		replacement := map[string]any{}
		if m.require(directive == "replace" || directive == "delete") && directive == "replace" {
			replacement = maps.Clone(patch)
			delete(replacement, patchDirective)
		}
		m.value(replacement)
		return
	}

	members, changes := stored.Map(), m.changes(patch)
	if names, found := patch[retainDirective]; found {
		m.retain(names, members, changes)
	}
	names := slices.AppendSeq(make([]string, 0, len(members)+len(changes)), maps.Keys(members))
	names = slices.AppendSeq(names, maps.Keys(changes))
	slices.Sort(names) // warnings about unknown fields come in this order
	m.out = append(m.out, '{')
	for _, name := range slices.Compact(names) {
		start := len(m.out)
		m.separate()
		m.out, _ = jsontext.AppendQuote(m.out, name) // it was decoded from JSON, so it is valid UTF-8
		m.out = append(m.out, ':')
		valueStart := len(m.out)
		if c, isChanged := changes[name]; isChanged {
			m.member(members[name], c, fieldsOf(t)[name])
		} else {
			m.out = append(m.out, members[name].Raw...)
		}
		if len(m.out) == valueStart {
			m.out = m.out[:start]
		}
	}
	m.out = append(m.out, '}')
}

func (m *merger) changes(patch map[string]any) map[string]change {
	changes := make(map[string]change, len(patch))
	for name, value := range patch {
		if name == retainDirective {
			continue
		}
		directive := ""
		if strings.HasPrefix(name, "$") {
			directive, name, _ = strings.Cut(name, "/")
		}
		c := changes[name]
		switch list, isList := value.([]any); {
		case directive == "":
			c.given, c.value = true, value
		case directive == orderDirective && isList:
			c.order = list
		case m.require(directive == dropDirective && isList):
			c.drop = list
		}
		changes[name] = c
	}
	return changes
}

// retain removes the members that are not named. The patch must not set any of those.
func (m *merger) retain(names any, members map[string]gjson.Result, changes map[string]change) {
	list, isList := names.([]any)
	m.require(isList)
	retained := m.places(list, "")
	for name, c := range changes {
		m.require(c.value == nil || retained.has(name))
	}
	maps.DeleteFunc(members, func(name string, _ gjson.Result) bool { return !retained.has(name) })
}

// member writes the new value of a member, or nothing if it is to be absent.
func (m *merger) member(stored gjson.Result, c change, f field) {
	object, isObject := c.value.(map[string]any)
	_, isList := c.value.([]any)
	switch {
	case c.order != nil || c.drop != nil:
		if m.require(f.merges && (isList || !c.given) && (stored.IsArray() || !stored.Exists())) {
			m.list(stored, c, f)
		}
	case isList && stored.IsArray() && f.merges:
		m.list(stored, c, f)
	case isList && stored.IsArray():
		m.require(f.item != nil)
		m.value(c.value)
	case isObject && stored.IsObject() && f.replaces:
		m.value(object)
	case isObject && stored.IsObject():
		if m.require(f.own != nil) {
			m.object(stored, object, f.own)
		}
	default:
		if value, stays := cleaned(c.value, true); stays && value != nil {
			m.value(value)
		}
	}
}

// cleaned returns a value that has nothing to be merged with, less the objects in it that hold a $patch.
func cleaned(value any, dropNulls bool) (_ any, stays bool) {
	switch value := value.(type) {
	case map[string]any:
		members := make(map[string]any, len(value))
		for name, member := range value {
			if member == nil && dropNulls {
				continue
			}
			if name == patchDirective {
				return nil, false
			}
			if member, stays := cleaned(member, dropNulls); stays {
				members[name] = member
			}
		}
		return members, true
	case []any:
		items := make([]any, 0, len(value))
		for _, item := range value {
			if item, stays := cleaned(item, dropNulls); stays {
				items = append(items, item)
			}
		}
		return items, true
	default:
		return value, true
	}
}

func (m *merger) value(value any) {
	data, err := json.Marshal(value)
	m.require(err == nil)
	m.out = append(m.out, data...)
}

// separate writes a comma, unless an object or a list has just begun.
func (m *merger) separate() {
	if last := m.out[len(m.out)-1]; last != '{' && last != '[' {
		m.out = append(m.out, ',')
	}
}
