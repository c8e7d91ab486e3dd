package core

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// apiService is the Service, in the default namespace, by which pods find the API.
const apiService = "kubernetes"

func seed(ctx context.Context, cluster kind.Cluster) error {
	if err := createMissing(ctx, cluster); err != nil {
		return err
	}
	return followServiceRange(ctx, cluster)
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
			where := target(resource, object.GetNamespace(), "")
			where.Unadmitted = true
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
	ensure("services", schemas.ServiceFrom(&corev1.Service{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceDefault, Name: apiService,
			Labels: map[string]string{"component": "apiserver", "provider": "kubernetes"},
		},
		Spec: corev1.ServiceSpec{
			ClusterIP:      firstAddressIfFree(cluster),
			IPFamilyPolicy: new(corev1.IPFamilyPolicySingleStack),
			Ports:          []corev1.ServicePort{{Name: "https", Port: 443}},
		},
	}))
	return creates.Wait()
}

// firstAddressIfFree returns "", which asks for any address, if a Service has the first one. That can be
// after the range has changed.
func firstAddressIfFree(cluster kind.Cluster) string {
	first := cluster.Settings().ServiceRange.Masked().Addr().Next()
	if cluster.Store().Get(addressKey(first)) != nil {
		return ""
	}
	return first.String()
}

// followServiceRange moves the API's Service into the range, if the store was last used with another.
// Other Services keep the addresses that they have.
func followServiceRange(ctx context.Context, cluster kind.Cluster) error {
	serviceRange := cluster.Settings().ServiceRange
	isPlaced := func(service *schemas.Service) bool {
		address, err := netip.ParseAddr(service.Spec.ClusterIP)
		return err != nil || serviceRange.Contains(address) && firstAddressIfFree(cluster) == ""
	}
	if service := kind.Get[schemas.Service](cluster, "services", metav1.NamespaceDefault, apiService); service == nil || isPlaced(service) {
		return nil
	}
	_, err := cluster.Amend(ctx, target("services", metav1.NamespaceDefault, apiService),
		kind.Typed(func(w *kind.Write, service, old *schemas.Service) error {
			if isPlaced(service) {
				return kind.ErrUnchanged
			}
			service.Spec.ClusterIP = firstAddressIfFree(cluster)
			service.Spec.IPFamilies = []corev1.IPFamily{familyOf(serviceRange.Addr())}
			claims := newClaims(w, old)
			if err := claims.assignAddress(&service.Spec.ServiceSpec); err != nil {
				return err
			}
			claims.freeUnused(service)
			return nil
		}))
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("moving the %s service to %s: %w", apiService, serviceRange, err)
	}
	return nil
}

// keepSeeded brings back, until ctx ends, the two seeded objects that admission lets a client delete.
func keepSeeded(ctx context.Context, cluster kind.Cluster) {
	for ctx.Err() == nil {
		_, service := cluster.Store().Follow(storage.Range{Resource: "services", Namespace: metav1.NamespaceDefault, Name: apiService})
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
