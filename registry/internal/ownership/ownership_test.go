package ownership_test

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/ownership"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// These tests use unstructured objects. The engine's tests do the same with typed objects of every built-in kind.

const deployment = `{"metadata":{"name":"a","labels":{"a":"1","b":"2"},"finalizers":["a/a","a/b"]},
"spec":{"replicas":2,"selector":{"matchLabels":{"a":"1"}},"strategy":{"rollingUpdate":{"maxSurge":1,"maxUnavailable":0}},
"template":{"spec":{"securityContext":{},"containers":[
{"name":"a","image":"i","args":["x","y"],"env":[{"name":"A","value":"1"},{"name":"B"},{"name":"C"}],
"ports":[{"containerPort":80,"protocol":"TCP"},{"containerPort":9,"name":"n"}],"resources":{"limits":{"cpu":"1","memory":"1"}}},
{"name":"b","image":"i"}]}}}}`

// object returns nil for what is no JSON object.
func object(text string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	if kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &u.Object) != nil || u.Object == nil {
		return nil
	}
	u.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	return u
}

// history is one object under writes by the library, each of which the fast path must match or decline.
type history struct {
	library *managedfields.FieldManager
	writer  ownership.Writer
	live    *unstructured.Unstructured
}

func newHistory(types managedfields.TypeConverter) *history {
	return &history{
		library: managedfieldstest.NewFakeFieldManager(types, object("{}").GroupVersionKind()),
		writer:  ownership.Writer{Empty: object("{}"), Types: types, Cache: ownership.NewCache()},
		live:    object("{}"),
	}
}

// write reports whether the fast path took it. The manager "updater" updates, and the others apply.
func (h *history) write(t *testing.T, manager string, sent *unstructured.Unstructured, force bool) bool {
	time.Sleep(time.Second)
	h.writer.Manager = manager
	var got kind.Object
	var want runtime.Object
	var err error
	if manager == "updater" {
		if entries, ok := h.writer.Update(h.live, sent); ok {
			got = sent.DeepCopy()
			got.SetManagedFields(entries)
		}
		want, err = h.library.Update(h.live.DeepCopy(), sent.DeepCopy(), manager)
	} else {
		merged, entries, _ := h.writer.Apply(h.live, sent, force)
		if got = merged; got != nil {
			got.SetManagedFields(entries)
		}
		want, err = h.library.Apply(h.live.DeepCopy(), sent.DeepCopy(), manager, force)
	}
	if got != nil {
		gotText, _ := json.MarshalIndent(got, "", " ")
		wantText, _ := json.MarshalIndent(want, "", " ")
		if diff := cmp.Diff(string(wantText), string(gotText)); diff != "" || err != nil {
			t.Fatalf("%s wrote %v\nto %v:\n%v\n%s", manager, sent, h.live, err, diff)
		}
	}
	if err == nil {
		h.live = want.(*unstructured.Unstructured)
		h.live.SetUID("stored")
	}
	return got != nil
}

// thinned returns a value without one in so many of its members and items.
func thinned(r *rand.Rand, value any, oneIn int) any {
	switch value := value.(type) {
	case map[string]any:
		kept := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if r.IntN(oneIn) > 0 || slices.Contains([]string{"apiVersion", "kind", "name", "containerPort"}, name) {
				kept[name] = thinned(r, value[name], oneIn)
			}
		}
		return kept
	case []any:
		kept := []any{}
		for _, item := range value {
			if r.IntN(oneIn) > 0 {
				kept = append(kept, thinned(r, item, oneIn))
			}
		}
		return kept
	default:
		return value
	}
}

func TestAppliesThatGiveFieldsUpHaveTheLibrarysResults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, taken := rand.New(rand.NewPCG(1, 2)), 0
		thin := func(oneIn int) *unstructured.Unstructured {
			return &unstructured.Unstructured{Object: thinned(r, object(deployment).Object, oneIn).(map[string]any)}
		}
		const rounds = 400
		for round := range rounds {
			h := newHistory([]managedfields.TypeConverter{schemas.TypeConverter(), managedfields.NewDeducedTypeConverter()}[round%2])
			h.write(t, "one", thin(20), false)
			if other := []string{"", "two", "updater"}[r.IntN(3)]; other != "" {
				h.write(t, other, thin(2+r.IntN(8)), true)
			}
			if h.write(t, "one", thin(15), r.IntN(2) == 0) {
				taken++
			}
		}
		if taken < rounds/4 {
			t.Errorf("the fast path took only %d", taken)
		}
	})
}

func FuzzWrites(f *testing.F) {
	const env = `{"spec":{"template":{"spec":{"containers":[{"name":"a","env":[{"name":"C"},{"name":"A","value":"2"}]}]}}}}`
	f.Add(deployment, "{}", env, false)
	f.Add(deployment, env, deployment, true)
	f.Add(env, deployment, `{"metadata":{"labels":{"c":""},"finalizers":[]},"spec":null}`, false)
	f.Add(`{"metadata":{"labels":{"a":"","b":""}}}`, "{}", `{"metadata":{"labels":{"a":"1"}}}`, false)
	f.Fuzz(func(t *testing.T, first, second, third string, secondIsUpdate bool) {
		synctest.Test(t, func(t *testing.T) {
			h, managers := newHistory(schemas.TypeConverter()), []string{"one", "two", "one"}
			if secondIsUpdate {
				managers[1] = "updater"
			}
			for i, text := range []string{first, second, third} {
				if sent := object(text); sent != nil {
					h.write(t, managers[i], sent, i == 1)
				}
			}
		})
	})
}

// BenchmarkFastPath applies a Deployment with another number of replicas.
func BenchmarkFastPath(b *testing.B) {
	h, sent := newHistory(schemas.TypeConverter()), object(deployment)
	live, err := h.library.Apply(h.live, sent, "one", false)
	if err != nil {
		b.Fatal(err)
	}
	sent = object(strings.Replace(deployment, `"replicas":2`, `"replicas":3`, 1))
	h.writer.Manager = "one"
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			merged, entries, _ := h.writer.Apply(live.(kind.Object), sent, false)
			codec.SetManagedFields(merged, entries)
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			if _, err := h.library.Apply(live, sent, "one", false); err != nil {
				b.Fatal(err)
			}
		}
	})
}
