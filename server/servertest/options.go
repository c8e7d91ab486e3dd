package servertest

import (
	"cmp"
	"net/http"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Option configures a server.
type Option struct{ apply func(*settings) }

type settings struct {
	config cluster.Config
	crash  *crashRun
}

func applyOptions(options []Option) settings {
	chosen := settings{config: cluster.Config{Controllers: controllers.Options{DefaultNodes: 1}}}
	for _, option := range options {
		if option.apply != nil {
			option.apply(&chosen)
		}
	}
	return chosen
}

// WithManifests loads YAML or JSON files, or folders of them, before the server is ready: CRDs and other objects alike.
func WithManifests(paths ...string) Option {
	return Option{func(s *settings) { s.config.Load = append(s.config.Load, paths...) }}
}

// WithSnapshot starts the server with a snapshot's objects. Manifests are loaded on top of them.
func WithSnapshot(snapshot Snapshot) Option {
	return Option{func(s *settings) { s.config.Backend = storage.NewMemory(snapshot.contents) }}
}

// WithControllers runs built-in controllers, chosen as by `serve --controllers`: "all", names, and "-NAME".
// None runs without it.
func WithControllers(names ...string) Option {
	return Option{func(s *settings) { s.config.Controllers.Names = append(s.config.Controllers.Names, names...) }}
}

// WithNodes sets how many nodes the controllers of [WithControllers] simulate. The default is one, or as many as
// the snapshot has.
func WithNodes(count int) Option {
	return Option{func(s *settings) { s.config.Controllers.Nodes = cmp.Or(count, controllers.NoNodes) }}
}

// WithKubernetesVersion makes the server stand for a release from 1.30 to 1.37, such as "1.31". The default is
// the snapshot's release, or the newest.
func WithKubernetesVersion(version string) Option {
	return Option{func(s *settings) { s.config.Profile.KubernetesVersion = version }}
}

// WithFeatureGates sets feature gates in the syntax of kube-apiserver's flag, such as "ImageVolume=true".
func WithFeatureGates(gates string) Option {
	return Option{func(s *settings) { s.config.Profile.FeatureGates += gates + "," }}
}

// WithSeed makes generated names, uids, Service addresses and node ports repeatable. Zero leaves them random.
func WithSeed(seed uint64) Option {
	return Option{func(s *settings) { s.config.Seed = seed }}
}

// WithRBAC holds the users of [Server.ConfigFor] to their roles, and creates the default roles.
func WithRBAC() Option {
	return Option{func(s *settings) { s.config.RBAC = true }}
}

// WithWebhook has a handler serve the admission and conversion webhooks that name a Service, given as "NAMESPACE/NAME".
// It is called in this process, so the configurations need no caBundle and the Service need not exist.
func WithWebhook(service string, handler http.Handler) Option {
	return Option{func(s *settings) {
		if s.config.WebhookHandlers == nil {
			s.config.WebhookHandlers = map[string]http.Handler{}
		}
		s.config.WebhookHandlers[service] = handler
	}}
}
