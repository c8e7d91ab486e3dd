package housekeeping

import (
	"context"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// ServiceAccounts keeps a default ServiceAccount in each namespace.
func ServiceAccounts(mgr *loop.Manager) {
	accounts := loop.Watch[*corev1.ServiceAccount](mgr)
	keepInEachNamespace(mgr, accounts, "default", func(ctx context.Context, meta metav1.ObjectMeta, found *corev1.ServiceAccount) (err error) {
		if found == nil {
			_, err = accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta})
		}
		return err
	})
}

// RootCA keeps the server's certificate authority in a ConfigMap in each namespace.
func RootCA(mgr *loop.Manager) {
	const key, description = "kubernetes.io/description", "The authority by which to verify this API server's certificate."
	configMaps, data := loop.Watch[*corev1.ConfigMap](mgr), map[string]string{"ca.crt": string(mgr.RootCA)}
	keepInEachNamespace(mgr, configMaps, apiutil.RootCAName, func(ctx context.Context, meta metav1.ObjectMeta, found *corev1.ConfigMap) error {
		wanted := &corev1.ConfigMap{ObjectMeta: meta}
		if found != nil {
			if maps.Equal(found.Data, data) && found.Annotations[key] == description {
				return nil
			}
			wanted = found.DeepCopy()
		}
		wanted.Data = data
		metav1.SetMetaDataAnnotation(&wanted.ObjectMeta, key, description)
		if found != nil {
			return configMaps.Update(ctx, wanted)
		}
		_, err := configMaps.Create(ctx, wanted)
		return err
	})
}

// keepInEachNamespace calls ensure whenever a namespace, or its object of that name, changes.
// A terminating namespace gets no new one.
func keepInEachNamespace[T loop.Object](mgr *loop.Manager, objects *loop.Cache[T], name string, ensure func(context.Context, metav1.ObjectMeta, T) error) {
	namespaces := loop.Watch[*corev1.Namespace](mgr)
	queue := loop.NewQueue(mgr, name, func(ctx context.Context, key loop.Key) error {
		meta := metav1.ObjectMeta{Namespace: key.Name, Name: name}
		namespace, found := namespaces.Get(key), objects.Get(loop.KeyOf(&meta))
		var none T
		if namespace == nil || namespace.DeletionTimestamp != nil && found == none {
			return nil
		}
		return ensure(ctx, meta, found)
	})
	namespaces.Notify(queue)
	objects.OnEither(func(object T) {
		if object.GetName() == name {
			queue.Add(loop.Key{Name: object.GetNamespace()})
		}
	})
}
