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

// Sink takes what a [Feed] learns. Its functions are called one at a time.
type Sink struct {
	// Replace gets all objects, at first and after any gap.
	Replace func([]registry.Object)
	// Change gets an object as it is, or as it last was if it is gone.
	Change func(object registry.Object, gone bool)
}

// Feed follows one resource into a sink.
type Feed struct {
	settings Settings
	resource registry.Resource
	sink     Sink

	delivered atomic.Int64 // one more than the revision that the sink has reached; zero before the first list
	mu        sync.Mutex
	failure   error
	moved     chan struct{} // closed when either of those changes; nil if nobody waits
}

// NewFeed returns a feed that has yet to be run. Most controllers want [Watch].
func NewFeed(settings Settings, resource registry.Resource, sink Sink) *Feed {
	return &Feed{settings: settings, resource: resource, sink: sink}
}

// Run feeds the sink until ctx ends.
func (f *Feed) Run(ctx context.Context) {
	for ctx.Err() == nil {
		err := f.follow(ctx)
		if errors.Is(err, io.EOF) || apierrors.IsResourceExpired(err) || ctx.Err() != nil {
			continue
		}
		f.settings.Log.Debug("a controller's watch failed", zap.String("resource", f.resource.Stored), zap.Error(err))
		f.report(err)
		sysutil.Sleep(ctx, relistDelay)
	}
	f.report(ctx.Err())
}

func (f *Feed) follow(ctx context.Context) error {
	request := RequestFor(f.resource, Key{})
	list, err := f.settings.Registry.List(ctx, request, metav1.ListOptions{})
	if err != nil {
		return err
	}
	version := list.Meta.ResourceVersion
	changes, err := f.settings.Registry.Watch(ctx, request, metav1.ListOptions{ResourceVersion: version})
	if err != nil {
		return err
	}
	defer changes.Stop()
	f.sink.Replace(list.Items)
	for {
		revision, err := strconv.ParseInt(version, 10, 64)
		if err != nil {
			return err
		}
		f.delivered.Store(revision + 1)
		f.report(nil)

		events, err := changes.Next(ctx)
		if err != nil {
			return err
		}
		for _, event := range events {
			f.sink.Change(event.Object, event.Type == watch.Deleted)
			version = event.Object.ResourceVersion()
		}
	}
}

func (f *Feed) report(failure error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.failure = failure
	if f.moved != nil {
		close(f.moved)
		f.moved = nil
	}
}

// CatchUp waits until the sink has had every change made so far. It fails if the feed is failing.
func (f *Feed) CatchUp(ctx context.Context) error {
	wanted := f.settings.Registry.Store().Changed(f.resource.Stored)
	for f.delivered.Load() <= wanted {
		f.mu.Lock()
		if f.moved == nil {
			f.moved = make(chan struct{})
		}
		moved, failure := f.moved, f.failure
		f.mu.Unlock()
		if f.delivered.Load() > wanted {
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

// Feeds are feeds that are waited for together.
type Feeds []*Feed

// CatchUp waits for each feed, and returns the first failure.
func (feeds Feeds) CatchUp(ctx context.Context) (err error) {
	for _, feed := range feeds {
		if failure := feed.CatchUp(ctx); err == nil {
			err = failure
		}
	}
	return err
}
