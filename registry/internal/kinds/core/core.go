// Package core holds the kinds of core/v1, and the objects that every cluster starts with. Each kind has a file
// of its name, or a package below: pods, services and volumes.
package core

import (
	"context"
	"slices"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/pods"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/services"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/volumes"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{
		// Discovery lists them in this order.
		Kinds: slices.Concat([]*kind.Kind{
			componentStatuses(), configMaps(), endpoints(), coreEvents(), limitRanges(), namespaces(),
			nodes(), resourceQuotas(), secrets(), serviceAccounts(), services.Kind(),
		}, pods.Kinds(), volumes.Kinds(), []*kind.Kind{replicationControllers()}),
		Seed: seed,
		Sync: createMissing,
		Run: func(ctx context.Context, cluster kind.Cluster) {
			var loops sync.WaitGroup
			loops.Go(func() { expireEvents(ctx, cluster) })
			keepSeeded(ctx, cluster)
			loops.Wait()
		},
	}
}
