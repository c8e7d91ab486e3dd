// Package core holds the kinds of core/v1 that are not about pods, the events.k8s.io view of events, the claims
// on service addresses and ports, and what every cluster starts with.
//
// Start reading at [Group]. Each kind's file is named after it; its validation is in package validation.
package core

import (
	"context"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns this package's kinds.
func Group() kind.Group {
	return kind.Group{
		Kinds: []*kind.Kind{
			componentStatuses(), configMaps(), endpoints(), coreEvents(), groupEvents(), limitRanges(), namespaces(),
			nodes(), resourceQuotas(), secrets(), serviceAccounts(), services(),
		},
		Seed: seed,
		Run: func(ctx context.Context, cluster kind.Cluster) {
			var loops sync.WaitGroup
			loops.Go(func() { expireEvents(ctx, cluster) })
			keepSeeded(ctx, cluster)
			loops.Wait()
		},
	}
}

func target(resource, namespace, name string) kind.Target {
	return kind.Target{Resource: corev1.SchemeGroupVersion.WithResource(resource), Namespace: namespace, Name: name}
}

// cellList shows several values in one cell.
func cellList(values []string) string { return kind.OrNone(strings.Join(values, ",")) }
