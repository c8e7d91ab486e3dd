package codec_test

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

// FuzzCodec holds the package to the libraries on any text. The engine's tests do so on random objects of every kind.
func FuzzCodec(f *testing.F) {
	types := []runtime.Object{&corev1.Pod{}, &corev1.Secret{}, &corev1.Event{}, &apiextensionsv1.CustomResourceDefinition{}}
	for i, seed := range []string{
		`{"kind":"Pod","metadata":{"name":"<\u00e9\ud83d\ude00>","labels":{"b":"","a":null},"creationTimestamp":"2026-01-01T00:00:00+01:00",` +
			`"managedFields":[{"fieldsV1":{"f:a": {}}}]},"spec":{"priority":-1,"hostPID":true,"volumes":[],"containers":[{"args":["a"],` +
			`"resources":{"limits":{"cpu":0.5,"memory":"1Gi"}},"livenessProbe":{"tcpSocket":{"port":"web"},"httpGet":{"port":80}}}]}}`,
		`{"data":{"a":"YQ==","b":""},"immutable":false,"stringData":{"a":"\n\u2028"}}`,
		`{"eventTime":"2026-01-01T00:00:00.000001Z","count":1,"series":null}`,
		`{"spec":{"versions":[{"schema":{"openAPIV3Schema":{"maximum":1.5,"default":{"a": 1},"items":[{}],"additionalProperties":true}}}]}}`,
		`{"spec":{"versions":[{"schema":{"openAPIV3Schema":{"items":{"type":"object","additionalProperties":{"items":{"enum":[1]}}}}}}]}}`,
		`{"spec":{"versions":[{"schema":{"openAPIV3Schema":{"items":{"unknown":1,"type":"a","type":"b"},"additionalItems":{}}}}]}}`,
	} {
		f.Add(uint8(min(i, len(types)-1)), []byte(seed))
	}
	vastExponent := regexp.MustCompile(`[eE][-+]?\d{4}`)
	f.Fuzz(func(t *testing.T, choice uint8, data []byte) {
		if vastExponent.Match(data) {
			return // the server refuses such a quantity before it is decoded
		}
		empty := types[int(choice)%len(types)]
		got, want := empty.DeepCopyObject(), empty.DeepCopyObject()
		readsAndWritesAlike(t, data, new(map[string]any), new(map[string]any))
		if !readsAndWritesAlike(t, data, got, want) {
			return
		}

		if entries := want.(metav1.Object).GetManagedFields(); entries != nil {
			ours, theirs := &unstructured.Unstructured{}, &unstructured.Unstructured{}
			ours.SetName("a")
			theirs.SetName("a")
			codec.SetManagedFields(ours, entries)
			theirs.SetManagedFields(entries)
			if !reflect.DeepEqual(ours, theirs) || !reflect.DeepEqual(codec.ManagedFields(theirs), theirs.GetManagedFields()) {
				t.Fatalf("the managed fields are %v\nwant %v", ours, theirs)
			}
		}

		wantTree, wantErr := runtime.DefaultUnstructuredConverter.ToUnstructured(want)
		tree, ok := codec.Of(got).Tree()
		unstructured.RemoveNestedField(wantTree, "metadata", "managedFields")
		if wantErr == nil && (!ok || !reflect.DeepEqual(tree, wantTree)) {
			t.Fatalf("Tree gives %#v\nwant %#v", tree, wantTree)
		}
	})
}

// readsAndWritesAlike reports whether the data could be read.
func readsAndWritesAlike(t *testing.T, data []byte, got, want any) bool {
	strict, err := codec.Unmarshal(data, got)
	wantStrict, wantErr := kjson.UnmarshalStrict(data, want)
	if !reflect.DeepEqual([]any{got, strict, err}, []any{want, wantStrict, wantErr}) {
		t.Fatalf("Unmarshal gives %v, %v and %v\nwant %v, %v and %v", got, strict, err, want, wantStrict, wantErr)
	}
	if err != nil {
		return false
	}

	encoded, err := codec.Marshal(got)
	wantEncoded, wantErr := json.Marshal(want)
	if !bytes.Equal(encoded, wantEncoded) || (err == nil) != (wantErr == nil) {
		t.Fatalf("Marshal gives %s, %v\nwant %s, %v", encoded, err, wantEncoded, wantErr)
	}
	return true
}

func FuzzTidyMetadata(f *testing.F) {
	for _, seed := range []string{
		`{}`, `null`, `{"name":"a","labels":{},"finalizers":[],"creationTimestamp":null,"generation":2.0}`,
		`{"labels":{"a":null},"ownerReferences":[{}],"deletionTimestamp":"2026-01-01T01:00:00+01:00"}`,
		`{"managedFields":[{"time":null,"fieldsV1":{"f:<":{},"n":1.5}},{"fieldsV1":null}]}`, `{"Name":"a"}`, `{"name":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var metadata any
		if kjson.UnmarshalCaseSensitivePreserveInts(data, &metadata) != nil {
			return
		}
		got, want := map[string]any{"metadata": metadata}, map[string]any{"metadata": metadata}
		if !codec.TidyMetadata(&unstructured.Unstructured{Object: got}) {
			return
		}
		options := objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true}
		typed, _, unknown, err := objectmeta.GetObjectMetaWithOptions(want, options)
		if err == nil {
			err = objectmeta.SetObjectMeta(want, typed)
		}
		if err != nil || len(unknown) > 0 || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v\nwant %v, with %q unknown: %v", got, want, unknown, err)
		}
	})
}
