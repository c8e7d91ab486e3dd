package rbac

import (
	"context"
	"reflect"

	"golang.org/x/sync/errgroup"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// seed stores the default objects that are missing, all at once so that they share a disk commit.
// Being constants, they skip the write path, whose schemas would cost each new server milliseconds.
func seed(ctx context.Context, cluster kind.Cluster) error {
	if !cluster.Settings().RBAC {
		return nil
	}
	var commits errgroup.Group
	for resource, objects := range defaultObjects() {
		for _, object := range objects {
			if key := kind.KeyOf(resource, object); cluster.Store().Get(key) == nil {
				commits.Go(func() error { return storeDefault(ctx, cluster, key, object) })
			}
		}
	}
	return commits.Wait()
}

func storeDefault(ctx context.Context, cluster kind.Cluster, key storage.Key, object kind.Object) error {
	object.GetObjectKind().SetGroupVersionKind(rbacv1.SchemeGroupVersion.WithKind(reflect.TypeOf(object).Elem().Name()))
	object.SetUID(cluster.Settings().Rand.UID(key))
	object.SetCreationTimestamp(metav1.Now())
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{"kubernetes.io/bootstrapping": "rbac-defaults"}))
	value, err := kind.Encode(object)
	if err != nil {
		return err
	}
	return kind.StoreOnce(ctx, cluster.Store(), key, value)
}
