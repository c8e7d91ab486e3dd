package quota

import (
	"context"
	"sync"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// locks has a channel for each locked namespace, which the unlock closes.
type locks struct{ held sync.Map }

// Lock takes a namespace's lock on this server. A write holds it from its charge until it is committed or refunded,
// so that [Usage] cannot miss an object that has been charged, and writes do not keep conflicting over the quota.
func Lock(ctx context.Context, cluster kind.Cluster, namespace string) (unlock func(), err error) {
	l := cluster.State((*locks)(nil), func() any { return new(locks) }).(*locks)
	mine := make(chan struct{})
	for {
		other, isHeld := l.held.LoadOrStore(namespace, mine)
		if !isHeld {
			return func() {
				l.held.Delete(namespace)
				close(mine)
			}, nil
		}
		select {
		case <-other.(chan struct{}):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
