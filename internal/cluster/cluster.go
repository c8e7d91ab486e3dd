// Package cluster assembles a registry, the built-in controllers and the API's routes into an http.Handler.
// It opens no port and shares no state with other clusters, so a process can hold many.
// Package server adds a listener and TLS; [StartLocal] adds connections within the process.
//
// Start reading at [New], then routes.go for all that a request passes.
package cluster

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/go-chi/chi/v5"
	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/metrics"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Config is all that a cluster is made from. The zero value is an empty one in memory, without controllers.
type Config struct {
	// Options have the Profile, the Backend and the Seed.
	registry.Options
	// Load names files and folders of manifests to apply first.
	Load []string
	// Controllers get their Log, RootCA and Authority from this config.
	Controllers controllers.Options
	// ServiceAccountAdmission runs that plugin even without the serviceaccount controller.
	ServiceAccountAdmission bool
	// IgnoreUnknownTokens is that of [auth.Gate], for plain HTTP.
	IgnoreUnknownTokens bool
	// Interceptor may be nil.
	Interceptor registry.Interceptor
	// NewPage, if set, makes the cluster's web page. Only serve sets it, so tests neither record for one nor link it.
	NewPage NewPageFunc
	// TLS is nil for plain HTTP. It is a function so that a server can make its certificates while the registry opens.
	TLS func() (TLS, error)
	// Routes, if set, adds routes behind authentication and authorization.
	Routes func(chi.Router)

	target manifests.Target
}

func (c Config) loadTLS() (TLS, error) {
	if c.TLS == nil {
		return TLS{}, nil
	}
	return c.TLS()
}

// TLS is what a cluster needs to know of the server in front of it.
type TLS struct {
	// RootCA is the PEM that vouches for the server.
	RootCA []byte
	// ClientCAs vouch for client certificates, and ClientCAPEM holds the same.
	ClientCAs   *x509.CertPool
	ClientCAPEM []byte
	// Authority is the server's own, and among the ClientCAs.
	Authority *certs.Authority
	// RefuseAnonymous answers 401 to a caller without credentials, except for health and the version.
	RefuseAnonymous bool
}

// Cluster is a running API with its controllers.
type Cluster struct {
	http.Handler
	// Registry reaches the API without HTTP, past authorization and the interceptor.
	Registry *registry.Registry

	controllers *controllers.Manager
	page        Page // nil if there is none
	interceptor registry.Interceptor
	endWatches  context.CancelFunc
}

// New returns a cluster that is ready. ctx bounds only the start. It takes over the backend, even if it fails.
func New(ctx context.Context, config Config) (*Cluster, error) {
	config.Log = cmp.Or(config.Log, zap.NewNop())
	config.target.DataLasts = config.Backend != nil
	if config.Backend == nil {
		config.Backend = storage.NewMemory(storage.Snapshot{})
	}
	names, err := config.Controllers.Validate()
	if err != nil {
		return nil, errors.Join(err, config.Backend.Close())
	}
	config.target.Controllers = names
	if !config.ServiceAccountAdmission && !slices.Contains(names, "serviceaccount") {
		// Nothing would make the account that this plugin asks for.
		config.Profile.DisabledAdmission = append(slices.Clip(config.Profile.DisabledAdmission), "ServiceAccount")
	}

	if config.TLS != nil || config.RBAC {
		config.ClientCA = func() ([]byte, error) {
			tls, err := config.loadTLS()
			return tls.ClientCAPEM, err
		}
	}

	config.Replicas, _ = config.Backend.(storage.Replicas)
	counters := metrics.New()
	backend := &interceptedBackend{Backend: counters.Backend(config.Backend)}
	config.Backend = backend
	c := &Cluster{}
	if c.Registry, err = registry.Prepare(ctx, config.Options); err != nil {
		return nil, err
	}
	if err := c.start(ctx, config, backend, counters); err != nil {
		return nil, errors.Join(err, c.Registry.Close())
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context, config Config, backend *interceptedBackend, counters *metrics.Metrics) (err error) {
	// A start that fails must not change the data's release. So then the registry starts last, after the load's trial.
	if !config.target.DataLasts || !c.Registry.ChangesRelease() {
		if err := c.Registry.Start(); err != nil { // while the server makes its certificates
			return err
		}
	}
	tls, err := config.loadTLS()
	if err != nil {
		return err
	}
	if err := manifests.Load(ctx, c.Registry, config.Options, config.Load, config.target); err != nil {
		return err
	}
	if err := c.Registry.Start(); err != nil {
		return err
	}
	c.interceptor = config.Interceptor
	if config.NewPage != nil {
		c.page = config.NewPage(c.Registry)
		c.interceptor = nest(config.Interceptor, c.page)
	}
	if c.interceptor != nil {
		c.interceptor.Begin(c.Registry.Store())
		backend.interceptor.Store(&c.interceptor)
	}
	config.Controllers.Log, config.Controllers.RootCA = config.Log, tls.RootCA
	config.Controllers.Authority = tls.Authority
	c.controllers, err = controllers.Start(ctx, c.Registry.ForControllers(c.interceptor), config.Controllers)
	if err != nil {
		return err
	}
	closing, endWatches := context.WithCancel(context.Background())
	c.Handler, c.endWatches = c.routes(closing, config, tls, counters), endWatches
	return nil
}

// Snapshot returns all that the cluster holds. A memory backend made from it starts an independent copy.
func (c *Cluster) Snapshot() storage.Snapshot { return c.Registry.Store().Snapshot() }

// Settle waits until the built-in controllers have no work due now. See [controllers.Manager.Settle].
func (c *Cluster) Settle(ctx context.Context) error { return c.controllers.Settle(ctx) }

// Drain ends the watches and stops the controllers. Other requests are still served, until [Cluster.Close].
func (c *Cluster) Drain() {
	c.endWatches()
	c.controllers.Stop()
}

// Close drains the cluster and closes its backend.
func (c *Cluster) Close() error {
	c.Drain()
	return c.Registry.Close()
}

// interceptedBackend passes commits through an interceptor, once there is one.
type interceptedBackend struct {
	storage.Backend
	interceptor atomic.Pointer[registry.Interceptor]
}

func (b *interceptedBackend) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	if interceptor := b.interceptor.Load(); interceptor != nil {
		return (*interceptor).Commit(ctx, txn, func() (int64, error) { return b.Backend.Commit(ctx, txn) })
	}
	return b.Backend.Commit(ctx, txn)
}
