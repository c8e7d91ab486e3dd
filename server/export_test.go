package server

import (
	"net"

	"github.com/go-chi/chi/v5"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Served returns all that a request can reach, so that a test of every route cannot miss a new one.
func (s *Server) Served() (chi.Routes, []registry.Resource) {
	return s.cluster.Handler.(chi.Routes), s.cluster.Registry.Resources()
}

// On returns the options with a listener in place of a port.
func (o Options) On(listener net.Listener) Options {
	o.listener = listener
	return o
}
