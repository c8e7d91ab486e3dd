package harness

import (
	"slices"
	"strings"
	"testing"
)

func TestDiff(t *testing.T) {
	long := `"` + strings.Repeat("x", 118)
	for _, test := range []struct {
		resource, before, after string
		want                    []string
	}{
		{"pods", "", "", nil},
		{"pods", `{"b":{"c":1,"d":1},"e":1}`, `{"a":{},"b":{"c":2,"d":1}}`,
			[]string{"a: (none) -> {}", "b.c: 1 -> 2", "e: 1 -> (none)"}},
		{"pods", `{"a":[{"b":1}]}`, `{"a":[{"b":2},3]}`, []string{"a[0].b: 1 -> 2", "a[1]: (none) -> 3"}},
		{"pods", `{"metadata":{}}`, `{"metadata":{"managedFields":[{}]}}`, nil},
		{"pods", `{}`, `{"forged\nline":1}`, []string{`forged\nline: (none) -> 1`}},
		{"pods", `{}`, `{"a":` + long + `é"}`, []string{"a: (none) -> " + long + "..."}}, // cut inside the é

		{"secrets", `{}`, `{"data":{"k":"b25l"}}`, []string{"data: (none) -> (hidden)"}},
		{"secrets", `{"data":{"k":"b25l"}}`, `{"data":{"k":"dHdv"}}`, []string{"data.k: (hidden) -> (hidden)"}},
		{"secrets", `{"metadata":{}}`, `{"metadata":{"annotations":{"a":"one"},"labels":{"a":"b"}},"type":"t"}`,
			[]string{
				"metadata.annotations: (none) -> (hidden)",
				`metadata.labels: (none) -> {"a":"b"}`,
				`type: (none) -> "t"`,
			}},
	} {
		change := entry{Entry: Entry{Resource: test.resource}, before: []byte(test.before), after: []byte(test.after)}
		if got := change.diff(); !slices.Equal(got, test.want) {
			t.Errorf("%s to %s:\n got %q\nwant %q", test.before, test.after, got, test.want)
		}
	}
}
