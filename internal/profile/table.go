package profile

import (
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
)

// rows returns the columns of each line of an embedded table.
func rows(table string) iter.Seq[[]string] {
	return func(yield func([]string) bool) {
		for line := range strings.Lines(table) {
			if columns := strings.Fields(line); len(columns) > 0 && line[0] != '#' && !yield(columns) {
				return
			}
		}
	}
}

func minorOf(release string) int {
	minor, err := strconv.Atoi(strings.TrimPrefix(release, "1."))
	if err != nil {
		panic("a table of package profile has the release " + release)
	}
	return minor
}

// span is what fields.txt and resources.txt say after a name.
type span struct {
	since, until int
	gates        []string
	notes        []string
}

func parseSpan(columns []string) span {
	s := span{until: math.MaxInt}
	since, until, _ := strings.Cut(columns[0], "..")
	if since != "" {
		s.since = minorOf(since)
	}
	if until != "" {
		s.until = minorOf(until)
	}
	if len(columns) > 1 {
		s.gates, s.notes = strings.Split(columns[1], "|"), columns[2:]
	}
	return s
}

func (s span) covers(minor int) bool { return s.since <= minor && minor <= s.until }

func (s span) isOpen(p Profile) bool {
	return s.gates == nil || slices.ContainsFunc(s.gates, p.Enabled)
}
