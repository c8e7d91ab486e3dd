package schemacheck

import (
	"maps"
	"math/rand"
	"slices"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// randomValue returns a value of about the shape that a schema describes, and tries it and each of its parts.
func randomValue(r *rand.Rand, s *jsonschema.Schema, try func(*jsonschema.Schema, any)) (value any) {
	choices := append([]any{nil, "", "a", "A_", true, int64(-1), int64(0), int64(1), int64(70000), map[string]any{"a": "b", "-": int64(-1)}}, s.Enum...)
	value = choices[r.Intn(len(choices))]
	if items, ok := s.Items.(*jsonschema.Schema); ok && r.Intn(8) > 0 {
		list := make([]any, r.Intn(3))
		for i := range list {
			list[i] = randomValue(r, items, try)
		}
		value = list
	} else if len(s.Properties) > 0 && r.Intn(8) > 0 {
		object := map[string]any{}
		for _, name := range s.Required {
			if r.Intn(8) > 0 {
				object[name] = "a"
			}
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if r.Intn(len(s.Properties)) < 2 {
				object[name] = randomValue(r, s.Properties[name], try)
			}
		}
		value = object
	}
	try(s, value)
	return value
}

func TestPiecesAcceptWhatTheWholeSchemaDoes(t *testing.T) {
	r, verdicts := rand.New(rand.NewSource(1)), map[bool]int{}
	for _, gvk := range []schema.GroupVersionKind{
		{Version: "v1", Kind: "Pod"}, {Version: "v1", Kind: "Service"}, {Version: "v1", Kind: "Secret"}, {Version: "v1", Kind: "PersistentVolume"},
		{Group: "batch", Version: "v1", Kind: "CronJob"}, {Group: "autoscaling", Version: "v2", Kind: "HorizontalPodAutoscaler"},
		{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"}, {Group: "flowcontrol.apiserver.k8s.io", Version: "v1", Kind: "FlowSchema"},
	} {
		validator, err := schemas.Validator(gvk)
		if err != nil {
			t.Fatal(err)
		}
		for range 500 {
			randomValue(r, validator, func(s *jsonschema.Schema, value any) {
				err := s.Validate(value)
				if verdicts[err == nil]++; pieceOf(s).accepts(codec.OfTree(value), codec.Value{}) != (err == nil) {
					t.Fatalf("%s on %v: the pieces differ from the whole, which says %v", s.Location, value, err)
				}
			})
		}
	}
	if min(verdicts[true], verdicts[false]) < 1000 {
		t.Errorf("the verdicts are too one-sided for this test to mean much: %v", verdicts)
	}
}

func TestOnlyWhatAnUpdateChangesIsJudged(t *testing.T) {
	lease := func(holder string, seconds int32) codec.Value {
		return codec.Of(&coordinationv1.Lease{Spec: coordinationv1.LeaseSpec{HolderIdentity: &holder, LeaseDurationSeconds: &seconds}})
	}
	for name, c := range map[string]struct {
		next, old codec.Value
		want      bool
	}{
		"a valid create":           {lease("a", 1), codec.Value{}, true},
		"an invalid create":        {lease("a", -1), codec.Value{}, false},
		"a change for the worse":   {lease("a", -1), lease("a", 1), false},
		"a change beside an error": {lease("b", -1), lease("a", -1), true},
	} {
		if got := Accepts(coordinationv1.SchemeGroupVersion.WithKind("Lease"), c.next, c.old); got != c.want {
			t.Errorf("%s: accepted is %t", name, got)
		}
	}
}
