package ownership

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/schema"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
)

const (
	fieldsType = "FieldsV1"
	// mostUpdaters is the number of Update entries beyond which the library merges the oldest.
	mostUpdaters = 10
	// These bound a [Cache].
	setsCached, longestCached = 128, 8 << 10
)

// Cache holds the sets of fields that were read last. Objects from one controller or manifest have the same sets.
type Cache struct{ sets *lru.Cache }

// NewCache returns an empty cache. It is safe for concurrent use.
func NewCache() Cache { return Cache{lru.New(setsCached)} }

type cacheKey struct {
	schema         *schema.Schema
	typeName, json string
}

// fields is a set, which must not be changed, with its canonical JSON if that is known.
type fields struct {
	set  *fieldpath.Set
	json string
}

// read returns the fields of an entry, as they are under the present schema of the object's type.
func (c Cache) read(encoded *metav1.FieldsV1, object *typed.TypedValue) (fields, error) {
	key := cacheKey{object.Schema(), *object.TypeRef().NamedType, encoded.GetRawString()}
	if known, ok := c.sets.Get(key); ok {
		return known.(fields), nil
	}
	set := &fieldpath.Set{}
	if err := set.FromJSON(strings.NewReader(key.json)); err != nil {
		return fields{}, err
	}
	reconciled, err := typed.ReconcileFieldSetWithSchema(set, object)
	if err != nil {
		return fields{}, err
	}
	set = cmp.Or(reconciled, set)
	canonical, err := set.ToJSON()
	read := fields{set, string(canonical)}
	if err == nil && len(key.json) <= longestCached {
		c.sets.Add(key, read)
	}
	return read, err
}

func (f *fields) become(set *fieldpath.Set) {
	if !f.set.Equals(set) {
		*f = fields{set: set}
	}
}

// entry is one manager's item in managedFields.
type entry struct {
	metav1.ManagedFieldsEntry
	fields
}

func (e *entry) isBy(other metav1.ManagedFieldsEntry) bool {
	return e.Manager == other.Manager && e.Operation == other.Operation && e.Subresource == other.Subresource
}

// decode returns the entries, with the writer's own last. That one is empty if the writer is new.
func (w Writer) decode(encoded []metav1.ManagedFieldsEntry, operation metav1.ManagedFieldsOperationType, object *typed.TypedValue) (_ []entry, ok bool) {
	own := entry{metav1.ManagedFieldsEntry{
		Manager: w.Manager, Operation: operation, Subresource: w.Subresource,
		APIVersion: w.Empty.GetObjectKind().GroupVersionKind().GroupVersion().String(), FieldsType: fieldsType,
	}, fields{set: &fieldpath.Set{}}}
	entries := make([]entry, 0, len(encoded)+1)
	for _, e := range encoded {
		isKnown := e.Operation == metav1.ManagedFieldsOperationUpdate || e.Operation == metav1.ManagedFieldsOperationApply
		if !isKnown || e.APIVersion != own.APIVersion || e.FieldsType != fieldsType ||
			slices.ContainsFunc(entries, func(earlier entry) bool { return earlier.isBy(e) }) {
			return nil, false
		}
		read, err := w.Cache.read(e.FieldsV1, object)
		if err != nil {
			return nil, false
		}
		entries = append(entries, entry{e, read})
	}
	if i := slices.IndexFunc(entries, func(e entry) bool { return e.isBy(own.ManagedFieldsEntry) }); i >= 0 {
		own = entries[i]
		entries = slices.Delete(entries, i, i+1)
	}
	return append(entries, own), true
}

// encode returns the entries that have fields, in the library's order.
func encode(entries []entry) (encoded []metav1.ManagedFieldsEntry, ok bool) {
	updaters := 0
	for _, e := range entries {
		if e.set.Empty() {
			continue
		}
		if e.json == "" {
			data, err := e.set.ToJSON()
			if err != nil {
				return nil, false
			}
			e.json = string(data)
		}
		if e.Operation == metav1.ManagedFieldsOperationUpdate {
			updaters++
		}
		e.FieldsV1 = metav1.NewFieldsV1(e.json)
		encoded = append(encoded, e.ManagedFieldsEntry)
	}
	seconds := func(t *metav1.Time) int64 {
		if t == nil {
			return 0
		}
		return t.Unix()
	}
	slices.SortFunc(encoded, func(a, b metav1.ManagedFieldsEntry) int {
		return cmp.Or(cmp.Compare(a.Operation, b.Operation), cmp.Compare(seconds(a.Time), seconds(b.Time)),
			cmp.Compare(a.Manager, b.Manager), cmp.Compare(a.Subresource, b.Subresource))
	})
	return encoded, updaters <= mostUpdaters
}
