package storage

import (
	"fmt"
	"iter"
	"slices"

	"github.com/google/btree"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

// Range picks records of one resource. Its other fields narrow it where they are set.
type Range struct {
	Resource, Namespace, Name string
	// Index is the value that [Layout.Index] must give. The resource must have one.
	Index *string
	// Marks are bits that [Layout.Marks] must all give. They narrow a [View], and no subscription.
	Marks uint64
}

// Contains reports whether a key is within the range, its Index and Marks aside.
func (r Range) Contains(key Key) bool {
	return (r.Namespace == "" || r.Namespace == key.Namespace) && (r.Name == "" || r.Name == key.Name)
}

// View is a range as it was at one revision. It holds no lock, and later writes do not change it.
type View struct {
	Revision int64

	within Range
	tree   *btree.BTreeG[entry]
	count  int
}

// View returns a range as it is now.
func (s *Store) View(r Range) View {
	s.mu.Lock() // cloning a tree writes to it
	defer s.mu.Unlock()
	return s.view(r)
}

func (s *Store) view(r Range) View {
	c := s.collection(r.Resource)
	tree := c.byKey
	if r.Index != nil {
		tree = c.byIndex
	}
	return View{Revision: s.Revision(), within: r, tree: tree.Clone(), count: c.count(r.Namespace)}
}

// ViewAt returns a range as it was at a revision that reads have reached, or [watch.ErrExpired].
func (s *Store) ViewAt(r Range, revision int64) (View, error) {
	s.mu.Lock()
	view, c := s.view(r), s.collection(r.Resource)
	since, err := c.history.Since(revision)
	s.mu.Unlock()
	if err != nil {
		return View{}, err
	}
	if revision > view.Revision {
		return View{}, fmt.Errorf("revision %d is ahead of the store's %d", revision, view.Revision)
	}

	for _, change := range slices.Backward(since) {
		if added := change.Value; added != nil && r.Contains(added.Key) {
			view.tree.Delete(c.entryOf(added))
			view.count--
		}
		if removed := change.Previous; removed != nil && r.Contains(removed.Key) {
			view.tree.ReplaceOrInsert(c.entryOf(removed))
			view.count++
		}
	}
	view.Revision = revision
	return view, nil
}

// Len returns the number of records, for a range that has no Name, Index or Marks.
func (v View) Len() int { return v.count }

// All yields the records in the order of their keys.
func (v View) All() iter.Seq[*Record] { return v.After(Key{}) }

// After yields the records whose keys follow the given one.
func (v View) After(after Key) iter.Seq[*Record] {
	r := v.within
	start := entry{record: &Record{Key: Key{Namespace: r.Namespace, Name: r.Name}}}
	if compareKeys(after, start.record.Key) > 0 {
		start.record.Key = after
	}
	if r.Index != nil {
		start.index = *r.Index
	}
	return func(yield func(*Record) bool) {
		visited := 0
		v.tree.AscendGreaterOrEqual(start, func(e entry) bool {
			// Reading a key is a cache miss, so unmarked records are only sampled to find the end of the range.
			const keyCheckInterval = 32
			isMarked := e.marks&r.Marks == r.Marks
			visited++
			if !isMarked && visited%keyCheckInterval != 0 {
				return true
			}
			switch key := e.record.Key; {
			case r.Index != nil && e.index != start.index:
				return false
			case !r.Contains(key):
				// Only a name sought in every namespace can turn up again.
				return r.Namespace == "" && key.Namespace != ""
			default:
				return !isMarked || after != Key{} && compareKeys(key, after) == 0 || yield(e.record)
			}
		})
	}
}

// Subscribe follows the changes of a range after a revision, or returns [watch.ErrExpired].
// Changes from outside the range may be delivered too.
func (s *Store) Subscribe(r Range, revision int64) (*watch.Subscription[*Record], error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.collection(r.Resource).history.Subscribe(revision, r.topic())
}

// Follow returns a range as it is now, and a subscription to all that happens to it next.
func (s *Store) Follow(r Range) (View, *watch.Subscription[*Record]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The history cannot have expired: it always reaches back to the current revision.
	subscription, _ := s.collection(r.Resource).history.Subscribe(s.Revision(), r.topic())
	return s.view(r), subscription
}

func (r Range) topic() watch.Topic {
	switch {
	case r.Name != "":
		return nameTopic(r.Name)
	case r.Index != nil:
		return indexTopic(*r.Index)
	case r.Namespace != "":
		return namespaceTopic(r.Namespace)
	default:
		return watch.Topic{}
	}
}
