package ui

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	// fightTurns is the least that tells a fight from a handover or a change of mind: A, B, A again and B again.
	fightTurns = 4
	// fightUpdates is how many of an object's latest updates are searched.
	fightUpdates = 40
)

// turn is a writer's value for a field.
type turn struct {
	change *history.Change
	// value is as it is shown, so two that differ can look alike.
	value string
}

func (t turn) repeats(earlier turn, path string) bool {
	return manifest.SameField(t.change.After, earlier.change.After, path)
}

// fights finds the objects in which two writers keep undoing each other's changes.
func (v *viewer) fights(wanted func(storage.Key) bool) []*problem {
	var keys []storage.Key
	updates := map[storage.Key][]*history.Change{}
	for _, change := range v.log().Changes {
		if v.now.Sub(change.Time) > problemWindow {
			break
		}
		known := updates[change.Key]
		if change.IsUpdate() && change.Resource != history.Leases && len(known) < fightUpdates {
			updates[change.Key] = append(known, change)
			if len(known) == fightTurns-1 {
				keys = append(keys, change.Key)
			}
		}
	}
	var problems []*problem
	for _, key := range keys {
		if !mayBeFight(updates[key]) || !wanted(key) || v.registry.Store().Get(key) == nil {
			continue
		}
		if fight := findFight(updates[key]); fight != nil {
			problems = append(problems, fight)
		}
	}
	slices.SortFunc(problems, func(a, b *problem) int {
		return cmp.Compare(a.Object.key().Path(), b.Object.key().Path())
	})
	return problems
}

// mayBeFight spares most objects their diffs.
func mayBeFight(updates []*history.Change) bool {
	turns := slices.CompactFunc(slices.Clone(updates), func(a, b *history.Change) bool { return a.Writer == b.Writer })
	isOfClient := func(c *history.Change) bool { return !c.Writer.BuiltIn }
	return len(turns) >= fightTurns && slices.ContainsFunc(turns, isOfClient)
}

// findFight takes the updates of one object, newest first.
func findFight(updates []*history.Change) *problem {
	var paths []string
	turns := map[string][]turn{}
	for _, change := range updates {
		for _, field := range change.Summary().Fields {
			later := turns[field.Path]
			if field.IsBookkeeping() || len(later) > 0 && later[len(later)-1].change.Writer == change.Writer {
				continue
			}
			turns[field.Path] = append(later, turn{change, cmp.Or(field.After, "nothing")})
			if len(later) == fightTurns-1 {
				paths = append(paths, field.Path)
			}
		}
	}
	for _, path := range paths {
		t := turns[path]
		one, other := t[0].change.Writer, t[1].change.Writer
		takeTurns := one == t[2].change.Writer && other == t[3].change.Writer && (!one.BuiltIn || !other.BuiltIn)
		// Writers who share a counter take turns too, but neither puts a value back.
		if !takeTurns || !t[0].repeats(t[2], path) && !t[1].repeats(t[3], path) {
			continue
		}
		names := [2]string{nameOf(one), nameOf(other)}
		if names[0] == names[1] {
			names = [2]string{one.User, other.User}
		}
		sides := []string{names[0] + " sets it to " + t[0].value, names[1] + " sets it to " + t[1].value}
		slices.Sort(sides) // so that the sentence holds still
		latest := t[0].change
		return &problem{
			Category: categoryFight, Object: refOf(latest.Key, latest.After), Exists: true, Time: latest.Time,
			What:  "is fought over by two writers",
			Cause: fmt.Sprintf("%s keeps changing back: %s, and %s", path, sides[0], sides[1]),
			Note:  fmt.Sprintf("%d turns", len(t)),
		}
	}
	return nil
}
