package ownership

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	fieldsType = "FieldsV1"
	// mostUpdaters is the number of Update entries beyond which the library merges the oldest.
	mostUpdaters = 10
	// mostEntries bounds the search for a repeated manager.
	mostEntries = 64
)

// withOwnLast returns a copy of the entries, with the writer's own last. That one is empty if the writer is new.
func (w Writer) withOwnLast(encoded []metav1.ManagedFieldsEntry, operation metav1.ManagedFieldsOperationType) (_ []metav1.ManagedFieldsEntry, ok bool) {
	if len(encoded) > mostEntries {
		return nil, false
	}
	own := metav1.ManagedFieldsEntry{
		Manager: w.Manager, Operation: operation, Subresource: w.Subresource,
		APIVersion: w.Empty.GetAPIVersion(), FieldsType: fieldsType, FieldsV1: metav1.NewFieldsV1("{}"),
	}
	entries := make([]metav1.ManagedFieldsEntry, 0, len(encoded)+1)
	for i, e := range encoded {
		isBySame := func(other metav1.ManagedFieldsEntry) bool {
			return e.Manager == other.Manager && e.Operation == other.Operation && e.Subresource == other.Subresource
		}
		isKnown := e.Operation == metav1.ManagedFieldsOperationUpdate || e.Operation == metav1.ManagedFieldsOperationApply
		switch {
		case !isKnown || e.APIVersion != own.APIVersion || e.FieldsType != fieldsType || slices.ContainsFunc(encoded[:i], isBySame):
			return nil, false
		case isBySame(own):
			own = e
		default:
			entries = append(entries, e)
		}
	}
	return append(entries, own), true
}

// encode returns the entries that have fields after a write, in the library's order.
func (o outcome) encode(entries []metav1.ManagedFieldsEntry) (encoded []metav1.ManagedFieldsEntry, ok bool) {
	updaters := 0
	for i, json := range o.fields {
		if json == "" {
			continue
		}
		e := entries[i]
		if e.Operation == metav1.ManagedFieldsOperationUpdate {
			updaters++
		}
		e.FieldsV1 = metav1.NewFieldsV1(json)
		encoded = append(encoded, e)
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
	return encoded, o.ok && updaters <= mostUpdaters
}
