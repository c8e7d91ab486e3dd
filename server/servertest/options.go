package servertest

import (
	"net/http"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// Option configures a server.
type Option struct{ apply func(*settings) }

type settings struct {
	server   server.Options
	snapshot Snapshot
	crash    *crashRun
}

func choose(options []Option) settings {
	chosen := settings{server: server.Options{Nodes: 1}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&chosen)
		}
	}
	return chosen
}

// WithManifests loads YAML or JSON files, or folders of them, before the server is ready: CRDs and other objects alike.
func WithManifests(paths ...string) Option {
	return Option{func(s *settings) { s.server.Load = append(s.server.Load, paths...) }}
}

// WithSnapshot starts the server with a snapshot's objects. Manifests are loaded on top of them.
func WithSnapshot(snapshot Snapshot) Option {
	return Option{func(s *settings) { s.snapshot = snapshot }}
}

// WithControllers runs built-in controllers, chosen as by `serve --controllers`: "all", names, and "-NAME".
// None runs without it.
func WithControllers(names ...string) Option {
	return Option{func(s *settings) { s.server.Controllers = append(s.server.Controllers, names...) }}
}

// WithNodes sets how many nodes the controllers of [WithControllers] simulate. The default is one.
func WithNodes(count int) Option {
	return Option{func(s *settings) { s.server.Nodes = count }}
}

// WithRBAC holds the users of [Server.ConfigFor] to their roles, and creates the default roles.
func WithRBAC() Option {
	return Option{func(s *settings) { s.server.RBAC = true }}
}

// WithWebhook has a handler answer the admission and conversion webhooks that name a Service, given as "NAMESPACE/NAME".
// It is called in this process, so the configurations need no caBundle and the Service need not exist.
func WithWebhook(service string, handler http.Handler) Option {
	return Option{func(s *settings) {
		if s.server.WebhookHandlers == nil {
			s.server.WebhookHandlers = map[string]http.Handler{}
		}
		s.server.WebhookHandlers[service] = handler
	}}
}
