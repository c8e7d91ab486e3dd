package manifest

import (
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

const (
	contextLines = 3
	maxDiffLines = 600
	maxLineBytes = 2000
)

// Diff is a unified diff of two objects' YAML.
type Diff struct {
	Hunks []Hunk `json:"hunks"`
	// Omitted counts the lines that are left out of a long diff.
	Omitted int `json:"omitted"`
}

// Hunk is a run of changed lines with their context.
type Hunk struct {
	// Path names the fields within which the first change lies.
	Path string `json:"path"`
	// Lines begin with "+", "-" or a space.
	Lines []string `json:"lines"`
}

// Compare returns the lines in which two manifests differ.
func Compare(old, current Manifest) Diff {
	before, after := old.YAML(), current.YAML()
	diff, room := Diff{Hunks: []Hunk{}}, maxDiffLines
	for _, group := range difflib.NewMatcher(before, after).GetGroupedOpCodes(contextLines) {
		var hunk Hunk
		add := func(sign string, lines []string) {
			shown := min(len(lines), room)
			room -= shown
			diff.Omitted += len(lines) - shown
			for _, line := range lines[:shown] {
				hunk.Lines = append(hunk.Lines, sign+Shorten(line, maxLineBytes))
			}
		}
		for _, op := range slices.Backward(group) {
			if op.I2 > op.I1 && op.Tag != 'e' {
				hunk.Path = pathOf(before, op.I1)
			} else if op.Tag != 'e' {
				hunk.Path = pathOf(after, op.J1)
			}
		}
		for _, op := range group {
			if op.Tag == 'e' {
				add(" ", before[op.I1:op.I2])
			} else {
				add("-", before[op.I1:op.I2])
				add("+", after[op.J1:op.J2])
			}
		}
		if len(hunk.Lines) > 0 {
			diff.Hunks = append(diff.Hunks, hunk)
		}
	}
	return diff
}

// pathOf returns the keys above a line of YAML, which it tells by their indentation.
func pathOf(lines []string, at int) string {
	var keys []string
	depth := len(lines[at]) - len(strings.TrimLeft(lines[at], " -"))
	for i := at - 1; i >= 0 && depth > 0; i-- {
		text := strings.TrimLeft(lines[i], " -")
		if key, _, isKey := strings.Cut(text, ":"); isKey && len(lines[i])-len(text) < depth {
			keys, depth = append(keys, key), len(lines[i])-len(text)
		}
	}
	slices.Reverse(keys)
	return strings.Join(keys, ".")
}
