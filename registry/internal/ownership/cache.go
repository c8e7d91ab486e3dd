package ownership

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

// These bound a [Cache]: its results, and the bytes of JSON that one may stem from.
const mostCached, longestCached = 256, 16 << 10

// Cache holds the results that were used last. Objects from one controller or manifest have the same sets of fields.
type Cache struct{ results *lru.Cache }

// NewCache returns an empty cache. It is safe for concurrent use.
func NewCache() Cache { return Cache{lru.New(mostCached)} }

// remembered returns a result that is shared, and must not be changed.
func remembered[T any](c Cache, key any, size int, compute func() (T, error)) (T, error) {
	if known, ok := c.results.Get(key); ok {
		return known.(T), nil
	}
	result, err := compute()
	if err == nil && size <= longestCached {
		c.results.Add(key, result)
	}
	return result, err
}

// typeOf returns an empty object with its type. The converter must be comparable.
func (c Cache) typeOf(types managedfields.TypeConverter, empty *unstructured.Unstructured) (*typed.TypedValue, error) {
	type key struct {
		types managedfields.TypeConverter
		kind  runtimeschema.GroupVersionKind
	}
	return remembered(c, key{types, empty.GroupVersionKind()}, 0, func() (*typed.TypedValue, error) { return types.ObjectToTyped(empty) })
}

type typeKey struct {
	schema *schema.Schema
	name   string
}

func keyOfType(typ *typed.TypedValue) typeKey { return typeKey{typ.Schema(), *typ.TypeRef().NamedType} }

// fields is a set, which must not be changed, with its canonical JSON if that is known.
type fields struct {
	set  *fieldpath.Set
	json string
}

func (f *fields) become(set *fieldpath.Set) {
	if !f.set.Equals(set) {
		*f = fields{set: set}
	}
}

// read returns the fields of an entry, as they are under the present schema of the object's type.
func (c Cache) read(encoded *metav1.FieldsV1, typ *typed.TypedValue) (fields, error) {
	type key struct {
		typeKey
		json string
	}
	json := encoded.GetRawString()
	return remembered(c, key{keyOfType(typ), json}, len(json), func() (fields, error) {
		set, err := parseSet(json)
		if err != nil {
			return fields{}, err
		}
		reconciled, err := typed.ReconcileFieldSetWithSchema(set, typ)
		if err != nil {
			return fields{}, err
		}
		set = cmp.Or(reconciled, set)
		canonical, err := set.ToJSON()
		return fields{set, string(canonical)}, err
	})
}

func parseSet(json string) (*fieldpath.Set, error) {
	set := &fieldpath.Set{}
	return set, set.FromJSON(strings.NewReader(json))
}
