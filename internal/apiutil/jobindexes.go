package apiutil

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// JobIndexes is a set of completion indexes, as spans in order that do not touch.
type JobIndexes []span

type span struct{ first, last int32 }

// ParseJobIndexes reads a list such as "1,3-5,7", whose indexes must rise and be below the number of completions.
func ParseJobIndexes(text string, completions int32) (set JobIndexes, err error) {
	if text == "" {
		return nil, nil
	}
	previous := int64(-1)
	for part := range strings.SplitSeq(text, ",") {
		for i, end := range strings.SplitN(part, "-", 2) {
			index, err := strconv.ParseInt(end, 10, 32)
			switch {
			case err != nil:
				return nil, fmt.Errorf("%q is neither an index nor a range of indexes", part)
			case index >= int64(completions):
				return nil, fmt.Errorf("index %d is too large for %d completions", index, completions)
			case index <= previous:
				return nil, fmt.Errorf("indexes must increase, but %d follows %d", index, previous)
			}
			if afterGap := i == 0 && index > previous+1; afterGap || len(set) == 0 {
				set = append(set, span{first: int32(index)})
			}
			set[len(set)-1].last, previous = int32(index), index
		}
	}
	return set, nil
}

// Below returns the indexes that are less than a limit.
func (s JobIndexes) Below(limit int32) (kept JobIndexes) {
	for _, sp := range s {
		if sp.first < limit {
			kept = append(kept, span{sp.first, min(sp.last, limit-1)})
		}
	}
	return kept
}

// locate returns the place of the span that has an index, or else of the next one.
func (s JobIndexes) locate(index int32) (at int, found bool) {
	at, _ = slices.BinarySearchFunc(s, index, func(sp span, index int32) int { return cmp.Compare(sp.last, index) })
	return at, at < len(s) && s[at].first <= index
}

// Has reports whether an index is in the set.
func (s JobIndexes) Has(index int32) bool {
	_, found := s.locate(index)
	return found
}

// NextAbsent returns the lowest index that is not in the set, starting from one.
func (s JobIndexes) NextAbsent(from int32) int32 {
	if at, found := s.locate(from); found {
		return s[at].last + 1
	}
	return from
}

// Add puts an index into the set.
func (s *JobIndexes) Add(index int32) {
	from, found := s.locate(index)
	if found {
		return
	}
	joined, to := span{index, index}, from
	if to < len(*s) && (*s)[to].first == index+1 {
		joined.last, to = (*s)[to].last, to+1
	}
	if from > 0 && (*s)[from-1].last == index-1 {
		joined.first, from = (*s)[from-1].first, from-1
	}
	*s = slices.Replace(*s, from, to, joined)
}

// Len returns the number of indexes.
func (s JobIndexes) Len() int32 { return s.Overlap(s) }

// Overlap returns the number of indexes that are in both sets.
func (s JobIndexes) Overlap(other JobIndexes) (n int32) {
	for _, a := range s {
		for at, _ := other.locate(a.first); at < len(other) && other[at].first <= a.last; at++ {
			n += min(a.last, other[at].last) - max(a.first, other[at].first) + 1
		}
	}
	return n
}

// String returns the list as a Job's status has it.
func (s JobIndexes) String() string {
	parts := make([]string, len(s))
	for i, sp := range s {
		switch sp.last - sp.first {
		case 0:
			parts[i] = fmt.Sprint(sp.first)
		case 1:
			parts[i] = fmt.Sprintf("%d,%d", sp.first, sp.last)
		default:
			parts[i] = fmt.Sprintf("%d-%d", sp.first, sp.last)
		}
	}
	return strings.Join(parts, ",")
}
