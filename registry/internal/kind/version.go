package kind

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// InVersion returns the kind as another version of its group serves it, with the same fields and objects.
func (k *Kind) InVersion(version, deprecation string) *Kind {
	other := *k
	other.GVK.Version, other.Deprecation = version, deprecation
	as := func(gvk schema.GroupVersionKind, object Object) Object {
		object.GetObjectKind().SetGroupVersionKind(gvk)
		return object
	}
	other.View = &View{
		Serve: func(_ context.Context, _ Cluster, stored []byte) (Object, error) {
			object := k.New()
			err := Decode(stored, object)
			return as(other.GVK, object), err
		},
		Store:           func(_ context.Context, _ Cluster, object Object) (Object, error) { return as(k.GVK, object), nil },
		ValidatesStored: true,
	}
	return &other
}
