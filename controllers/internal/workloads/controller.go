package workloads

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// Controller is the cache, queue and Event recorder of one kind's controller, and the release that it follows.
type Controller[O loop.Object] struct {
	Objects *loop.Cache[O]
	Queue   *loop.Queue[loop.Key]
	Events  loop.Recorder
	Profile profile.Profile
}

// NewController calls sync for each object that changes. The object is the cache's: copy it before changing it.
func NewController[O loop.Object](mgr *loop.Manager, name string, sync func(context.Context, O) error) Controller[O] {
	c := NewUnwatchedController(mgr, name, sync)
	c.Objects.Notify(c.Queue)
	return c
}

// NewUnwatchedController leaves it to the caller to queue the objects that change.
func NewUnwatchedController[O loop.Object](
	mgr *loop.Manager, name string, sync func(context.Context, O) error,
) Controller[O] {
	objects := loop.Watch[O](mgr)
	queue := loop.NewQueue(mgr, name, func(ctx context.Context, key loop.Key) error {
		var none O
		if object := objects.Get(key); object != none {
			return sync(ctx, object)
		}
		return nil
	})
	return Controller[O]{Objects: objects, Queue: queue, Events: mgr.Recorder(name), Profile: mgr.Registry.Profile()}
}

// UpdateStatus writes next, a changed copy of an object, if it differs.
func (c Controller[O]) UpdateStatus(ctx context.Context, object, next O) error {
	if codec.Equal(object, next) {
		return nil
	}
	return c.Objects.UpdateStatus(ctx, next)
}

// EnqueueControllerOf queues a child's controller, if that is of this kind.
func (c Controller[O]) EnqueueControllerOf(child metav1.Object) {
	if reference := metav1.GetControllerOfNoCopy(child); reference != nil && reference.Kind == c.Objects.Kind() {
		c.Queue.Add(loop.Key{Namespace: child.GetNamespace(), Name: reference.Name})
	}
}

// OverLimit returns all but the last limit items. A negative limit, which only a StatefulSet can have, keeps all.
func OverLimit[T any](items []T, limit int32) []T {
	if limit < 0 {
		return nil
	}
	return items[:max(0, len(items)-int(limit))]
}
