package storage

import (
	"github.com/google/btree"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

// entry is a record's place in a tree. In the tree by key, index is empty.
type entry struct {
	index  string
	record *Record
}

func (e entry) less(other entry) bool {
	if e.index != other.index {
		return e.index < other.index
	}
	return compareKeys(e.record.Key, other.record.Key) < 0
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
		byKey:        btree.NewG(degree, entry.less),
		byIndex:      btree.NewG(degree, entry.less),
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

// put adds a record whose key is absent, and returns its index value.
func (c *collection) put(record *Record) (index string) {
	c.byKey.ReplaceOrInsert(entry{record: record})
	c.perNamespace[record.Namespace]++
	if c.layout.Index != nil {
		index = c.layout.Index(record.Value)
		c.byIndex.ReplaceOrInsert(entry{index, record})
	}
	return index
}

// remove takes a key out, and returns the record that it had, if any, with its index value.
func (c *collection) remove(key *Record) (removed *Record, index string) {
	old, found := c.byKey.Delete(entry{record: key})
	if !found {
		return nil, ""
	}
	if c.perNamespace[key.Namespace]--; c.perNamespace[key.Namespace] == 0 {
		delete(c.perNamespace, key.Namespace)
	}
	if c.layout.Index != nil {
		index = c.layout.Index(old.record.Value)
		c.byIndex.Delete(entry{index, key})
	}
	return old.record, index
}

func (c *collection) apply(record *Record) {
	c.changed = record.Revision
	change := watch.Change[*Record]{Revision: record.Revision}
	topics := append(make([]watch.Topic, 0, 4), nameTopic(record.Name), namespaceTopic(record.Namespace))

	previous, previousIndex := c.remove(record)
	if previous != nil {
		change.Previous, change.Size = previous, len(previous.Value)
		topics = append(topics, indexTopic(previousIndex))
	}
	if record.Value != nil {
		change.Value = record
		if index := c.put(record); previous == nil || index != previousIndex {
			topics = append(topics, indexTopic(index))
		}
	}
	if c.layout.Unwatched {
		c.history.Expire(record.Revision) // or the present would pass for the past
	} else if change.Value != nil || change.Previous != nil {
		c.history.Publish(change, topics...)
	}
}

func nameTopic(name string) watch.Topic { return watch.Topic{By: "name", Value: name} }
func namespaceTopic(namespace string) watch.Topic {
	return watch.Topic{By: "namespace", Value: namespace}
}
func indexTopic(value string) watch.Topic { return watch.Topic{By: "index", Value: value} }
