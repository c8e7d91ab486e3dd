package strategic_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/strategic"
)

// thing has a field of each sort that API types have. The engine's tests try the built-in kinds themselves.
type thing struct {
	Name    string            `json:"name,omitempty"`
	Port    int32             `json:"port,omitempty"`
	Labels  map[string]string `json:"labels,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Tags    []string          `json:"tags,omitempty" patchStrategy:"merge"`
	Parts   []thing           `json:"parts,omitempty" patchStrategy:"merge" patchMergeKey:"name"`
	Ports   []thing           `json:"ports,omitempty" patchStrategy:"merge,retainKeys" patchMergeKey:"port"`
	Inlined `json:",inline"`
}

type Inlined struct {
	Inner  *thing `json:"inner,omitempty"`
	Choice *thing `json:"choice,omitempty" patchStrategy:"retainKeys"`
	Whole  *thing `json:"whole,omitempty" patchStrategy:"replace"`
}

type dice struct{ *rand.Rand }

// numbers returns a few of the same few numbers, each once, in any order.
func (d dice) numbers() []int { return d.Perm(6)[:d.Intn(6)] }

func (d dice) words() (words []string) {
	for _, n := range d.numbers() {
		words = append(words, []string{"a", "b", "c", "d", "<\"é\">", "5"}[n])
	}
	return words
}

func (d dice) thing(depth int) (t thing) {
	t.Tags, t.Labels = d.words(), map[string]string{}
	if d.Intn(2) == 0 {
		t.Args = d.words()
		for i, word := range d.words() {
			t.Labels[word] = fmt.Sprint(i)
		}
	}
	if depth == 0 {
		return t
	}
	for _, name := range d.words() {
		t.Parts = append(t.Parts, d.thing(d.Intn(depth)))
		t.Parts[len(t.Parts)-1].Name = name
	}
	for _, port := range d.numbers() {
		t.Ports = append(t.Ports, d.thing(0))
		t.Ports[len(t.Ports)-1].Port = int32(port + 1)
	}
	for _, member := range []**thing{&t.Inner, &t.Choice, &t.Whole} {
		if d.Intn(2) == 0 {
			*member = new(d.thing(d.Intn(depth)))
		}
	}
	return t
}

// spoiled returns a patch as no library would make it: with members and items left out, repeated, or made odd.
func (d dice) spoiled(value any, rarity int) any {
	odd := func() any {
		choices := []string{
			`null`, `1`, `1.0`, `"a"`, `"delete"`, `"replace"`, `"merge"`, `[]`, `{}`, `["a","name","tags"]`, `[null]`, `[[]]`, `{"$patch":"replace"}`,
			`{"$patch":"delete"}`, `{"$patch":null}`, `{"$patch":"delete","name":"a"}`, `{"name":"z","port":9,"args":null}`, `[{"name":"a"}]`,
		}
		return decoded(choices[d.Intn(len(choices))])
	}
	if d.Intn(rarity) == 0 {
		return odd()
	}
	switch value := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if value[name] = d.spoiled(value[name], rarity); d.Intn(rarity) < 4 {
				delete(value, name)
			}
		}
		if d.Intn(rarity) < 3 {
			names := []string{"$patch", "$retainKeys", "$setElementOrder/parts", "$setElementOrder/args", "$deleteFromPrimitiveList/tags", "$x", "Parts", "inner"}
			value[names[d.Intn(len(names))]] = odd()
		}
	case []any:
		for i := range value {
			value[i] = d.spoiled(value[i], rarity)
		}
		if len(value) > 0 && d.Intn(rarity) < 3 {
			return slices.Insert(value, d.Intn(len(value)), []any{odd(), value[0]}[d.Intn(2)])
		}
	}
	return value
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encoded(value any) string { return string(must(json.Marshal(value))) }

func decoded(text string) (value any) {
	err := kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &value)
	return must(value, err)
}

func byLibrary(original, patch string) (map[string]any, error) {
	return strategicpatch.StrategicMergeMapPatch(decoded(original).(map[string]any), decoded(patch).(map[string]any), thing{})
}

// taken reports whether the fast path takes a patch, and if so holds it to the library.
func taken(t *testing.T, original, patch string) bool {
	t.Helper()
	changes, isObject := decoded(patch).(map[string]any)
	if !isObject {
		return false
	}
	got, ok := strategic.Patch([]byte(original), changes, reflect.TypeFor[*thing]())
	if !reflect.DeepEqual(changes, decoded(patch)) {
		t.Fatalf("the patch %s was changed", patch)
	}
	if ok {
		if want, err := byLibrary(original, patch); err != nil || !reflect.DeepEqual(decoded(string(got)), decoded(encoded(want))) {
			t.Fatalf("%s\npatched by %s:\n got %s\nwant %s, %v", original, patch, got, encoded(want), err)
		}
	}
	return ok
}

func TestPatchesGiveTheLibrarysResults(t *testing.T) {
	const rounds = 300
	d, schema := dice{rand.New(rand.NewSource(1))}, must(strategicpatch.NewPatchMetaFromStruct(thing{}))
	spoiledButTaken := 0
	for round := range rounds {
		version := func() []byte { return []byte(encoded(d.thing(round % 3))) }
		applied, wanted, live := version(), version(), version()
		twoWay := string(must(strategicpatch.CreateTwoWayMergePatch(applied, wanted, thing{})))
		threeWay := string(must(strategicpatch.CreateThreeWayMergePatch(applied, wanted, live, schema, true)))
		for _, sent := range [][2]string{
			{string(applied), twoWay}, {string(live), twoWay}, {string(live), threeWay}, {string(live), string(wanted)},
		} {
			original, patch := sent[0], sent[1]
			if !taken(t, original, patch) {
				if _, err := byLibrary(original, patch); err == nil {
					t.Fatalf("declined to patch %s\nby %s", original, patch)
				}
			}
			if taken(t, original, encoded(d.spoiled(decoded(patch), 10+len(patch)/8))) {
				spoiledButTaken++
			}
		}
	}
	if spoiledButTaken < rounds {
		t.Errorf("only %d spoiled patches were compared", spoiledButTaken)
	}
}

// handWritten are patches with directives that the library does not make.
var handWritten = []string{
	`{"parts":[{"name":"z","args":null},{"$patch":"replace"},{"name":"a"}]}`,
	`{"inner":{"$patch":"replace","name":"z"},"labels":{"$patch":"delete"}}`,
	`{"parts":[{"name":"b","$patch":"delete"},{"name":"z"}],"$setElementOrder/parts":[{"name":"z"},{"name":"a"}]}`,
	`{"$deleteFromPrimitiveList/tags":["a"],"tags":["z"],"ports":[{"port":1,"$retainKeys":["port"]}]}`,
}

const sample = `{"inner":{"port":1},"labels":{"a":"b"},"parts":[{"name":"a","tags":["a"]},{"name":"b"},{"name":"c"}],` +
	`"ports":[{"name":"a","port":1},{"port":2}],"tags":["a","b","c"],"args":["a"],"whole":{"port":1}}`

func TestHandWrittenDirectivesAreTaken(t *testing.T) {
	for _, patch := range handWritten {
		if !taken(t, sample, patch) {
			t.Errorf("declined %s", patch)
		}
	}
}

func FuzzPatch(f *testing.F) {
	for _, patch := range handWritten {
		f.Add(sample, patch)
	}
	f.Fuzz(func(t *testing.T, original, patch string) {
		var stored thing
		if json.Unmarshal([]byte(original), &stored) == nil && json.Unmarshal([]byte(patch), new(any)) == nil {
			taken(t, encoded(stored), patch)
		}
	})
}

// BenchmarkFastPath changes one item of a list, from JSON to JSON.
func BenchmarkFastPath(b *testing.B) {
	const patch = `{"parts":[{"name":"b","args":["b"]}]}`
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			if _, ok := strategic.Patch([]byte(sample), decoded(patch).(map[string]any), reflect.TypeFor[*thing]()); !ok {
				b.Fatal("declined")
			}
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			encoded(must(byLibrary(sample, patch)))
		}
	})
}
