package apiutil_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func indexes(t *testing.T, text string) apiutil.JobIndexes {
	t.Helper()
	set, err := apiutil.ParseJobIndexes(text, 10)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func TestParseJobIndexes(t *testing.T) {
	for text, want := range map[string]string{
		"":          "",
		"0,2-4,9":   "0,2-4,9",
		"1,2,3-5,6": "1-6",
		"1-2":       "1,2",
		"10":        "index 10 is too large for 10 completions",
		"3-3":       "indexes must increase, but 3 follows 3",
		"1-4,2":     "indexes must increase, but 2 follows 4",
		"-1":        `"-1" is neither an index nor a range of indexes`,
		"1-2-3":     `"1-2-3" is neither an index nor a range of indexes`,
		"1,":        `"" is neither an index nor a range of indexes`,
	} {
		set, err := apiutil.ParseJobIndexes(text, 10)
		got := set.String()
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q: got %s, want %s", text, got, want)
		}
	}
}

func TestAnIndexBesideASet(t *testing.T) {
	const text = "2-4,6"
	for index, want := range map[int32]struct {
		has          bool
		nextAbsent   int32
		added, below string
	}{
		0: {false, 0, "0,2-4,6", ""},
		1: {false, 1, "1-4,6", ""},
		3: {true, 5, "2-4,6", "2"},
		5: {false, 5, "2-6", "2-4"},
		6: {true, 7, "2-4,6", "2-4"},
		7: {false, 7, "2-4,6,7", "2-4,6"},
	} {
		set := indexes(t, text)
		got := want
		got.has, got.nextAbsent, got.below = set.Has(index), set.NextAbsent(index), set.Below(index).String()
		set.Add(index)
		got.added = set.String()
		if got != want {
			t.Errorf("%d beside %s: got %+v, want %+v", index, text, got, want)
		}
	}
}

func TestOverlapOfJobIndexes(t *testing.T) {
	set := indexes(t, "1-3,5,7-9")
	for other, want := range map[string]int32{"": 0, "0,4,6": 0, "3-7": 3, "2,8,9": 3, "0-9": 7} {
		got, reverse := set.Overlap(indexes(t, other)), indexes(t, other).Overlap(set)
		if got != want || reverse != want {
			t.Errorf("with %q: got %d and %d, want %d", other, got, reverse, want)
		}
	}
}
