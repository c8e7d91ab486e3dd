// Package node holds the kinds of node.k8s.io: RuntimeClass. Node itself is in package core.
package node

import (
	nodev1 "k8s.io/api/node/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{{
		Type:     kind.TypeOf[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, nil),
		Plural:   "runtimeclasses",
		Strategy: kind.Strategy{CreatedByUpdate: true, NeedsResourceVersion: true},
		Table: kind.TableOf(kind.Cells("Handler", "The container runtime's name for the class.", func(class *nodev1.RuntimeClass) string {
			return class.Handler
		})),
	}}}
}
