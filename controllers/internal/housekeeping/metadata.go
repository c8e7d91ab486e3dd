package housekeeping

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// objectRef names an object of any kind by its storage resource.
type objectRef struct {
	Resource string
	Key      loop.Key
}

// compare gives the store's order, near enough. Neighbours there share disk pages and cache lines, so deleting in it is cheaper.
func (r objectRef) compare(other objectRef) int {
	return cmp.Or(
		cmp.Compare(r.Resource, other.Resource),
		cmp.Compare(r.Key.Namespace, other.Key.Namespace),
		cmp.Compare(r.Key.Name, other.Key.Name),
	)
}

// metadata is the part of an object's metadata that says when it may be removed. It is immutable.
type metadata struct {
	ref             objectRef
	uid             types.UID
	resourceVersion string
	terminating     bool
	// graceOver is set if the object is terminating with a grace period of zero.
	graceOver  bool
	finalizers []string
	owners     []metav1.OwnerReference
	// absentOwners are the uids of those owners that were left out of the dump that it came from.
	absentOwners []string
}

// metadataOf decodes only those fields, at a fraction of the cost of the whole object.
func metadataOf(resource string, object registry.Object) *metadata {
	m := &metadata{ref: objectRef{resource, loop.KeyOfStored(object)}, resourceVersion: object.ResourceVersion()}
	object.JSON().Get("metadata").ForEach(func(name, value gjson.Result) bool {
		// The server wrote this JSON. Strings are copied, so that they do not hold on to all of it.
		switch name.Str {
		case "uid":
			m.uid = types.UID(strings.Clone(value.Str))
		case "deletionTimestamp":
			m.terminating = value.Type == gjson.String
		case "deletionGracePeriodSeconds":
			m.graceOver = value.Raw == "0"
		case "finalizers":
			_, _ = codec.Unmarshal([]byte(value.Raw), &m.finalizers)
		case "ownerReferences":
			_, _ = codec.Unmarshal([]byte(value.Raw), &m.owners)
		case "annotations":
			if strings.Contains(value.Raw, apiutil.AbsentOwnersAnnotation) {
				m.absentOwners = strings.Split(strings.Clone(value.Map()[apiutil.AbsentOwnersAnnotation].Str), ",")
			}
		}
		return true
	})
	return m
}

// isOrphaning reports whether the object, which may be nil, waits for its dependents to be orphaned.
func (m *metadata) isOrphaning() bool {
	return m != nil && m.terminating && slices.Contains(m.finalizers, metav1.FinalizerOrphanDependents)
}

// isDeletingDependents reports whether the object, which may be nil, is being deleted in the foreground.
func (m *metadata) isDeletingDependents() bool {
	return m != nil && m.terminating && slices.Contains(m.finalizers, metav1.FinalizerDeleteDependents)
}

// isHalfDeleted reports whether a pod is between the two commits of its deletion: marked, and held by nothing.
func (m *metadata) isHalfDeleted() bool {
	return m.ref.Resource == storedPods && m.graceOver && len(m.finalizers) == 0
}
