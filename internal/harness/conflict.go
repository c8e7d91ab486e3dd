package harness

import (
	"context"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// ConflictAnnotation is what the competing write of a [Conflict] adds.
const ConflictAnnotation = "mini-apiserver.io/conflict"

// compete changes the object of a request, if there is one, so that its watchers get the event that follows a real
// conflict. A second write takes the change back, so the object ends as it was but for its resourceVersion.
func (h *Harness) compete(x *request) {
	store := h.currentStore()
	key := storage.Key{Resource: withoutSubresource(x.info.Resource), Namespace: x.info.Namespace, Name: x.info.Name}
	record := store.Get(key)
	if record == nil {
		return
	}
	revision := record.Revision
	for _, value := range [][]byte{annotated(record.Value), record.Value} {
		txn := storage.Txn{Expect: map[storage.Key]int64{key: revision}, Write: map[storage.Key][]byte{key: value}}
		var err error
		if revision, err = store.Commit(context.Background(), txn); err != nil {
			return // somebody else has written, which serves as well
		}
	}
}

// annotated returns a stored object with the [ConflictAnnotation]. It keeps the order of the fields.
func annotated(value []byte) []byte {
	if gjson.GetBytes(value, "metadata.annotations."+gjson.Escape(ConflictAnnotation)).Exists() {
		return value
	}
	member := `"` + ConflictAnnotation + `":"true"`
	parent := gjson.GetBytes(value, "metadata.annotations")
	if !parent.IsObject() {
		parent, member = gjson.GetBytes(value, "metadata"), `"annotations":{`+member+`}`
	}
	if parent.Raw != "{}" {
		member += ","
	}
	return slices.Concat(value[:parent.Index+1], []byte(member), value[parent.Index+1:])
}
