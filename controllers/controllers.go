// Package controllers runs the built-in control loops and the simulated nodes. They are callers of the
// registry like any client, and know nothing of HTTP.
//
// Users normally want package server or server/servertest, which run these as their options say.
//
// Start reading at [Start]. The list of controllers is in catalog.go, and what they share in internal/loop.
package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/simulator"
	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// NoNodes as [Options.Nodes] removes all simulated nodes. It is not -1, so that a mistaken count is still an error.
const NoNodes = math.MinInt

// Options say which controllers run, and how. The zero value runs none.
type Options struct {
	// Names chooses the controllers, as [Select] reads them.
	Names []string
	// Nodes is the number of nodes that the controller simulated-nodes runs. Without it, more than one is an error.
	// Stored nodes beyond that number are removed, with their pods. Zero keeps the stored number; see [NoNodes].
	Nodes int
	// DefaultNodes is the number for data that has none stored, if Nodes is zero.
	DefaultNodes int
	// Zones are given to those nodes in turn. New data gets at least one node for each, if Nodes is zero.
	Zones []string
	// AssumeSecrets starts simulated pods whose Secrets are missing.
	AssumeSecrets bool
	// AnyPodFits runs a pod that fits no node on any of them, whatever its ResourceClaims, and evicts none.
	AnyPodFits bool
	// AnyClaimIsMet gives every PersistentVolumeClaim a volume, whatever its class, and ignores ResourceClaims.
	AnyClaimIsMet bool
	// AvailableAtOnce ignores minReadySeconds, so that a rollout needs no timer.
	AvailableAtOnce bool
	// NoDefaultClass keeps the controller simulated-provisioner from adding a default StorageClass.
	NoDefaultClass bool
	// OnlyWarnings leaves out the Events of type Normal.
	OnlyWarnings bool
	// Log is silent by default.
	Log *zap.Logger
	// RootCA is the PEM that is published in each namespace as kube-root-ca.crt.
	RootCA []byte
	// Authority signs certificate requests. By default one is made on first need, and not kept.
	Authority *certs.Authority
	// Elect makes servers that share their storage take turns, by a Lease in kube-system.
	Elect bool
}

// Validate returns the names of the controllers that [Start] would run, or why it would refuse the options.
func (o Options) Validate() ([]string, error) {
	names, err := Select(o.Names)
	if err != nil {
		return nil, err
	}
	for _, nodes := range []int{o.Nodes, o.DefaultNodes} {
		if nodes != NoNodes && (nodes < 0 || nodes > simulator.MaxNodes) {
			return nil, fmt.Errorf("the number of nodes, %d, is not from 0 to %d", nodes, simulator.MaxNodes)
		}
	}
	if o.Nodes > 1 && !slices.Contains(names, "simulated-nodes") {
		return nil, fmt.Errorf(`%d nodes need the controller "simulated-nodes", which is not chosen`, o.Nodes)
	}
	for _, zone := range o.Zones {
		if zone == "" || validation.IsValidLabelValue(zone) != nil {
			return nil, fmt.Errorf("the zone %q is not a label's value, such as eu-west-1a", zone)
		}
	}
	if len(o.Zones) > 0 && !slices.Contains(names, "simulated-nodes") {
		return nil, errors.New(`zones need the controller "simulated-nodes", which is not chosen`)
	}
	return names, nil
}

// Names returns the names of all controllers, in order.
func Names() []string {
	var names []string
	for _, c := range catalog() {
		names = append(names, c.name)
	}
	slices.Sort(names)
	return names
}

// Select returns the names that a list chooses. Beside names it may hold "all", "none", and "-NAME" to leave one out.
func Select(list []string) ([]string, error) {
	known := Names()
	for _, word := range list {
		switch name, leftOut := strings.CutPrefix(word, "-"); {
		case word == "none" && len(list) > 1:
			return nil, fmt.Errorf("the controllers %q contradict each other: none stands alone", strings.Join(list, ","))
		case word != "all" && word != "none" && !slices.Contains(known, name):
			return nil, fmt.Errorf("there is no controller %q; choose all, none, or from: %s", name, strings.Join(known, ", "))
		case leftOut && !slices.Contains(list, "all"):
			return nil, fmt.Errorf("there is nothing to leave the controller %q out of; write all,%s", name, word)
		}
	}
	return slices.DeleteFunc(known, func(name string) bool {
		chosen := slices.Contains(list, "all") || slices.Contains(list, name)
		return !chosen || slices.Contains(list, "-"+name)
	}), nil
}

// Manager is the controllers that one call of [Start] runs.
type Manager struct {
	cancel  context.CancelFunc
	stopped chan struct{}

	registry *registry.Registry
	// started is closed once active is set, or is not going to be soon.
	started chan struct{}
	// active is nil while no controller runs here.
	active atomic.Pointer[run]
}

// run is one term of the controllers, which lasts until its context ends.
type run struct {
	*loop.Manager
	ctx context.Context
}

// Start returns at once, and leaves the controllers running until [Manager.Stop], whether or not ctx ends.
func Start(ctx context.Context, r *registry.Registry, options Options) (*Manager, error) {
	names, err := options.Validate()
	if err != nil {
		return nil, err
	}
	m := &Manager{registry: r, started: make(chan struct{}), stopped: make(chan struct{})}
	if len(names) == 0 || options.Elect {
		close(m.started)
	}
	if len(names) == 0 {
		return m, nil
	}

	settings := loop.Settings{Registry: r, Log: cmp.Or(options.Log, zap.NewNop()), RootCA: options.RootCA}
	settings.Authority = sync.OnceValues(func() (*certs.Authority, error) {
		if options.Authority != nil {
			return options.Authority, nil
		}
		return certs.Open("")
	})
	settings.Zones = slices.Clone(options.Zones)
	settings.AssumeSecrets = options.AssumeSecrets
	settings.AnyPodFits = options.AnyPodFits
	settings.AnyClaimIsMet = options.AnyClaimIsMet
	settings.AvailableAtOnce = options.AvailableAtOnce
	settings.NoDefaultClass = options.NoDefaultClass
	settings.OnlyWarnings = options.OnlyWarnings
	settings.DefaultNodes = max(options.DefaultNodes, len(options.Zones))
	if options.Nodes != 0 {
		settings.Nodes = new(max(options.Nodes, 0))
	}
	work := func(ctx context.Context) {
		mgr := loop.NewManager(settings)
		for _, c := range catalog() {
			if slices.Contains(names, c.name) {
				mgr.User = c.user
				c.setUp(mgr)
			}
		}
		m.active.Store(&run{mgr, ctx})
		defer m.active.Store(nil)
		if !options.Elect {
			close(m.started)
		}
		mgr.Run(ctx)
	}
	ctx, m.cancel = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(m.stopped)
		if options.Elect {
			loop.Elect(ctx, settings, work)
		} else {
			work(ctx)
		}
	}()
	return m, nil
}

// Settle waits until neither the controllers nor the registry has work due now. It does not wait for timers, such as
// a grace period or a back-off, nor for controllers that run on another server. Writes that never end, such as those of
// two controllers that fight, keep it waiting until ctx ends.
func (m *Manager) Settle(ctx context.Context) error {
	select {
	case <-m.started:
	case <-ctx.Done():
		return ctx.Err()
	}
	active := m.active.Load()
	if active == nil {
		return m.registry.Settle(ctx)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(active.ctx, cancel)()
	return active.Settle(ctx)
}

// Stop ends the controllers and waits for them. It can be called more than once.
func (m *Manager) Stop() {
	if m.cancel != nil {
		m.cancel()
		<-m.stopped
	}
}
