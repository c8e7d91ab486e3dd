package ownership

import (
	"unicode/utf8"

	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// comparer finds the fields that a write adds or changes, and those that it removes.
type comparer struct {
	walker
	written, removed paths
}

// step notes what became of one member or item.
func (c *comparer) step(prefix, element string, ref schema.TypeRef, old, next codec.Value) {
	c.unusual = c.unusual || !utf8.ValidString(element)
	written := c.written.enter(prefix, element)
	if old.Sort == codec.Absent { // nothing below it can be removed
		c.compare(ref, old, next)
		c.written.leave(written, true)
		return
	}
	removed := c.removed.enter(prefix, element)
	modified := c.compare(ref, old, next)
	c.written.leave(written, modified && next.Sort != codec.Absent)
	c.removed.leave(removed, next.Sort == codec.Absent)
}

// compare notes what changed within a value. It reports a change of a value that is owned as a whole.
func (c *comparer) compare(ref schema.TypeRef, old, next codec.Value) (modified bool) {
	if c.unusual {
		return false
	}
	atom, _ := c.schema.Resolve(ref)
	// A null can stand in for a container only where the type leaves no choice.
	areBoth := func(sort codec.Sort) bool {
		is := func(v codec.Value) bool {
			return v.Sort == sort || v.Sort == codec.Absent || v.Sort == codec.Null && atom.Scalar == nil
		}
		return is(old) && is(next)
	}
	switch {
	case old.Sort == codec.Object || next.Sort == codec.Object:
		if atom.Map == nil || !areBoth(codec.Object) {
			c.unusual = true
			return false
		}
		if atom.Map.ElementRelationship == schema.Atomic {
			c.withoutNotes(func() { c.members(atom.Map, old, next) })
		} else if !old.IsEmpty() || !next.IsEmpty() {
			c.members(atom.Map, old, next)
			return false
		}
	case old.Sort == codec.List || next.Sort == codec.List:
		if atom.List == nil || !areBoth(codec.List) {
			c.unusual = true
			return false
		}
		if atom.List.ElementRelationship != schema.Associative {
			c.withoutNotes(func() {
				for _, list := range []codec.Value{old, next} {
					for i := range list.Len() {
						c.compare(atom.List.ElementType, codec.Value{}, list.Item(i))
					}
				}
			})
		} else if old.Len()+next.Len() > 0 {
			c.items(atom.List, old, next)
			return false
		}
	case atom == schema.Atom{} || !fits(atom.Scalar, old) || !fits(atom.Scalar, next):
		c.unusual = true
		return false
	default:
		return !areEqual(old, next)
	}
	// Of a container that is owned as a whole, the library compares the Go values, which show more than JSON.
	modified = !areEqual(old, next)
	c.unusual = c.unusual || !modified && old.IsTyped() && !old.IsSame(next)
	return modified
}

// withoutNotes walks only to see that values fit their types.
func (c *comparer) withoutNotes(walk func()) {
	written, removed := len(c.written), len(c.removed)
	walk()
	c.written, c.removed = c.written[:written], c.removed[:removed]
}

func areEqual(a, b codec.Value) bool {
	if a.Sort != b.Sort {
		return false
	} else if a.Sort == codec.Text {
		return a.Text() == b.Text()
	}
	treeA, _ := a.Tree()
	treeB, _ := b.Tree()
	return value.Equals(value.NewValueInterface(treeA), value.NewValueInterface(treeB))
}

func (c *comparer) members(t *schema.Map, old, next codec.Value) {
	for name, member := range codec.Changes(old, next) {
		ref, _ := fieldType(t, name)
		c.step("f:", name, ref, member.Old, member.Next)
	}
}

func (c *comparer) items(t *schema.List, old, next codec.Value) {
	was, is := c.keyed(t, old), c.keyed(t, next)
	if c.unusual {
		return // each item that repeats a key would be compared with all of the same old one
	}
	for i, key := range is.inOrder() {
		var before codec.Value
		if at := was.find(key); at >= 0 {
			before = old.Item(at)
		}
		if item := next.Item(i); !item.IsSame(before) {
			c.step(is.prefix, key, t.ElementType, before, item)
		}
	}
	for i, key := range was.inOrder() {
		if is.find(key) < 0 {
			c.step(was.prefix, key, t.ElementType, old.Item(i), codec.Value{})
		}
	}
}
