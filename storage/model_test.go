package storage

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

// model is a store that keeps a full copy of itself at every revision.
type model struct {
	*rand.Rand
	at      map[int64]map[Key]*Record
	changes map[string][]int64 // the revisions that changed each resource
}

func firstLetter(value []byte) string { return string(value[:1]) }

func lastByte(value []byte) uint64 { return uint64(value[len(value)-1]) }

func (m model) pick(choices ...string) string { return choices[m.IntN(len(choices))] }

// key has namespaces that are prefixes of each other, with what follows on both sides of the slash.
func (m model) key() Key {
	key := Key{Resource: m.pick("pods", "pods", "nodes"), Name: m.pick("a", "a-b", "ab", "b")}
	if key.Resource == "pods" {
		key.Namespace = m.pick("n", "n-1", "n1", "o")
	}
	return key
}

func (m model) someRange() Range {
	key := m.key()
	r := Range{Resource: key.Resource, Namespace: m.pick("", key.Namespace), Name: m.pick("", "", key.Name)}
	if m.IntN(3) == 0 {
		r.Index = new(m.pick("x", "y", "z"))
	}
	if m.IntN(3) == 0 {
		r.Marks = m.Uint64N(4)
	}
	return r
}

func within(r Range, record *Record) bool {
	return record != nil && record.Resource == r.Resource &&
		(r.Namespace == "" || r.Namespace == record.Namespace) && (r.Name == "" || r.Name == record.Name) &&
		(r.Index == nil || *r.Index == firstLetter(record.Value)) && lastByte(record.Value)&r.Marks == r.Marks
}

func listOrder(key Key) string { return key.Namespace + "/" + key.Name }

func list(records map[Key]*Record, r Range, after string) (described []string) {
	byOrder := map[string]*Record{}
	for key, record := range records {
		if within(r, record) && listOrder(key) > after {
			byOrder[listOrder(key)] = record
		}
	}
	for _, order := range slices.Sorted(maps.Keys(byOrder)) {
		described = append(described, describe(byOrder[order]))
	}
	return described
}

func (m model) checkView(t *testing.T, view View, r Range, revision int64) {
	t.Helper()
	want := list(m.at[revision], r, "")
	equal(t, describeAll(view.All()), want...)
	if view.Revision != revision || r.Name == "" && r.Index == nil && r.Marks == 0 && view.Len() != len(want) {
		t.Fatalf("%+v has %d records at %d, want %d at %d", r, view.Len(), view.Revision, len(want), revision)
	}
	if after := m.key(); after.Resource == r.Resource {
		equal(t, describeAll(view.After(after)), list(m.at[revision], r, listOrder(after))...)
	}
}

// follower is a view with the changes since, which together must always give the present.
type follower struct {
	within       Range
	view         View
	subscription *watch.Subscription[*Record]
	revision     int64
	records      map[Key]*Record
}

func (f *follower) catchUp(t *testing.T) {
	for _, change := range must(f.subscription.Take()) {
		if change.Revision <= f.revision {
			t.Fatalf("revision %d follows %d", change.Revision, f.revision)
		}
		f.revision = change.Revision
		if previous := change.Previous; within(f.within, previous) {
			equal(t, []string{describe(previous)}, describe(f.records[previous.Key]))
			delete(f.records, previous.Key)
		}
		if within(f.within, change.Value) {
			f.records[change.Value.Key] = change.Value
		}
	}
}

func TestViewsAndSubscriptionsAgreeWithAModel(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithModel(t, seed) })
	}
}

func compareWithModel(t *testing.T, seed uint64) {
	const steps, history = 300, 25
	s := openMemory(t, Options{
		history: watch.Limits{Changes: history, Bytes: 1 << 20},
		Layout:  func(string) Layout { return Layout{Index: firstLetter, Marks: lastByte} },
	})
	m := model{rand.New(rand.NewPCG(seed, 0)), map[int64]map[Key]*Record{firstRevision: {}}, map[string][]int64{}}
	var followers []*follower
	for step := range steps {
		key, present := m.key(), maps.Clone(m.at[s.Revision()])
		if present[key] != nil && m.IntN(3) == 0 {
			remove(t, s, key)
			delete(present, key)
		} else {
			value := m.pick("x", "y", "z") + fmt.Sprint(step)
			present[key] = &Record{Key: key, Revision: put(t, s, key, value), Value: []byte(value)}
		}
		now := s.Revision()
		m.at[now], m.changes[key.Resource] = present, append(m.changes[key.Resource], now)
		equal(t, []string{describe(s.Get(key))}, describe(present[key]))

		for _, f := range followers {
			f.catchUp(t)
			equal(t, list(f.records, f.within, ""), list(present, f.within, "")...)
		}

		r, past := m.someRange(), max(firstRevision, now-m.Int64N(3*history))
		m.checkView(t, s.View(r), r, now)
		changes := m.changes[r.Resource]
		expired := len(changes) > history && past < changes[len(changes)-history-1]
		view, viewErr := s.ViewAt(r, past)
		subscription, err := s.Subscribe(r, past)
		if errors.Is(viewErr, watch.ErrExpired) != expired || errors.Is(err, watch.ErrExpired) != expired {
			t.Fatalf("at %d of %d: got %v and %v, want expired %t", past, now, viewErr, err, expired)
		}
		if expired {
			continue
		}
		f := &follower{r, view, subscription, past, maps.Clone(m.at[past])}
		f.catchUp(t)
		m.checkView(t, view, r, past)
		if followers = append(followers, f); len(followers) > 8 {
			oldest := followers[0]
			m.checkView(t, oldest.view, oldest.within, oldest.view.Revision) // untouched by all that came since
			oldest.subscription.Close()
			followers = followers[1:]
		}
	}
}
