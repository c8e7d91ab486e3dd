package loop

import (
	"context"
	"errors"
	"io"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// relistDelay is the pause after a list or a watch has failed.
const relistDelay = time.Second

// Handler takes what a [Reflector] learns. Its functions are called one at a time.
type Handler struct {
	// Replace gets all objects, at first and after any gap.
	Replace func([]registry.Object)
	// Change gets an object as it is, or as it last was if it is gone.
	Change func(object registry.Object, gone bool)
}

// Reflector follows one resource into a handler.
type Reflector struct {
	settings Settings
	resource registry.Resource
	handler  Handler

	delivered atomic.Int64 // one more than the revision that the handler has reached; zero before the first list
	mu        sync.Mutex
	failure   error
	moved     chan struct{} // closed when either of those changes; nil if nobody waits
}

// NewReflector returns a reflector that has yet to be run. Most controllers want [Watch].
func NewReflector(settings Settings, resource registry.Resource, handler Handler) *Reflector {
	return &Reflector{settings: settings, resource: resource, handler: handler}
}

// Run feeds the handler until ctx ends.
func (r *Reflector) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := r.follow(ctx)
		if errors.Is(err, io.EOF) || apierrors.IsResourceExpired(err) || ctx.Err() != nil {
			continue
		}
		r.settings.Log.Debug("a controller's watch failed", zap.String("resource", r.resource.Stored), zap.Error(err))
		r.report(err)
		sysutil.Sleep(ctx, relistDelay)
	}
	r.report(ctx.Err())
}

func (r *Reflector) follow(ctx context.Context) error {
	request := RequestFor(ctx, r.resource, Key{})
	list, err := r.settings.Registry.List(ctx, request, metav1.ListOptions{})
	if err != nil {
		return err
	}
	version := list.Meta.ResourceVersion
	changes, err := r.settings.Registry.Watch(ctx, request, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return err
	}
	defer changes.Stop()
	r.handler.Replace(list.Items)
	for {
		revision, err := strconv.ParseInt(version, 10, 64)
		if err != nil {
			return err
		}
		r.delivered.Store(revision + 1)
		r.report(nil)

		events, err := changes.Next(ctx)
		if err != nil {
			return err
		}
		for _, event := range events {
			r.handler.Change(event.Object, event.Type == watch.Deleted)
			version = event.Object.ResourceVersion()
		}
	}
}

func (r *Reflector) report(failure error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.failure = failure
	if r.moved != nil {
		close(r.moved)
		r.moved = nil
	}
}

// WaitForSync waits until the handler has had every change made so far. It fails if the reflector is failing.
func (r *Reflector) WaitForSync(ctx context.Context) error {
	wanted := r.settings.Registry.Store().Changed(r.resource.Stored)
	for r.delivered.Load() <= wanted {
		r.mu.Lock()
		if r.moved == nil {
			r.moved = make(chan struct{})
		}
		moved, failure := r.moved, r.failure
		r.mu.Unlock()
		if r.delivered.Load() > wanted {
			break
		}
		if failure != nil {
			return failure
		}
		select {
		case <-moved:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Reflectors are reflectors that are waited for together.
type Reflectors []*Reflector

// WaitForSync waits for each reflector, and returns the first failure.
func (reflectors Reflectors) WaitForSync(ctx context.Context) (err error) {
	for _, reflector := range reflectors {
		if failure := reflector.WaitForSync(ctx); err == nil {
			err = failure
		}
	}
	return err
}
