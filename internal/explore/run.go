package explore

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// controllerObject stands in a difference for the controller itself.
const controllerObject = "controller"

// run is one cluster, with the controller on it. One goroutine drives it.
type run struct {
	*explorer
	ctx     context.Context
	cluster *cluster.Cluster
	tracker *tracker
	// controller is nil while it is off.
	controller *Session
	gate       *gate
	clock      clock
	// step is the number of the latest one.
	step int
}

// loopError ends a run in which the controller loops.
type loopError struct {
	oracle.Difference
	step   int
	writes string
	last   storage.Snapshot
}

func (e *loopError) Error() string { return e.Object + " " + e.Got }

// exitError ends a run in which the controller has stopped by itself.
type exitError struct{ cause error }

func (e *exitError) Error() string {
	if e.cause == nil {
		return "the controller ended without an error, but it must run until it is stopped"
	}
	return "the controller ended: " + e.cause.Error()
}

// withRun calls drive with a new cluster in the state of a checkpoint, and cleans up after it.
func (e *explorer) withRun(from *checkpoint, drive func(*run) error) error {
	if err := context.Cause(e.ctx); err != nil {
		return err
	}
	if e.VirtualTime == nil {
		return e.runNow(e.ctx, from, drive)
	}
	// A context from outside would keep the virtual clock from advancing.
	var result error
	if err := e.VirtualTime(func() {
		time.Sleep(time.Until(from.time))
		result = e.runNow(context.Background(), from, drive)
	}); err != nil {
		return err
	}
	return result
}

func (e *explorer) runNow(ctx context.Context, from *checkpoint, drive func(*run) error) (err error) {
	r := &run{explorer: e, ctx: ctx, tracker: newTracker(from)}
	config := e.Cluster
	if e.empty != nil {
		config = e.clusterFrom(from.snapshot)
	}
	r.tracker.onForbidden = e.OnForbidden
	config.Interceptor = r.tracker
	if r.cluster, err = cluster.New(ctx, config); err != nil {
		return errors.Join(context.Cause(ctx), err)
	}
	defer func() {
		r.stopController()
		err = errors.Join(err, r.cluster.Close())
	}()
	return drive(r)
}

// clusterFrom returns the config of a cluster that begins with a snapshot.
func (c Config) clusterFrom(snapshot storage.Snapshot) cluster.Config {
	config := c.Cluster
	config.Backend, config.Load = storage.NewMemory(snapshot), nil
	return config
}

// startController returns once the controller has had the time to act on what it finds.
func (r *run) startController() error { return r.startBehind(&gate{run: r}) }

func (r *run) startBehind(g *gate) error {
	if err := r.expireLocks(); err != nil {
		return err
	}
	r.tracker.traffic.resetWatches()
	r.tracker.traffic.resetMeters()
	before := r.tracker.traffic.read().requests
	r.gate, r.controller = g, r.launch(r.Controller, g)
	r.clock.restartQuiet()

	hasSpoken := func() bool { return r.clock.counts.requests > before }
	if err := r.waitFor(hasSpoken, 0, max(r.timing.patience, 30*time.Second)); err != nil {
		return err
	}
	if !hasSpoken() {
		return &exitError{errors.New("it made no request, and was stopped; it must use the cluster that it is given")}
	}
	r.clock.restartQuiet()
	// Only the first watches are awaited. An informer that starts lazily may not be needed in this run.
	isWatching := func() bool {
		watches := r.clock.counts.watches
		isMissing := func(resource string) bool { return watches[resource] == 0 }
		return (len(watches) > 0 || len(r.steps) > 0) && !slices.ContainsFunc(r.firstWatches, isMissing)
	}
	return r.waitFor(isWatching, r.timing.started, r.timing.retry)
}

// stopController is a crash: from here on nothing that the controller sends arrives.
func (r *run) stopController() {
	if r.controller != nil {
		r.gate.closed.Store(true)
		r.controller.stop()
		r.controller = nil
	}
}

// expireLocks saves the controller from waiting for the lead that it held before it was killed.
func (r *run) expireLocks() error {
	r.tracker.mu.Lock()
	locks := slices.Collect(maps.Keys(r.tracker.locks))
	r.tracker.mu.Unlock()
	for _, key := range locks {
		if r.tracker.store.Get(key) == nil {
			continue
		}
		resource := schema.ParseGroupResource(key.Resource).WithVersion("v1")
		patch := `{"spec":{"holderIdentity":""}}`
		if resource.Group == "" {
			patch = fmt.Sprintf(`{"metadata":{"annotations":{%q:null}}}`, oracle.LockAnnotation)
		}
		request := registry.Request{
			Resource: resource, Namespace: key.Namespace, Name: key.Name, Manager: "mini-apiserver",
		}
		body := registry.Body{MediaType: string(types.MergePatchType), Data: []byte(patch)}
		if _, err := r.cluster.Registry.Patch(r.ctx, request, body, metav1.PatchOptions{}); err != nil {
			return errors.Join(context.Cause(r.ctx), fmt.Errorf("expire %s: %w", oracle.Label(key), err))
		}
	}
	return nil
}
