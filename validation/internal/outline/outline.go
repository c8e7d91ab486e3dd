// Package outline reduces a large, repetitive JSON document to a small one that is at least as hard to pass a
// schema with, so that the schema check costs the same for one list item as for a hundred. Without it, the Summary of
// a node with 110 pods takes 50 times as long to validate (BenchmarkFastPath in package validation).
//
// That holds for a schema that asks only for types, for required fields outside lists, and for formats that
// treat alike: all whole numbers of up to 18 digits; all short decimal fractions, passing whole numbers too;
// all RFC 3339 times; and all other strings, passing times too.
package outline

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/jsonscan"
)

// class is a set of values that a schema treats alike. Where two are of one JSON type, the later is the harder:
// the earlier passes wherever it does.
type class uint8

const (
	nothing class = iota
	wholeNumber
	fraction
	someTime
	otherText
	boolean
	object
	list
)

// mostFields bounds the search for a field.
const mostFields = 128

// node is all the values that were found at one place.
type node struct {
	name  string
	class class
	// below has an object's fields, or the one item of a list that is not empty.
	below []*node
	// visits counts the objects read here, and seenIn is that count of the parent when it last had this field.
	visits, seenIn int
	// lastTime spares parsing, since a document's times are mostly the same.
	lastTime string
}

// Of returns the outline of a JSON document, as a schema validator takes it.
// Each list is folded into one item that has the fields of all,
// each field holds the least acceptable of the values found there, and null fields are left out.
// There is none if the document is not JSON, repeats a field, or has a value that no other can stand for.
func Of(document []byte) (tree any, ok bool) {
	s, root := jsonscan.New(document), &node{}
	root.fold(&s)
	return root.tree(), s.Finished()
}

// fold reads one value, and merges it with the earlier ones at its place.
func (n *node) fold(s *jsonscan.Scanner) {
	switch s.Peek() {
	case '{':
		n.merge(s, object)
		n.foldFields(s)
	case '[':
		n.merge(s, list)
		for range s.Items() {
			if len(n.below) == 0 {
				n.below = []*node{{}}
			}
			n.below[0].fold(s)
		}
	case '"':
		if text := s.Text(); n.class != otherText && n.isTime(text) {
			n.merge(s, someTime)
		} else {
			n.merge(s, otherText)
		}
	case 't', 'f':
		s.Skip()
		n.merge(s, boolean)
	default:
		n.merge(s, classOfNumber(s.Number()))
	}
}

func (n *node) merge(s *jsonscan.Scanner, next class) {
	switch easier, harder := min(n.class, next), max(n.class, next); {
	case next == nothing:
		s.Fail()
	case easier == harder, easier == nothing, easier == wholeNumber && harder == fraction, easier == someTime && harder == otherText:
		n.class = harder
	default:
		s.Fail()
	}
}

func (n *node) foldFields(s *jsonscan.Scanner) {
	n.visits++
	at := -1
	for name := range s.Members() {
		// Like objects have their fields in one order.
		if at++; at >= len(n.below) || n.below[at].name != string(name) {
			at = slices.IndexFunc(n.below, func(field *node) bool { return field.name == string(name) })
		}
		if at < 0 {
			at, n.below = len(n.below), append(n.below, &node{name: string(name)})
		}
		field := n.below[at]
		if field.seenIn == n.visits || at >= mostFields {
			s.Fail()
		}
		if field.seenIn = n.visits; s.Peek() == 'n' {
			s.Skip()
		} else {
			field.fold(s)
		}
	}
}

func classOfNumber(number []byte) class {
	const mostDigits = 18
	digits, point := 0, false
	for _, c := range number {
		if point = point || c == '.'; c-'0' > 9 && c != '.' {
			return nothing
		} else if !point {
			digits++
		}
	}
	switch {
	case digits == 0 || digits > mostDigits:
		return nothing
	case point:
		return fraction
	default:
		return wholeNumber
	}
}

func (n *node) isTime(text []byte) bool {
	if n.lastTime == "" || n.lastTime != string(text) {
		if _, err := time.Parse(time.RFC3339, string(text)); err != nil {
			return false
		}
		n.lastTime = string(text)
	}
	return true
}

// tree returns a value that stands for those of the node.
func (n *node) tree() any {
	switch n.class {
	case object:
		fields := make(map[string]any, len(n.below))
		for _, field := range n.below {
			if field.class != nothing {
				fields[field.name] = field.tree()
			}
		}
		return fields
	case list:
		items := make([]any, len(n.below))
		for i, item := range n.below {
			items[i] = item.tree()
		}
		return items
	default:
		return [...]any{
			wholeNumber: json.Number("1"), fraction: json.Number("0.5"), someTime: "2000-01-01T00:00:00Z", otherText: "text", boolean: true,
		}[n.class]
	}
}
