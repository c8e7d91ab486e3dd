package storage

import (
	"github.com/google/btree"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

// entry is a record with what its [Layout] gives for it.
type entry struct {
	index  string
	marks  uint64
	record *Record
}

func byKey(a, b entry) bool { return compareKeys(a.record.Key, b.record.Key) < 0 }

func byIndex(a, b entry) bool {
	if a.index != b.index {
		return a.index < b.index
	}
	return byKey(a, b)
}

// collection is the records of one resource and their history. The store's lock guards it.
type collection struct {
	layout         Layout
	byKey, byIndex *btree.BTreeG[entry]
	perNamespace   map[string]int
	changed        int64
	history        *watch.History[*Record]
}

func newCollection(layout Layout, revision int64, limits watch.Limits) *collection {
	const degree = 16
	return &collection{
		layout:       layout,
		byKey:        btree.NewG(degree, byKey),
		byIndex:      btree.NewG(degree, byIndex),
		perNamespace: map[string]int{},
		changed:      revision,
		history:      watch.NewHistory[*Record](revision, limits),
	}
}

func (c *collection) get(key Key) *Record {
	found, _ := c.byKey.Get(entry{record: &Record{Key: key}})
	return found.record
}

func (c *collection) count(namespace string) int {
	if namespace == "" {
		return c.byKey.Len()
	}
	return c.perNamespace[namespace]
}

func (c *collection) entryOf(record *Record) entry {
	e := entry{record: record}
	if c.layout.Index != nil {
		e.index = c.layout.Index(record.Value)
	}
	if c.layout.Marks != nil {
		e.marks = c.layout.Marks(record.Value)
	}
	return e
}

// put adds a record, and returns its entry and the one that it replaces, which may be zero.
func (c *collection) put(record *Record) (added, replaced entry) {
	added = c.entryOf(record)
	replaced, existed := c.byKey.ReplaceOrInsert(added)
	if !existed {
		c.perNamespace[record.Namespace]++
	} else if replaced.index != added.index {
		c.byIndex.Delete(replaced)
	}
	if c.layout.Index != nil {
		c.byIndex.ReplaceOrInsert(added)
	}
	return added, replaced
}

// remove takes a key out, and returns the entry that it had, which may be zero.
func (c *collection) remove(key *Record) entry {
	removed, existed := c.byKey.Delete(entry{record: key})
	if !existed {
		return entry{}
	}
	c.perNamespace[key.Namespace]--
	if c.perNamespace[key.Namespace] == 0 {
		delete(c.perNamespace, key.Namespace)
	}
	c.byIndex.Delete(removed)
	return removed
}

func (c *collection) apply(record *Record) {
	c.changed = record.Revision
	var next, previous entry
	if record.Value == nil {
		previous = c.remove(record)
	} else {
		next, previous = c.put(record)
	}

	change := watch.Change[*Record]{Revision: record.Revision, Value: next.record, Previous: previous.record}
	topics := append(make([]watch.Topic, 0, 4), nameTopic(record.Name), namespaceTopic(record.Namespace))
	if previous.record != nil {
		change.Size = len(previous.record.Value)
		topics = append(topics, indexTopic(previous.index))
	}
	if next.record != nil && (previous.record == nil || next.index != previous.index) {
		topics = append(topics, indexTopic(next.index))
	}
	if c.layout.Unwatched {
		c.history.Expire(record.Revision) // so that ViewAt refuses earlier revisions
	} else if change.Value != nil || change.Previous != nil {
		c.history.Publish(change, topics...)
	}
}

func nameTopic(name string) watch.Topic { return watch.Topic{By: "name", Value: name} }
func namespaceTopic(namespace string) watch.Topic {
	return watch.Topic{By: "namespace", Value: namespace}
}
func indexTopic(value string) watch.Topic { return watch.Topic{By: "index", Value: value} }
