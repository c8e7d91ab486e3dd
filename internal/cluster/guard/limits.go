package guard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
)

const (
	requestTimeout = time.Minute
	// flushTimeout is how long a client gets to take the last bytes of a response whose time is up.
	flushTimeout = 5 * time.Second
)

// NewServer returns an HTTP server that bounds what a slow, silent or verbose client can hold. log may be nil.
func NewServer(handler http.Handler, log *zap.Logger) *http.Server {
	errorLog, _ := zap.NewStdLogAt(cmp.Or(log, zap.NewNop()), zap.DebugLevel) // fails only for an unknown level
	return &http.Server{
		Handler:           handler,
		ErrorLog:          errorLog,
		MaxHeaderBytes:    1 << 20,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout + flushTimeout,
		IdleTimeout:       90 * time.Second,
	}
}

// Capacity is how many requests of each sort may be under way. They are counted apart so that none starves another.
type Capacity struct{ Reads, Writes, Streams int64 }

// DefaultCapacity gives reads and writes each what kube-apiserver has for both.
func DefaultCapacity() Capacity { return Capacity{Reads: 600, Writes: 600, Streams: 20_000} }

// Limit is the middleware that answers 429 beyond the capacity. Health checks always pass:
// a busy server that failed them would be restarted.
func (c Capacity) Limit(next http.Handler) http.Handler {
	var reads, writes, streams atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inFlight, limit, sort := &writes, c.Writes, "writes"
		switch {
		case isHealthCheck(r):
			next.ServeHTTP(w, r)
			return
		case route.Of(r).IsLongRunning():
			inFlight, limit, sort = &streams, c.Streams, "watches and logs"
		case r.Method == http.MethodGet || r.Method == http.MethodHead:
			inFlight, limit, sort = &reads, c.Reads, "reads"
		}
		defer inFlight.Add(-1)
		if inFlight.Add(1) > limit {
			wire.WriteError(w, r, apierrors.NewTooManyRequests(
				fmt.Sprintf("Too many requests, please try again later: the limit is %d %s at a time", limit, sort), 1))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func isHealthCheck(r *http.Request) bool {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return first == "healthz" || first == "livez" || first == "readyz"
}

const (
	smallBody = 16 << 10
	// A body takes many times its size once it is decoded, and only its size while it waits.
	maxActiveBytes, maxAdmittedBytes = 8 << 20, 128 << 20
)

// BodyBudget bounds the bytes of the bodies that are being worked on, and of those that wait for their turn.
// Small bodies are not counted, since [Capacity] bounds their sum well enough.
type BodyBudget struct{ active, admitted *semaphore.Weighted }

// NewBodyBudget returns the budget of one server.
func NewBodyBudget() BodyBudget {
	return BodyBudget{semaphore.NewWeighted(maxActiveBytes), semaphore.NewWeighted(maxAdmittedBytes)}
}

// Reserve waits for room, or returns a 429. So that no client can hold the room, the caller must have read
// all of the body, and must release it before answering.
func (b BodyBudget) Reserve(ctx context.Context, size int64) (release func(), err error) {
	if size <= smallBody {
		return func() {}, nil
	}
	if b.admitted.TryAcquire(size) {
		if b.active.Acquire(ctx, size) == nil {
			return func() { b.active.Release(size); b.admitted.Release(size) }, nil
		}
		b.admitted.Release(size)
	}
	return nil, apierrors.NewTooManyRequests("Too many requests, please try again later: too many large bodies are under way", 1)
}

// Deadline bounds the time of a request that is not a stream, by its timeout parameter or by a minute.
// It frees a stream from the limit of [NewServer]; the handler then drops a client that stops reading.
func Deadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rt := route.Of(r)
		if rt.IsLongRunning() || r.URL.Path == "/snapshot" {
			// Setting a deadline fails only on a connection that is closed.
			control := http.NewResponseController(w)
			_ = control.SetWriteDeadline(time.Time{})
			next.ServeHTTP(w, r)
			_ = control.SetWriteDeadline(time.Now().Add(flushTimeout))
			return
		}
		limit := requestTimeout
		if text := rt.Query.Get("timeout"); text != "" {
			asked, err := time.ParseDuration(text)
			if err != nil {
				wire.WriteError(w, r, apierrors.NewBadRequest(fmt.Sprintf("invalid timeout specified in the request URL: %v", err)))
				return
			}
			if asked > 0 {
				limit = min(limit, asked)
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
