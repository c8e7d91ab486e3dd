package workloads

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// indexes is a set of completion indexes, as spans in order that do not touch.
type indexes []span

type span struct{ first, last int32 }

// parseIndexes reads a validated list such as "1,3-5", and drops what is not below a limit.
func parseIndexes(text string, limit int32) (set indexes) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseInt(from, 10, 32)
		last, lastErr := strconv.ParseInt(cmp.Or(to, from), 10, 32)
		if firstErr != nil || lastErr != nil || int32(first) >= limit {
			continue
		}
		if n := len(set); n == 0 || set[n-1].last+1 < int32(first) {
			set = append(set, span{first: int32(first)})
		}
		set[len(set)-1].last = min(int32(last), limit-1)
	}
	return set
}

func (s indexes) locate(index int32) (at int, found bool) {
	at, _ = slices.BinarySearchFunc(s, index, func(sp span, index int32) int { return cmp.Compare(sp.last, index) })
	return at, at < len(s) && s[at].first <= index
}

func (s indexes) has(index int32) bool {
	_, found := s.locate(index)
	return found
}

func (s *indexes) add(index int32) {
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

func (s indexes) len() int32 { return s.overlap(s) }

// overlap returns the number of indexes that are in both sets.
func (s indexes) overlap(other indexes) (n int32) {
	for _, a := range s {
		for at, _ := other.locate(a.first); at < len(other) && other[at].first <= a.last; at++ {
			n += min(a.last, other[at].last) - max(a.first, other[at].first) + 1
		}
	}
	return n
}

func (s indexes) String() string {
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
