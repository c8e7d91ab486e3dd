package oracle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Outcome is the states before and after a step, in one run.
type Outcome struct{ Before, After State }

// Reference is what a step does without faults.
type Reference struct {
	Runs []Outcome
	// BuiltIn names the resources whose objects are compared even if a built-in controller made them.
	BuiltIn map[string]bool
	// Housekeeping is what exists before the first step. The controller may renew its generated values at any time.
	Housekeeping State
	// Regenerated is for runs in which children are meant to be made again, so that any generated value may be new.
	Regenerated bool
}

// Difference is one way in which a run ends otherwise than its reference.
type Difference struct {
	// Object is a [Label], which ends in * for objects with generated names. Field is empty for the whole object.
	Object, Field string
	// Got and Want are phrases such as "is missing" and "it exists". They hold no value of a Secret.
	Got, Want string
	// LooksGenerated is a guess that more undisturbed runs would show the value to vary.
	LooksGenerated bool
}

// Key is the same for the same difference in another run.
func (d Difference) Key() string { return strings.TrimSuffix(d.Object+":"+d.Field, ":") }

// Unchanged returns the reference for a run that begins after the step, and so should change nothing.
func (r Reference) Unchanged() Reference {
	r.Runs = slices.Clone(r.Runs)
	for i := range r.Runs {
		r.Runs[i].Before = r.Runs[i].After
	}
	return r
}

// Compare returns the differences of an outcome from the reference, in a stable order.
func (r Reference) Compare(got Outcome) []Difference {
	c := &comparison{copies: map[string][]place{}}
	varying := r.resourcesWithVaryingNames()
	named := map[storage.Key]bool{}
	generated := map[string][][]*node{} // by resource, then by run
	states := []State{got.After}
	for _, run := range r.Runs {
		states = append(states, run.After)
	}
	for i, state := range states {
		for key, object := range state {
			switch {
			case !r.isCompared(key, object):
			case object.prefix == "" && (!varying[key.Resource] || r.isInEveryRun(key)):
				named[key] = true
			default:
				if generated[key.Resource] == nil {
					generated[key.Resource] = make([][]*node, len(states))
				}
				generated[key.Resource][i] = append(generated[key.Resource][i], object.tree())
			}
		}
	}
	for key := range named {
		r.compareNamed(c, key, got)
	}
	for resource, trees := range generated {
		r.compareGenerated(c, r.groupLabel(resource, got.After), trees[0], trees[1:])
	}
	c.compareCopies()
	slices.SortFunc(c.differences, func(a, b Difference) int {
		return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Field, b.Field))
	})
	return c.differences
}

func (r Reference) isCompared(key storage.Key, object Object) bool {
	return object.Author != BuiltIn || r.BuiltIn[key.Resource]
}

func (r Reference) isInEveryRun(key storage.Key) bool {
	return !slices.ContainsFunc(r.Runs, func(run Outcome) bool { return run.After[key].content == nil })
}

func (r Reference) resourcesWithVaryingNames() map[string]bool {
	varying := map[string]bool{}
	for _, run := range r.Runs {
		for key, object := range run.After {
			if object.prefix == "" && r.isCompared(key, object) && !r.isInEveryRun(key) {
				varying[key.Resource] = true
			}
		}
	}
	return varying
}

// Label is the name by which differences refer to an object of the first run.
func (r Reference) Label(key storage.Key) string {
	if r.Runs[0].After[key].prefix == "" && r.isInEveryRun(key) {
		return Label(key)
	}
	return r.groupLabel(key.Resource, nil)
}

// groupLabel names the objects of a resource whose names are generated, by the words that those begin with.
func (r Reference) groupLabel(resource string, got State) string {
	var labels []string
	collect := func(state State) {
		for key, object := range state {
			if key.Resource == resource && r.isCompared(key, object) && (object.prefix != "" || !r.isInEveryRun(key)) {
				labels = append(labels, Label(key))
			}
		}
	}
	for _, run := range r.Runs {
		collect(run.After)
	}
	if len(labels) == 0 {
		collect(got)
	}
	first, last := slices.Min(labels), slices.Max(labels)
	for !strings.HasPrefix(last, first) {
		first = first[:len(first)-1]
	}
	return first[:strings.LastIndexAny(first, "/-")+1] + "*"
}

func (r Reference) compareNamed(c *comparison, key storage.Key, got Outcome) {
	object, want := got.After[key], r.Runs[0].After[key]
	if !slices.ContainsFunc(r.Runs, func(run Outcome) bool { return run.After[key].content != object.content }) {
		return // one record in all runs
	}
	c.object, c.secret = Label(key), key.Resource == "secrets"
	c.tracksGenerated = !r.Regenerated && r.Housekeeping[key].content == nil
	switch {
	case object.content == nil:
		c.add("", "is missing", "it exists")
	case want.content == nil && object.IsTerminating():
		c.add("", "is stuck in deletion", "it is gone")
	case want.content == nil:
		c.object = got.After.maskGeneratedNames(c.object)
		c.add("", "exists", "it does not")
	default:
		var wants []change
		for _, run := range r.Runs {
			wants = append(wants, changeOf(run, key))
		}
		c.compareObject(changeOf(got, key), wants)
	}
}

func changeOf(outcome Outcome, key storage.Key) (c change) {
	if before := outcome.Before[key]; before.content != nil {
		c.before = before.tree()
	}
	if after := outcome.After[key]; after.content != nil {
		c.after = after.tree()
	}
	return c
}

// compareGenerated compares objects with generated names as a group. Any of them may stand in for another.
func (r Reference) compareGenerated(c *comparison, label string, got []*node, runs [][]*node) {
	c.object, c.secret, c.tracksGenerated = label, strings.HasPrefix(label, "secrets/"), false
	counts := map[int]bool{}
	var wants []change
	for _, trees := range runs {
		counts[len(trees)] = true
		wants = append(wants, change{after: merge(trees)})
	}
	want := slices.Max(slices.Collect(maps.Keys(counts)))
	switch {
	case len(counts) > 1:
	case r.Regenerated && want > 0 && len(got) > want: // a child named after a generated value leaves the old one behind
	case len(got) != want:
		c.add("", fmt.Sprintf("are %d in number", len(got)), fmt.Sprintf("they are %d", want))
	default:
		c.compareField("", change{after: merge(got)}, wants)
	}
}
