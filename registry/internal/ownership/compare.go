package ownership

import (
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// difference is the fields that a write adds or changes, and those that it removes.
type difference struct{ written, removed fieldpath.Set }

// absent stands for a value that is not there, which is not the same as null.
type absent struct{}

// comparer finds the difference of two trees.
type comparer struct {
	schema *schema.Schema
	// unusual is set by a value that does not fit its type or changes its type, and by list items that share a key.
	unusual bool
	// lossy says that the trees may be equal where their Go values are not. The library compares those for a
	// list or struct that is owned as a whole.
	lossy bool
}

// step adds to a difference what became of one member or item.
func (c *comparer) step(into *difference, at fieldpath.PathElement, ref schema.TypeRef, old, next any) {
	var below difference
	modified := c.compare(&below, ref, old, next)
	if next == (absent{}) {
		into.removed.Members.Insert(at)
	} else if modified || old == (absent{}) {
		into.written.Members.Insert(at)
	}
	if !below.written.Empty() {
		*into.written.Children.Descend(at) = below.written
	}
	if !below.removed.Empty() {
		*into.removed.Children.Descend(at) = below.removed
	}
}

// compare adds to a difference what changed within a value. It reports a change of a value that is owned as a whole.
func (c *comparer) compare(into *difference, ref schema.TypeRef, old, next any) (modified bool) {
	atom, _ := c.schema.Resolve(ref)
	oldMap, wasMap := old.(map[string]any)
	nextMap, isMap := next.(map[string]any)
	oldList, wasList := old.([]any)
	nextList, isList := next.([]any)
	// A null can stand in for a container only where the type leaves no choice.
	lacks := func(v any) bool { return v == (absent{}) || v == nil && atom.Scalar == nil }

	switch {
	case wasMap || isMap:
		if atom.Map == nil || !wasMap && !lacks(old) || !isMap && !lacks(next) {
			c.unusual = true
			return false
		}
		if atom.Map.ElementRelationship == schema.Atomic {
			c.members(&difference{}, atom.Map, oldMap, nextMap) // only to see that they fit
		} else if len(oldMap)+len(nextMap) > 0 {
			c.members(into, atom.Map, oldMap, nextMap)
			return false
		}
	case wasList || isList:
		if atom.List == nil || !wasList && !lacks(old) || !isList && !lacks(next) {
			c.unusual = true
			return false
		}
		if atom.List.ElementRelationship != schema.Associative {
			c.checkItems(atom.List, oldList)
			c.checkItems(atom.List, nextList)
		} else if len(oldList)+len(nextList) > 0 {
			c.items(into, atom.List, oldList, nextList)
			return false
		}
	case atom == schema.Atom{} || !fits(atom.Scalar, old) || !fits(atom.Scalar, next):
		c.unusual = true
		return false
	case old == next:
		return false
	}
	modified = old == (absent{}) || next == (absent{}) || !value.Equals(value.NewValueInterface(old), value.NewValueInterface(next))
	c.unusual = c.unusual || c.lossy && !modified
	return modified
}

func fits(scalar *schema.Scalar, v any) bool {
	var sort schema.Scalar
	switch v.(type) {
	case nil, absent:
		return true
	case string:
		sort = schema.String
	case bool:
		sort = schema.Boolean
	case int64, float64:
		sort = schema.Numeric
	default:
		return false
	}
	return scalar != nil && (*scalar == sort || *scalar == schema.Untyped)
}

func (c *comparer) members(into *difference, t *schema.Map, old, next map[string]any) {
	step := func(name string, old, next any) {
		ref := t.ElementType
		if field, ok := t.FindField(name); ok {
			ref = field.Type
		}
		c.step(into, fieldpath.PathElement{FieldName: &name}, ref, old, next)
	}
	for name, member := range next {
		if before, existed := old[name]; existed {
			step(name, before, member)
		} else {
			step(name, absent{}, member)
		}
	}
	for name, member := range old {
		if _, stays := next[name]; !stays {
			step(name, member, absent{})
		}
	}
}

func (c *comparer) checkItems(t *schema.List, items []any) {
	for _, item := range items {
		c.compare(&difference{}, t.ElementType, item, item)
	}
}

func (c *comparer) items(into *difference, t *schema.List, old, next []any) {
	type pair struct {
		at    fieldpath.PathElement
		sides [2]any
	}
	var pairs []*pair
	byKey := fieldpath.MakePathElementMap(max(len(old), len(next)))
	for side, items := range [2][]any{old, next} {
		for _, item := range items {
			at, ok := c.keyOf(t, item)
			if !ok {
				c.unusual = true
				return
			}
			found, _ := byKey.Get(at)
			p, _ := found.(*pair)
			if p == nil {
				p = &pair{at, [2]any{absent{}, absent{}}}
				pairs = append(pairs, p)
				byKey.Insert(at, p)
			}
			c.unusual = c.unusual || p.sides[side] != absent{}
			p.sides[side] = item
		}
	}
	for _, p := range pairs {
		c.step(into, p.at, t.ElementType, p.sides[0], p.sides[1])
	}
}

// keyOf returns what identifies a list's item: its key fields, or in a set its value.
func (c *comparer) keyOf(t *schema.List, item any) (at fieldpath.PathElement, ok bool) {
	if len(t.Keys) == 0 {
		return fieldpath.PathElement{Value: new(value.NewValueInterface(item))}, item != nil && fits(new(schema.Untyped), item)
	}
	members, isMap := item.(map[string]any)
	atom, _ := c.schema.Resolve(t.ElementType)
	if !isMap || atom.Map == nil {
		return at, false
	}
	key := make(value.FieldList, len(t.Keys))
	for i, name := range t.Keys {
		member, present := members[name]
		if !present {
			field, _ := atom.FindField(name)
			member = field.Default
		}
		if member == nil {
			return at, false
		}
		key[i] = value.Field{Name: name, Value: value.NewValueInterface(member)}
	}
	key.Sort()
	return fieldpath.PathElement{Key: &key}, true
}
