package groups

import (
	nodev1 "k8s.io/api/node/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func nodeKinds() []*kind.Kind {
	return []*kind.Kind{{
		Type:     kind.TypeOf[nodev1.RuntimeClass](nodev1.SchemeGroupVersion, nil),
		Plural:   "runtimeclasses",
		Strategy: kind.Strategy{CreatedByUpdate: true, NeedsResourceVersion: true},
		Table: kind.TableOf(kind.Cells("Handler", "The container runtime's name for the class.", func(class *nodev1.RuntimeClass) string {
			return class.Handler
		})),
	}}
}
