package oracle

import (
	"maps"
	"regexp"
	"slices"
	"strings"
)

// change is a field before and after the step.
type change struct{ before, after *node }

func (c change) child(key string) change { return change{c.before.child(key), c.after.child(key)} }

func (c change) isKept() bool { return c.before.text() == c.after.text() }

// comparison gathers the differences of one run, an object at a time.
type comparison struct {
	differences []Difference
	// copies has the places of generated values, by the values that the reference's runs had there.
	copies map[string][]place

	object string
	secret bool
	// tracksGenerated compares the object's generated values by whether the step changed them.
	tracksGenerated bool
}

type place struct{ object, path, value string }

// token is the form of a password, an id or a hash. Times and numbers are left out, as two can be equal by chance.
var token = regexp.MustCompile(`^"[^ :]*[A-Za-z][^ :]*"$`)

func (c *comparison) add(path, got, want string) {
	field := strings.TrimPrefix(path, ".")
	c.differences = append(c.differences, Difference{Object: c.object, Field: field, Got: got, Want: want})
}

// compareObject reports a deletion as one difference, rather than as all the fields that it changes.
func (c *comparison) compareObject(got change, wants []change) {
	uidIsKept := func(object change) bool { return object.child(".metadata").child(".uid").isKept() }
	isTerminating := func(object change) bool { return object.after.isTerminating() }
	switch {
	case isTerminating(got) && !slices.ContainsFunc(wants, isTerminating):
		c.add("", "is being deleted", "it stays")
	case c.tracksGenerated && !uidIsKept(got) && all(wants, uidIsKept) && got.before != nil:
		c.add("", "is deleted and made again", "it stays")
	default:
		c.compareField("", got, wants)
	}
}

func (c *comparison) compareField(path string, got change, wants []change) {
	isPresent := func(field change) bool { return field.after != nil }
	if slices.ContainsFunc(wants, isPresent) && !all(wants, isPresent) {
		return
	}
	if isCondition(path) && isFalseOrAbsent(got) && all(wants, isFalseOrAbsent) {
		return // a controller may set a condition only once it has had cause to
	}
	seen := map[string]int{}
	for _, want := range wants {
		if want.after != nil {
			for key := range want.after.children {
				seen[key]++
			}
		}
	}
	hasGeneratedKeys := slices.ContainsFunc(slices.Collect(maps.Values(seen)), func(n int) bool { return n < len(wants) })
	if got.after != nil && !hasGeneratedKeys {
		for key := range got.after.children {
			seen[key]++
		}
	}
	if len(seen) == 0 {
		c.compareLeaf(path, got, wants)
	}
	for key := range seen {
		children := make([]change, len(wants))
		for i, want := range wants {
			children[i] = want.child(key)
		}
		c.compareField(path+key, got.child(key), children)
	}
}

func isFalseOrAbsent(condition change) bool {
	return condition.after == nil || condition.after.child(".status").text() == `"False"`
}

func (c *comparison) compareLeaf(path string, got change, wants []change) {
	value, want := got.after.text(), wants[0].after.text()
	isGenerated := !all(wants, func(field change) bool { return field.after.text() == want })
	switch {
	case !isGenerated && (value == want || value == current):
	case !isGenerated:
		c.add(path, "is "+c.show(path, value), "it is "+c.show(path, want))
		c.differences[len(c.differences)-1].LooksGenerated = looksGenerated(value) && looksGenerated(want)
	case value == "":
		c.add(path, "is unset", "it is set")
	case c.tracksGenerated:
		c.compareGenerated(path, got, wants)
	}
}

func (c *comparison) compareGenerated(path string, got change, wants []change) {
	const shortestToken = 10 // with its quotes
	switch {
	case isStatus(path): // a status may hold a heartbeat or a count
	case got.isKept() && !slices.ContainsFunc(wants, change.isKept):
		c.add(path, "keeps its value", "it gets a new one")
		return
	case !got.isKept() && got.before != nil && all(wants, change.isKept):
		c.add(path, "gets a new value", "it keeps the old one")
		return
	}
	var values string
	for _, want := range wants {
		if len(want.after.text()) < shortestToken || !token.MatchString(want.after.text()) {
			return
		}
		values += want.after.text()
	}
	if !strings.Contains(path, "[") { // the order of items may be generated too
		c.copies[values] = append(c.copies[values], place{c.object, path, got.after.text()})
	}
}

// compareCopies reports a generated value that stands in two places in every undisturbed run, but not in this one.
func (c *comparison) compareCopies() {
	for _, places := range c.copies {
		slices.SortFunc(places, func(a, b place) int { return strings.Compare(a.object+a.path, b.object+b.path) })
		first := places[0]
		for _, other := range places[1:] {
			if other.value != first.value {
				c.object = other.object
				c.add(other.path, "differs from "+first.object+" "+first.path[1:], "they are equal")
			}
		}
	}
}

func (c *comparison) show(path, value string) string {
	const longest = 100
	// kubectl apply keeps a copy of the whole Secret in an annotation.
	isHarmless := path == ".type" ||
		strings.HasPrefix(path, ".metadata.") && !strings.HasPrefix(path, ".metadata.annotations")
	switch {
	case value == "":
		return "unset"
	case c.secret && !isHarmless:
		return "(hidden)"
	case len(value) > longest:
		return strings.ToValidUTF8(value[:longest], "") + "..."
	default:
		return value
	}
}

// looksGenerated tells a uid, an address or a port from a word or a small number.
func looksGenerated(value string) bool {
	return len(value) >= 5 && strings.ContainsAny(value, "0123456789")
}

func all(changes []change, holds func(change) bool) bool {
	return !slices.ContainsFunc(changes, func(c change) bool { return !holds(c) })
}
