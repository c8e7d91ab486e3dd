package housekeeping

import (
	"fmt"
	"slices"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// lifecycle is the part of an object's metadata that says when it may go.
type lifecycle struct {
	uid        types.UID
	version    string
	deleting   bool
	finalizers []string
	owners     []metav1.OwnerReference
}

// lifecycleOf decodes only those fields, at a fraction of the cost of the whole.
func lifecycleOf(object registry.Object) lifecycle {
	fields := []byte{'{'}
	gjson.GetBytes(object.AppendJSON(nil), "metadata").ForEach(func(name, value gjson.Result) bool {
		switch name.Str {
		case "uid", "finalizers", "ownerReferences", "deletionTimestamp":
			fields = fmt.Appendf(fields, "%s:%s,", name.Raw, value.Raw)
		}
		return true
	})
	fields[len(fields)-1] = '}' // every object has a uid
	var meta metav1.ObjectMeta
	_, _ = codec.Unmarshal(fields, &meta) // the server wrote this JSON
	return lifecycle{meta.UID, object.ResourceVersion(), meta.DeletionTimestamp != nil, meta.Finalizers, meta.OwnerReferences}
}

// awaits reports whether the object is being deleted and a finalizer holds it.
func (l lifecycle) awaits(finalizer string) bool {
	return l.deleting && slices.Contains(l.finalizers, finalizer)
}

// awaitsCollector reports whether the object's deletion waits for its dependents to be dealt with.
func (l lifecycle) awaitsCollector() bool {
	return l.awaits(metav1.FinalizerOrphanDependents) || l.awaits(metav1.FinalizerDeleteDependents)
}
