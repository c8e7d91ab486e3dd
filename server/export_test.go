package server

import (
	"github.com/go-chi/chi/v5"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Served returns all that a request can reach, so that a test of every route cannot miss a new one.
func (s *Server) Served() (chi.Routes, []registry.Resource) {
	return s.http.Handler.(chi.Routes), s.registry.Resources()
}
