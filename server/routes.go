package server

import (
	"context"
	"net/http"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"

	"github.com/mini-apiserver/mini-apiserver/server/internal/api"
	"github.com/mini-apiserver/mini-apiserver/server/internal/auth"
	"github.com/mini-apiserver/mini-apiserver/server/internal/guard"
	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
)

// routes returns all that a request passes, in its order.
func (s *Server) routes(closing context.Context, options Options) http.Handler {
	gate := &auth.Gate{Registry: s.registry, IgnoreTokens: options.TLS == nil && !options.RBAC}
	router := chi.NewRouter()
	router.Use(
		guard.GrowStack,
		guard.LogRequests(options.Log),
		guard.Recover(options.Log),
		commonHeaders,
	)
	if options.TLS == nil {
		router.Use(guard.LoopbackOnly)
	} else {
		gate.ClientCAs, gate.RefuseAnonymous = s.identity.serving.ClientCAs, options.TLS.RefuseAnonymous || !options.RBAC
	}
	router.Use(
		route.Attach,
		s.metrics.Observe(s.registry),
		guard.DefaultCapacity().Limit,
		guard.Deadline,
		gate.Identify,
	)
	handlers := &api.API{Registry: s.registry, Closing: closing, Bodies: guard.NewBodyBudget()}
	if s.tests.Controls != nil {
		router.Use(s.tests.Controls.Intercept)
		handlers.Tamper = s.tests.Controls.Events
	}
	router.Use(gate.Authorize, middleware.GetHead)
	handlers.Mount(router)
	if options.TestControls {
		s.tests.Mount(router)
	}
	router.Get("/metrics", s.metrics.Handler(s.registry))
	return router
}

func commonHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-cache, private")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		next.ServeHTTP(w, r)
	})
}
