package server

import (
	"cmp"
	"errors"
	"net"
	"slices"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server/internal/testcontrols"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Options configure a [Server]. The zero value serves from memory on a free loopback port.
type Options struct {
	// Options say what is served, and from where.
	registry.Options
	// Listen is the host and port to bind. The default is "127.0.0.1:0".
	Listen string
	// Listener, if set, takes the place of Listen.
	Listener net.Listener
	// TLS, if set, switches on HTTPS, users and RBAC. Without it the server speaks plain HTTP on loopback, and a caller
	// is an admin unless it impersonates somebody or, with RBAC on, shows a token.
	TLS *TLS
	// Load names files and folders of manifests to apply before the server is ready. If one is bad, none is kept.
	Load []string
	// Controllers chooses the built-in controllers: names from [controllers.Names], "all", or "-NAME" to leave one out.
	Controllers []string
	// ServiceAccountAdmission runs that plugin even if the serviceaccount controller, on which it relies, is not chosen.
	ServiceAccountAdmission bool
	// Nodes is the number of nodes that the controllers simulate.
	Nodes int
	// Elect runs the controllers on only one at a time of the servers that share a backend.
	Elect bool
	// TestControls offers admins resets, snapshots, faults and a record of requests, below /test. It takes no Backend.
	TestControls bool
}

// complete returns the options with what each implies for the others.
func (o Options) complete() (_ Options, err error) {
	o.Log = cmp.Or(o.Log, zap.NewNop())
	o.RBAC = o.RBAC || o.TLS != nil && !o.TLS.AlwaysAllow
	if o.Controllers, err = controllers.Select(o.Controllers); err != nil {
		return o, err
	}
	if !o.ServiceAccountAdmission && !slices.Contains(o.Controllers, "serviceaccount") {
		// Nothing would make the account that this plugin asks for.
		o.DisabledAdmission = append(slices.Clip(o.DisabledAdmission), "ServiceAccount")
	}
	if o.TestControls {
		if o.Backend != nil {
			return o, errors.New("test controls can wipe all data, so they keep it in memory and take no backend")
		}
		o.Backend = testcontrols.New(storage.Snapshot{})
	} else if o.Backend == nil {
		o.Backend = storage.NewMemory(storage.Snapshot{})
	}
	return o, nil
}
