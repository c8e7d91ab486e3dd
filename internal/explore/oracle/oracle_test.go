package oracle

import (
	"fmt"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// state reads lines of "RESOURCE/NAME METADATA | FIELDS", in which # stands for the run's number.
func state(run int, text string) State {
	var snapshot storage.Snapshot
	for line := range strings.Lines(strings.ReplaceAll(text, "#", fmt.Sprint(run))) {
		head, fields, _ := strings.Cut(line, "|")
		label, metadata, _ := strings.Cut(strings.TrimSpace(head), " ")
		resource, name, _ := strings.Cut(label, "/")
		if !strings.Contains(metadata, `"uid"`) {
			metadata = strings.TrimSuffix(fmt.Sprintf(`"uid":"uid-%d-%s",%s`, run, name, metadata), ",")
		}
		value := strings.TrimSuffix(fmt.Sprintf(`{"metadata":{%s},%s`, metadata, strings.TrimSpace(fields)), ",") + "}"
		key := storage.Key{Resource: resource, Namespace: "default", Name: name}
		snapshot.Records = append(snapshot.Records, &storage.Record{Key: key, Value: []byte(value)})
	}
	return NewState(snapshot, nil)
}

func TestCompare(t *testing.T) {
	const (
		password = `configmaps/a | "data":{"password":"secret-number-#"}`
		pod      = "pods/web-#aaaa \"generateName\":\"web-\"\n"
	)
	for name, test := range map[string]struct {
		before, want, got string
		regenerated       bool
		differences       string
	}{
		"a field": {
			want: `widgets/a | "spec":{"size":1}`, got: `widgets/a | "spec":{"size":2}`,
			differences: "widgets/a:spec.size is 2, it is 1",
		},
		"an object": {
			want: `widgets/a`, got: `widgets/b`,
			differences: "widgets/a is missing, it exists; widgets/b exists, it does not",
		},
		"a deletion under way": {
			want: `widgets/a`, got: `widgets/a "deletionTimestamp":"2000-01-01T00:00:00Z"`,
			differences: "widgets/a is being deleted, it stays",
		},
		"a Secret's values": {
			want: `secrets/a | "data":{"key":"YQ=="}`, got: `secrets/a | "data":{"key":"Yg=="}`,
			differences: "secrets/a:data.key is (hidden), it is (hidden)",
		},
		"times, counts of writes and order": {
			want: `widgets/a "generation":1 | "status":{"observedGeneration":1,"at":"since 2000-01-01T00:00:00Z","up":["a","b"]}`,
			got:  `widgets/a "generation":5 | "status":{"observedGeneration":5,"at":"since 2001-01-01T00:00:00Z","up":["b","a"],"n":0}`,
		},
		"a status that is behind": {
			want:        `widgets/a "generation":2 | "status":{"observedGeneration":2}`,
			got:         `widgets/a "generation":2 | "status":{"observedGeneration":1}`,
			differences: "widgets/a:status.observedGeneration is behind, it is current",
		},
		"traces of a fault in conditions": {
			want: `widgets/a | "status":{"conditions":[{"type":"Ready","status":"True","reason":"Created"}]}`,
			got:  `widgets/a | "status":{"conditions":[{"type":"Degraded","status":"False"},{"type":"Ready","status":"True","reason":"Retried"}]}`,
		},
		"a condition": {
			want:        `widgets/a | "status":{"conditions":[{"type":"Ready","status":"True"}]}`,
			got:         `widgets/a | "status":{"conditions":[{"type":"Ready","status":"False"}]}`,
			differences: `widgets/a:status.conditions[Ready].status is "False", it is "True"`,
		},
		"a condition too many": {
			want:        `widgets/a | "status":{"conditions":[{"type":"Ready","status":"True"}]}`,
			got:         `widgets/a | "status":{"conditions":[{"type":"Ready","status":"True"},{"type":"Degraded","status":"True"}]}`,
			differences: `widgets/a:status.conditions[Degraded].status is "True", it is unset`,
		},
		"a new generated value": {want: password, got: password},
		"a generated value that changes": {
			before: password, want: password, got: strings.Replace(password, "#", "new", 1),
			differences: "configmaps/a:data.password gets a new value, it keeps the old one",
		},
		"an object made again": {
			before: password, want: password, got: `configmaps/a "uid":"new" | "data":{"password":"other"}`,
			differences: "configmaps/a is deleted and made again, it stays",
		},
		"a child that is meant to be made again": {
			before: password, want: password, got: `configmaps/a "uid":"new" | "data":{"password":"other"}`, regenerated: true,
		},
		"a copy that is out of step": {
			want:        password + "\n" + `widgets/a | "status":{"copy":"secret-number-#"}`,
			got:         password + "\n" + `widgets/a | "status":{"copy":"secret-number-old"}`,
			differences: "widgets/a:status.copy differs from configmaps/a data.password, they are equal",
		},
		"a volume beside the token's": {
			want:        `pods/a | "spec":{"volumes":[{"name":"kube-api-access-aaaa#"}]}`,
			got:         `pods/a | "spec":{"volumes":[{"name":"kube-api-access-aaaa#"},{"name":"extra"}]}`,
			differences: `pods/a:spec.volumes[extra].name is "extra", it is unset`,
		},
		"generated keys":  {want: `widgets/a | "data":{"key-#":"x"}`, got: `widgets/a | "data":{"key-new":"x"}`},
		"generated names": {want: pod + "jobs/run-#", got: strings.Replace(pod, "aaaa", "bbbb", 1) + "jobs/run-new"},
		"one too many": {
			want: pod, got: pod + strings.Replace(pod, "aaaa", "bbbb", 1),
			differences: "pods/web-* are 2 in number, they are 1",
		},
	} {
		t.Run(name, func(t *testing.T) {
			reference := Reference{Regenerated: test.regenerated}
			for run := range 3 {
				reference.Runs = append(reference.Runs, Outcome{state(run, test.before), state(run, test.want)})
			}
			var differences []string
			for _, d := range reference.Compare(Outcome{state(7, test.before), state(7, test.got)}) {
				differences = append(differences, fmt.Sprintf("%s %s, %s", d.Key(), d.Got, d.Want))
			}
			if got := strings.Join(differences, "; "); got != test.differences {
				t.Errorf("got %q, want %q", got, test.differences)
			}
		})
	}
}
