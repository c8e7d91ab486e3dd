package api

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// stalledClientTimeout is how long a client may leave its watch unread before it is dropped.
const stalledClientTimeout = 30 * time.Second

func (x *exchange) watch(ctx context.Context) registry.Result {
	options, err := x.listOptions()
	if err != nil {
		return registry.Result{Err: err}
	}
	lifetime := time.Hour // the longest that a real server keeps a watch which names no timeout
	if seconds := options.TimeoutSeconds; seconds != nil && *seconds > 0 {
		const aYear = 365 * 24 * 60 * 60 // keeps the duration from overflowing
		lifetime = time.Duration(min(*seconds, aYear)) * time.Second
	}
	ctx, cancel := context.WithTimeout(ctx, lifetime)
	watch, err := x.Registry.Watch(ctx, x.request, options)
	if err != nil {
		cancel()
		return registry.Result{Err: err}
	}
	x.send = func(result registry.Result) error {
		defer cancel()
		if route.IsWebSocket(x.r) {
			return x.watchOverWebSocket(ctx, result.Watch)
		}
		x.stream(ctx, result.Watch)
		return nil
	}
	return registry.Result{Code: http.StatusOK, Watch: watch}
}

func (x *exchange) stream(ctx context.Context, watch registry.Watcher) {
	x.w.Header().Set("Content-Type", x.format.StreamType())
	x.w.WriteHeader(http.StatusOK)
	out := streamWriter{x.w, http.NewResponseController(x.w)}
	if out.control.Flush() == nil {
		relay(ctx, watch, x.format.EventStream(out))
	}
}

func relay(ctx context.Context, watch registry.Watcher, out *wire.EventWriter) {
	for {
		events, err := watch.Next(ctx)
		if err == nil {
			err = out.Write(events)
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				_ = out.WriteError(err) // fails in turn if it was the client that went
			}
			return
		}
	}
}

// streamWriter sends each write at once, and gives up on a client that has stopped reading.
type streamWriter struct {
	w       http.ResponseWriter
	control *http.ResponseController
}

func (s streamWriter) Write(data []byte) (int, error) {
	var cutting sync.WaitGroup
	cutting.Add(1)
	stalled := time.AfterFunc(stalledClientTimeout, func() {
		defer cutting.Done()
		_ = s.control.SetWriteDeadline(time.Now())
	})
	defer func() {
		if !stalled.Stop() {
			cutting.Wait() // under HTTP/2, using the writer after its handler has returned is a panic
		}
	}()
	return flushing{s.w}.Write(data)
}
