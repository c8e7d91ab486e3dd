// Package coordination holds the kinds of coordination.k8s.io: Lease.
package coordination

import (
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{{
		Type:       kind.TypeOf[coordinationv1.Lease](coordinationv1.SchemeGroupVersion, nil),
		Plural:     "leases",
		Namespaced: true,
		Strategy:   kind.Strategy{CreatedByUpdate: true, NeedsResourceVersion: true},
		Table: kind.TableOf(kind.Cells("Holder", "Who holds the lease.", func(lease *coordinationv1.Lease) string {
			return ptr.Deref(lease.Spec.HolderIdentity, "")
		})),
	}}}
}
