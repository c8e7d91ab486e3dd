package workloads

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// base is what the controller of any kind has.
type base[O loop.Object] struct {
	objects *loop.Cache[O]
	queue   *loop.Queue[loop.Key]
	events  loop.Recorder
}

// newBase has step called for each object that changes. The object is shared.
func newBase[O loop.Object](mgr *loop.Manager, component string, step func(context.Context, O) error) base[O] {
	b := base[O]{objects: loop.Watch[O](mgr), events: mgr.Recorder(component)}
	b.queue = loop.NewQueue(mgr, component, func(ctx context.Context, key loop.Key) error {
		var none O
		if object := b.objects.Get(key); object != none {
			return step(ctx, object)
		}
		return nil
	})
	b.objects.Notify(b.queue)
	return b
}

// saveStatus writes next, a changed copy of an object, unless it says nothing new.
func (b base[O]) saveStatus(ctx context.Context, object, next O) error {
	if equality.Semantic.DeepEqual(object, next) {
		return nil
	}
	return b.objects.UpdateStatus(ctx, next)
}

// wakeController asks for a step of a child's controller, if that is of this kind.
func (b base[O]) wakeController(child metav1.Object) {
	if reference := metav1.GetControllerOfNoCopy(child); reference != nil && reference.Kind == b.objects.Kind() {
		b.queue.Add(loop.Key{Namespace: child.GetNamespace(), Name: reference.Name})
	}
}
