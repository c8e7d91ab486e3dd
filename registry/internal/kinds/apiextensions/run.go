package apiextensions

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// retryDelay is how long unfinished work waits if no CRD changes.
const retryDelay = time.Second

// run does what no request does: it hands out names that have come free, empties terminating CRDs, and
// finishes what a crash or a cancelled request left half done. Every step is conditional, so replicas may all run it.
func run(ctx context.Context, cluster kind.Cluster) {
	var retry <-chan time.Time
	for overdue := true; ctx.Err() == nil; {
		definitions, changes := cluster.Store().Follow(storage.Range{Resource: StoredDefinitions})
		for record := range definitions.All() {
			unfinished, err := syncCRD(ctx, cluster, record, overdue)
			if err != nil && ctx.Err() == nil {
				cluster.Settings().Log.Warn("a definition will be tried again", zap.String("definition", record.Name), zap.Error(err))
			}
			if (unfinished || err != nil) && retry == nil {
				retry = time.After(retryDelay)
			}
		}
		select {
		case <-ctx.Done():
		case <-changes.Ready():
			overdue = false
		case <-retry:
			overdue, retry = true, nil
		}
		changes.Close()
	}
}

func syncAll(ctx context.Context, cluster kind.Cluster) (errs error) {
	for record := range cluster.Store().View(storage.Range{Resource: StoredDefinitions}).All() {
		_, err := syncCRD(ctx, cluster, record, true)
		errs = errors.Join(errs, err)
	}
	return errs
}

func syncCRD(ctx context.Context, cluster kind.Cluster, record *storage.Record, overdue bool) (unfinished bool, err error) {
	head := headOf(record)
	switch {
	case needsCleanup(head):
		return true, cleanUp(ctx, cluster, record)
	case overdue || apihelpers.IsCRDConditionFalse(head, apiextensionsv1.NamesAccepted):
		return false, settle(ctx, cluster, record.Name)
	default:
		// The request that made the change is settling it. Racing that would double the cost of an install.
		return !isSettled(cluster, record), nil
	}
}
