package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestManagersOwnTheirLines(t *testing.T) {
	object := []byte(`{"metadata":{"finalizers":["a","b"],"managedFields":[
		{"manager":"one","fieldsV1":{"f:metadata":{"f:finalizers":{".":{},"v:\"a\"":{}}},
			"f:spec":{"f:args":{},"f:text":{},
			"f:ports":{"k:{\"port\":53,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}}}},
		{"manager":"two","fieldsV1":{"f:metadata":{"f:finalizers":{"v:\"b\"":{}}},"f:spec":{"f:text":{},
			"f:ports":{"k:{\"port\":53,\"protocol\":\"UDP\"}":{"f:protocol":{}}}}}}]},
		"spec":{"args":["x"],"ports":[{"port":53,"protocol":"TCP"},{"port":53,"protocol":"UDP"}],
			"text":"first\nsecond","unowned":"no"}}`)
	lines := Parse(object).YAML()
	_, owners := Managers(object, lines)
	var got []string
	for i, line := range lines {
		got = append(got, fmt.Sprint(line, " ", owners[i]))
	}
	want := `metadata: []
  finalizers: []
  - a [0]
  - b [1]
spec: []
  args: [0]
  - x [0]
  ports: []
  - port: 53 [0]
    protocol: TCP []
  - port: 53 []
    protocol: UDP [1]
  text: |- [0 1]
    first [0 1]
    second [0 1]
  unowned: "no" []`
	if diff := cmp.Diff(strings.Split(want, "\n"), got); diff != "" {
		t.Error(diff)
	}
}

func TestASummaryBeginsWithWhatWasMeant(t *testing.T) {
	got := Summarize(ParseChange(
		[]byte(`{"metadata":{"generation":1},"status":{"ready":1},
			"spec":{"containers":[{"name":"app","image":"app:1"}]}}`),
		[]byte(`{"metadata":{"generation":2},"status":{},
			"spec":{"containers":[{"name":"app","image":"app:2","args":["-v"]}]}}`)))
	want := Summary{Fields: []Field{
		{"spec.containers[app].args", "", `["-v"]`}, {"spec.containers[app].image", "app:1", "app:2"},
		{"status.ready", "1", ""}, {"metadata.generation", "1", "2"},
	}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASummaryTellsTaintsApartAndPutsTimesLast(t *testing.T) {
	got := Summarize(ParseChange(
		[]byte(`{"spec":{"taints":[{"key":"b"}]},"status":{"finishedAt":"1","reason":"x"}}`),
		[]byte(`{"spec":{"taints":[{"key":"a"},{"key":"b"}]},"status":{"finishedAt":"2","reason":"y"}}`)))
	want := []Field{{"spec.taints[a].key", "", "a"}, {"status.reason", "x", "y"}, {"status.finishedAt", "1", "2"}}
	if diff := cmp.Diff(want, got.Fields); diff != "" {
		t.Error(diff)
	}
}

func TestALongDiffIsCut(t *testing.T) {
	long := []byte(`{"items":[` + strings.Repeat("1,", maxDiffLines+8) + `1]}`)
	if diff := Compare(ParseChange(nil, long)); len(diff.Hunks[0].Lines) != maxDiffLines || diff.Omitted != 10 {
		t.Errorf("the diff has %d lines, and omits %d", len(diff.Hunks[0].Lines), diff.Omitted)
	}
}

func TestRedactLeavesAReferenceToASecret(t *testing.T) {
	const reference = `{"metadata":{"name":"g"},"spec":{"certificateRefs":[{"kind":"Secret","name":"tls"}]}}`
	for text, want := range map[string]string{
		reference: reference,
		`{"spec":{"yaml":"kind: Secret\ndata:\n  a: b"}}`:                      hidden,
		`{"spec":{"json":"{\"data\":{},\"kind\":\"Secret\"}"}}`:                hidden,
		"release: H4sIAAAAAAACA8tOrbRSKC7PL0pJyyzOAAA=":                        "release: " + hidden,
		"key: -----BEGIN EC PRIVATE KEY-----\nAAAA\n-----END EC PRIVATE KEY--": "key: " + hidden,
	} {
		if got := Redact(text); got != want {
			t.Errorf("%s became %s", text, got)
		}
	}
}

func TestRedactFindsASecretInAnyLayout(t *testing.T) {
	wide := strings.Repeat(" ", 20)
	for _, text := range []string{
		`{"kind":"SecretList","items":[{"data":{"a":"b"}}]}`,
		"kind:" + wide + "Secret\ndata" + wide + ": {a: b}",
		"kind: !!str &name Secret\ndata: {a: b}",
		"kind: # of the object\n  Secret\ndata: {a: b}",
		`"{\"kind\":\r\n\t\"Secret\",\n\t\"data\"\n:{\"a\":\"b\"}}"`,
	} {
		if got := Redact(text); got != hidden {
			t.Errorf("%q is shown", got)
		}
	}
}
