package engine

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand"
	"reflect"
	"regexp"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/randfill"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/ownership"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/strategic"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// These tests hold each fast path to the library that it stands beside, on random objects of the built-in kinds.

func builtInKinds() []*kind.Kind {
	var stored []*kind.Kind
	for _, group := range kinds.Groups() {
		for _, k := range group.Kinds {
			if !slices.Contains([]string{"authentication.k8s.io", "authorization.k8s.io", "metrics.k8s.io"}, k.GVK.Group) {
				stored = append(stored, k)
			}
		}
	}
	return stored
}

// dice makes objects from few words, so that their keys and values often meet.
type dice struct {
	*rand.Rand
	filler *randfill.Filler
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.Intn(len(choices))] }

func newDice() dice {
	r := rand.New(rand.NewSource(1))
	raw := func() []byte { return []byte(pick(r, `{"a":1}`, `{"b": ["<", 1.5], "a": {}}`)) }
	return dice{r, randfill.NewWithSeed(2).NilChance(0.5).NumElements(0, 2).MaxDepth(14).Funcs(
		func(s *string, _ randfill.Continue) {
			*s = pick(r, "", "a", "b", "c", "d", "e", "f", "g", "<h&>", "\"é\u2028\n\\")
		},
		func(n *int32, _ randfill.Continue) { *n = pick[int32](r, 0, 9, 10, 80, -1) },
		func(t *metav1.Time, _ randfill.Continue) { t.Time = pick(r, time.Time{}, time.Unix(1e9, 0)) },
		func(t *metav1.MicroTime, _ randfill.Continue) { t.Time = pick(r, time.Time{}, time.Unix(1e9, 1e3)) },
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(pick(r, "0", "0.1", "1Gi")) },
		func(v *intstr.IntOrString, _ randfill.Continue) { *v = intstr.Parse(pick(r, "0", "80", "<http>")) },
		func(e *runtime.RawExtension, _ randfill.Continue) { e.Raw = raw() },
		func(f *metav1.FieldsV1, _ randfill.Continue) { f.SetRawBytes(raw()) },
		func(s *apiextensionsv1.JSONSchemaProps, _ randfill.Continue) {
			*s = apiextensionsv1.JSONSchemaProps{Maximum: new(1.5), Default: &apiextensionsv1.JSON{Raw: raw()}}
		},
	)}
}

func (d dice) object(k *kind.Kind) kind.Object {
	object := k.New()
	d.filler.Fill(object)
	object.GetObjectKind().SetGroupVersionKind(k.GVK)
	return object
}

// changed returns a copy of an object in which some fields, at any depth, are made anew.
func (d dice) changed(object kind.Object) kind.Object {
	var visit func(reflect.Value)
	visit = func(value reflect.Value) {
		_, isLeaf := value.Addr().Interface().(json.Marshaler)
		switch {
		case d.Intn(12) == 0:
			value.SetZero()
			d.filler.Fill(value.Addr().Interface())
		case isLeaf || value.Type() == reflect.TypeFor[apiextensionsv1.JSONSchemaProps]():
		case value.Kind() == reflect.Pointer && !value.IsNil():
			visit(value.Elem())
		case value.Kind() == reflect.Struct:
			for _, member := range value.Fields() {
				visit(member)
			}
		case value.Kind() == reflect.Slice:
			for _, item := range value.Seq2() {
				visit(item)
			}
		}
	}
	next := object.DeepCopyObject().(kind.Object)
	visit(reflect.ValueOf(next).Elem())
	next.GetObjectKind().SetGroupVersionKind(object.GetObjectKind().GroupVersionKind())
	next.SetManagedFields(nil)
	return next
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func treeOf(data []byte) (tree map[string]any) {
	return must(tree, kjson.UnmarshalCaseSensitivePreserveInts(data, &tree))
}

func TestCodecGivesTheLibrariesResults(t *testing.T) {
	d, values := newDice(), regexp.MustCompile(`:("[a-g]?"|-?\d+|true|\{\}|\[\])`)
	for _, k := range builtInKinds() {
		for range 20 {
			object := d.object(k)
			data := must(json.Marshal(object))
			if got := must(codec.Marshal(object)); !bytes.Equal(got, data) {
				t.Fatalf("Marshal of a %s:\n got %s\nwant %s", k.GVK, got, data)
			}

			if found := values.FindAllIndex(data, -1); len(found) > 0 && d.Intn(4) > 0 {
				at := pick(d.Rand, found...)
				data = slices.Concat(data[:at[0]+1], []byte(pick(d.Rand, `null`, `1.0`, `1e2`, `-0`, `4294967296`, `"1"`, `"YQ\n=="`, "\"\xff\"",
					`"\ud800"`, `[null]`, `{"a":null}`, `null,"Name":"a"`, `null,"name":"a","name":"b"`)), data[at[1]:])
			}
			got, want := k.New(), k.New()
			strict, err := codec.Unmarshal(data, got)
			wantStrict, wantErr := kjson.UnmarshalStrict(data, want)
			if !reflect.DeepEqual([]any{got, strict, err}, []any{want, wantStrict, wantErr}) {
				t.Fatalf("Unmarshal of %s gives %v and %v, want %v and %v\n%s", data, strict, err, wantStrict, wantErr, cmp.Diff(want, got))
			}

			var gotTree, wantedTree map[string]any
			strict, err = codec.Unmarshal(data, &gotTree)
			wantStrict, wantErr = kjson.UnmarshalStrict(data, &wantedTree)
			if !reflect.DeepEqual([]any{gotTree, strict, err}, []any{wantedTree, wantStrict, wantErr}) {
				t.Fatalf("Unmarshal of %s into a map gives %v and %v, want %v and %v\n%s", data, strict, err, wantStrict, wantErr, cmp.Diff(wantedTree, gotTree))
			}

			if got, want := must(codec.Marshal(&gotTree)), must(json.Marshal(wantedTree)); !bytes.Equal(got, want) {
				t.Fatalf("Marshal of a map:\n got %s\nwant %s", got, want)
			}

			other := pick(d.Rand, d.changed(object), object.DeepCopyObject().(kind.Object))
			if got, want := codec.Same(object, other), reflect.DeepEqual(object, other); got != want {
				t.Fatalf("Same is %t for two of a %s that differ by %s", got, k.GVK, cmp.Diff(object, other))
			}
			// Decoding drops empty lists and respells quantities and times, which only Same minds.
			decoded := k.New()
			if codec.Pick(must(json.Marshal(object)), decoded) == nil {
				for _, other := range []kind.Object{other, decoded} {
					if got, want := codec.Equal(object, other), equality.Semantic.DeepEqual(object, other); got != want {
						t.Fatalf("Equal is %t for two of a %s that differ by %s", got, k.GVK, cmp.Diff(object, other))
					}
				}
				unmanaged := k.New()
				decoded.SetManagedFields(nil)
				if err := codec.PickUnmanaged(must(json.Marshal(object)), unmanaged); err != nil || !reflect.DeepEqual(unmanaged, decoded) {
					t.Fatalf("PickUnmanaged of a %s: %v\n%s", k.GVK, err, cmp.Diff(decoded, unmanaged))
				}
			}

			tree, ok := codec.Of(object).Tree()
			wantTree := treeOf(must(json.Marshal(object)))
			if unstructured.RemoveNestedField(wantTree, "metadata", "managedFields"); !ok || !reflect.DeepEqual(tree, wantTree) {
				t.Fatalf("Tree of a %s:\n%s", k.GVK, cmp.Diff(wantTree, tree))
			}
		}
	}
}

func TestStrategicPatchesGiveTheLibrarysResults(t *testing.T) {
	d, compared := newDice(), 0
	for _, k := range builtInKinds() {
		for range 10 {
			object := d.object(k)
			original := must(json.Marshal(object))
			patch, err := strategicpatch.CreateTwoWayMergePatch(original, must(json.Marshal(d.changed(object))), k.New())
			if err != nil {
				continue // the items of a list lack their keys
			}
			want, wantErr := strategicpatch.StrategicMergeMapPatch(treeOf(original), treeOf(patch), k.New())
			got, _, err := applyMergePatch(original, patch, types.StrategicMergePatchType, formOf(k))
			if (err == nil) != (wantErr == nil) || err == nil && !reflect.DeepEqual(treeOf(got), treeOf(must(json.Marshal(want)))) {
				t.Fatalf("%s patched by %s:\n got %s, %v\nwant %v, %v", original, patch, got, err, want, wantErr)
			}
			if _, taken := strategic.Patch(original, treeOf(patch), reflect.TypeOf(object)); taken {
				compared++
			}
		}
	}
	if compared < 5*len(builtInKinds()) {
		t.Errorf("the fast path took only %d patches", compared)
	}
}

// history is one object under a run of writes by several managers.
type history struct {
	dice
	engine *Engine
	kind   *kind.Kind
	live   kind.Object
	// typed is the last object sent, and configurations the last that each manager applied.
	typed          kind.Object
	configurations map[string]kind.Object
}

// write makes one write by the library and, unless it declines, by the fast path.
func (h *history) write() (verb string, got, want kind.Object, err error) {
	c := &call{engine: h.engine, Call: kind.Call{Kind: h.kind}}
	if h.live.GetUID() != "" && h.Intn(4) == 0 {
		if c.sub = h.kind.Subresource("status"); c.sub != nil {
			c.Subresource = "status"
		}
	}
	m, manager := c.fieldManager(formOf(h.kind)), pick(h.Rand, "one", "two", "kubectl")
	library, copyOf := must(m.library(h.live)), func(o kind.Object) kind.Object { return o.DeepCopyObject().(kind.Object) }
	asTree := func(o kind.Object) *unstructured.Unstructured {
		tree := &unstructured.Unstructured{Object: treeOf(must(json.Marshal(o)))}
		tree.SetGroupVersionKind(h.kind.GVK)
		return tree
	}
	h.typed = h.changed(h.typed)
	var result runtime.Object
	if verb = pick(h.Rand, "update", "apply"); verb == "apply" {
		if h.configurations[manager] == nil || h.Intn(2) == 0 {
			h.configurations[manager] = h.typed
		}
		force := h.Intn(3) > 0
		got = m.applyQuickly(h.live, asTree(h.configurations[manager]), manager, force)
		result, err = library.Apply(copyOf(h.live), asTree(h.configurations[manager]), manager, force)
	} else {
		sent := copyOf(h.typed)
		if h.Intn(2) == 0 { // as most clients would send it
			sent = h.kind.New()
			sent = must(sent, kind.Decode(must(json.Marshal(h.typed)), sent))
			sent.GetObjectKind().SetGroupVersionKind(h.kind.GVK)
		} else if h.kind.Custom != nil {
			sent = asTree(sent)
		}
		if entries := h.live.GetManagedFields(); len(entries) > 0 && h.Intn(2) == 0 {
			sent.SetManagedFields(entries[h.Intn(len(entries)):])
		}
		writer, _ := m.writer(manager)
		if entries, ok := writer.Update(h.live, sent); ok {
			got = copyOf(sent)
			got.SetManagedFields(entries)
		}
		result, err = library.Update(copyOf(h.live), sent, manager)
	}
	want, _ = result.(kind.Object)
	return verb, got, want, err
}

func TestOwnershipOfLongListsIsTheFieldManagers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d, k := newDice(), pods.Kinds()[slices.IndexFunc(pods.Kinds(), func(k *kind.Kind) bool { return k.Plural == "pods" })]
		m := (&call{engine: &Engine{fieldSets: ownership.NewCache()}, Call: kind.Call{Kind: k}}).fieldManager(formOf(k))
		live := formOf(k).empty()
		for round := range 20 {
			var ports, variables []any
			for _, n := range d.Perm(30) {
				ports = append(ports, map[string]any{"containerPort": int64(1 + 7*n), "name": pick(d.Rand, "a", "b")})
			}
			for n := range 30 {
				variables = append(variables, map[string]any{"name": fmt.Sprint("v", n), "value": pick(d.Rand, "a", "b")})
			}
			applied := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Pod", "spec": map[string]any{
				"containers": []any{map[string]any{"name": "c", "ports": ports, "env": variables}},
			}}}
			manager := pick(d.Rand, "one", "two")
			got := m.applyQuickly(live, applied, manager, true)
			live = must(must(m.library(live)).Apply(live, applied, manager, true)).(kind.Object)
			if got, want := must(json.Marshal(got)), must(json.Marshal(live)); !bytes.Equal(got, want) {
				t.Fatalf("in round %d:\n%s", round, cmp.Diff(string(want), string(got)))
			}
		}
	})
}

func TestOwnershipGivesTheFieldManagersResults(t *testing.T) {
	custom := func(gvk schema.GroupVersionKind, types managedfields.TypeConverter) *kind.Kind {
		return &kind.Kind{
			Type: kind.Type{GVK: gvk, New: func() kind.Object { return &unstructured.Unstructured{} }},
			Custom: &kind.Custom{
				Types: func() (managedfields.TypeConverter, error) { return types, nil },
				Prune: func(*unstructured.Unstructured) ([]string, error) { return nil, nil },
			},
		}
	}
	schemaless := custom(schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Widget"}, managedfields.NewDeducedTypeConverter())
	synctest.Test(t, func(t *testing.T) {
		d, e, taken := newDice(), &Engine{fieldSets: ownership.NewCache()}, map[string]int{}
		for _, shape := range builtInKinds() {
			for _, k := range []*kind.Kind{shape, shape, shape, schemaless, custom(shape.GVK, schemas.TypeConverter())} {
				h := history{d, e, k, formOf(k).empty(), d.object(shape), map[string]kind.Object{}}
				for range 8 {
					time.Sleep(time.Duration(d.Intn(2)) * time.Second)
					verb, got, want, err := h.write()
					if got != nil {
						taken[verb]++
						if err != nil {
							t.Fatalf("an %s of a %s passed that the library refuses: %v", verb, k.GVK, err)
						}
						if got, want := must(json.MarshalIndent(got, "", " ")), must(json.MarshalIndent(want, "", " ")); !bytes.Equal(got, want) {
							t.Fatalf("an %s of a %s:\n%s", verb, k.GVK, cmp.Diff(string(want), string(got)))
						}
					}
					if err == nil {
						h.live = must(Object{kind: k, record: &storage.Record{Value: must(kind.Encode(want))}}.decode())
						if h.live.SetUID("set"); d.Intn(10) == 0 {
							h.live.SetManagedFields(nil)
						}
					}
				}
			}
		}
		if t.Log(taken); min(taken["update"], taken["apply"]) < 4*len(builtInKinds()) {
			t.Error("the fast path declined too often for this test to mean much")
		}
	})
}
