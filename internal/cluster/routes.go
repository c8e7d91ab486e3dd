package cluster

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/api"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/metrics"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
)

// routes returns all that a request passes, in its order.
func (c *Cluster) routes(closing context.Context, config Config, tls TLS, counters *metrics.Metrics) http.Handler {
	handlers := &api.API{Registry: c.Registry, Closing: closing, Bodies: guard.NewBodyBudget()}
	handlers.Interceptor, handlers.NameCreates = c.interceptor, config.Interceptor != nil
	gate := &auth.Gate{Registry: c.Registry}
	router := chi.NewRouter()
	router.Use(
		guard.GrowStack,
		guard.LogRequests(config.Log),
		guard.Recover(config.Log),
		commonHeaders,
	)
	if config.TLS == nil {
		router.Use(guard.LoopbackOnly)
		gate.IgnoreTokens, gate.IgnoreUnknownTokens = !config.RBAC, config.IgnoreUnknownTokens
	} else {
		gate.ClientCAs, gate.RefuseAnonymous = tls.ClientCAs, tls.RefuseAnonymous || !config.RBAC
	}
	router.Use(
		route.Attach,
		counters.Observe(c.Registry),
		guard.DefaultCapacity().Limit,
		guard.Deadline,
		gate.Identify,
	)
	if c.page != nil {
		router.Use(c.page.Serve)
	}
	router.Use(
		gate.Authorize(handlers.Refuse),
		middleware.GetHead,
	)
	handlers.Mount(router)
	router.Get("/metrics", counters.Handler(c.Registry))
	if config.Routes != nil {
		config.Routes(router)
	}
	return router
}

func commonHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
