package engine

import (
	"hash/maphash"
	"iter"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/labels"
	operators "k8s.io/apimachinery/pkg/selection"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// storedLabels yields the labels of a stored object.
func storedLabels(object []byte) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		codec.View(object).Get("metadata.labels").ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value.Str) })
	}
}

var markSeed = maphash.MakeSeed()

// markOf returns a label's two bits in a Bloom filter. With that, a list by label reads few but the objects it returns.
func markOf(key, value string) uint64 {
	hash := maphash.Comparable(markSeed, label{key, value})
	return 1<<(hash%64) | 1<<(hash/64%64)
}

func marksOf(object []byte) (marks uint64) {
	for key, value := range storedLabels(object) {
		marks |= markOf(key, value)
	}
	return marks
}

// marksSought returns the marks that every object has which a selector matches.
func marksSought(selector labels.Selector) (marks uint64) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		isPositive := r.Operator() == operators.Equals || r.Operator() == operators.DoubleEquals || r.Operator() == operators.In
		if values := r.ValuesUnsorted(); isPositive && len(values) == 1 {
			marks |= markOf(r.Key(), values[0])
		}
	}
	return marks
}

type label struct{ key, value string }

// labelList is an object's labels, in much less memory than a map.
type labelList []label

func labelsOf(record *storage.Record) labels.Labels {
	list, _ := storage.Derive(record, slotLabels, nil, func() (labels.Labels, error) {
		var list labelList
		for key, value := range storedLabels(record.Value) {
			list = append(list, label{key, value})
		}
		return list, nil
	})
	return list
}

func (l labelList) Lookup(key string) (string, bool) {
	for _, label := range l {
		if label.key == key {
			return label.value, true
		}
	}
	return "", false
}

func (l labelList) Has(key string) bool {
	_, found := l.Lookup(key)
	return found
}

func (l labelList) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
