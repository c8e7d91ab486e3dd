package core

import (
	"context"
	"errors"
	"fmt"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core/services"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func seed(ctx context.Context, cluster kind.Cluster) error {
	if err := createMissing(ctx, cluster); err != nil {
		return err
	}
	return services.FollowRange(ctx, cluster)
}

// createMissing issues its creates together, so that they share a disk commit.
func createMissing(ctx context.Context, cluster kind.Cluster) error {
	var creates errgroup.Group
	ensure := func(resource string, object kind.Object) {
		if cluster.Store().Get(kind.KeyOf(resource, object)) != nil {
			return
		}
		creates.Go(func() error {
			// Admission would have the Service wait for its namespace.
			where := kind.Target{
				Resource: corev1.SchemeGroupVersion.WithResource(resource), Namespace: object.GetNamespace(), Unadmitted: true,
			}
			err := cluster.Create(ctx, where, object)
			if err == nil || cluster.Store().Sync(ctx) == nil && cluster.Store().Get(kind.KeyOf(resource, object)) != nil {
				return nil // if not by us, it was made by another replica
			}
			return fmt.Errorf("creating %s/%s: %w", resource, object.GetName(), err)
		})
	}
	for _, name := range []string{metav1.NamespaceDefault, metav1.NamespaceSystem, metav1.NamespacePublic, corev1.NamespaceNodeLease} {
		ensure("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	}
	ensure("services", services.Kubernetes(cluster))
	return creates.Wait()
}

// keepSeeded brings back, until ctx ends, the two seeded objects that admission lets a client delete.
func keepSeeded(ctx context.Context, cluster kind.Cluster) {
	for ctx.Err() == nil {
		_, service := cluster.Store().Follow(storage.Range{Resource: "services", Namespace: metav1.NamespaceDefault, Name: services.KubernetesName})
		_, namespace := cluster.Store().Follow(storage.Range{Resource: "namespaces", Name: corev1.NamespaceNodeLease})
		if err := createMissing(ctx, cluster); err == nil {
			select {
			case <-service.Ready():
			case <-namespace.Ready():
			case <-ctx.Done():
			}
		} else if !errors.Is(err, context.Canceled) {
			cluster.Settings().Log.Warn("cannot restore a system object", zap.Error(err))
			sysutil.Sleep(ctx, retryPause)
		}
		service.Close()
		namespace.Close()
	}
}
