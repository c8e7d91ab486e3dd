package guard

import (
	"errors"
	"net/http"
	"time"

	"github.com/go-chi/chi/v5/middleware"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
)

// Recover makes a panic in a handler cost one request.
func Recover(log *zap.Logger) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			defer func() {
				cause := recover()
				if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
					panic(cause)
				} else if cause == nil {
					return
				}
				log.Error("a request panicked", zap.String("method", r.Method), zap.String("path", r.URL.Path),
					zap.Any("cause", cause), zap.StackSkip("stack", 1))
				if w.Header().Get("Content-Type") != "" {
					panic(http.ErrAbortHandler) // the response has begun
				}
				wire.WriteError(w, r, apierrors.NewInternalError(errors.New("the request panicked; the server's log has the cause")))
			}()
			next.ServeHTTP(w, r)
		})
	}
}

// LogRequests logs each request at debug level. Bodies and headers, which may hold secrets, are left out.
func LogRequests(log *zap.Logger) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler {
		if !log.Core().Enabled(zap.DebugLevel) {
			return next
		}
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			recorded, start := middleware.NewWrapResponseWriter(w, r.ProtoMajor), time.Now()
			next.ServeHTTP(recorded, r)
			log.Debug("request", zap.String("method", r.Method), zap.String("url", r.URL.RequestURI()),
				zap.Int("status", recorded.Status()), zap.Duration("took", time.Since(start)))
		})
	}
}
