package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// skipError ends a run whose fault could not be caused.
type skipError string

func (e skipError) Error() string { return string(e) }

func (t *trial) startAndSend() error {
	if err := t.startController(); err != nil {
		return err
	}
	return t.send(t.plan.step)
}

// startAndSettle is for faults that the controller's first pass over all objects must not meet.
func (t *trial) startAndSettle() error {
	if err := t.startController(); err != nil {
		return err
	}
	return t.settle(t.timing.started * 2)
}

// atWrite causes a crash, a failure, a lost response or a conflict.
func (t *trial) atWrite(crash harness.Crash) error {
	if err := t.startController(); err != nil {
		return err
	}
	var hit atomic.Bool
	kills, g := t.plan.kind == Crash, t.gate
	crash.OnHit = func(string) {
		g.closed.Store(kills)
		hit.Store(true)
	}
	t.tracker.InjectCrash(crash)
	s := t.plan.step
	if err := t.send(s); err != nil {
		return err
	}
	// A step can look done before its last write comes, so the right state alone does not end this wait.
	isOver := func() bool { return hit.Load() || t.clock.isQuiet(s.allowing(t.timing.settled)) && t.isRight() }
	if err := t.waitFor(isOver, 0, s.allowing(t.timing.retry)); err != nil {
		return err
	}
	if !hit.Load() {
		return skipError("the write did not come in this run; the number of writes varies with the timing")
	}
	t.clock.restartQuiet()
	if !kills {
		return nil
	}
	t.stopController()
	t.tracker.Note("the controller is killed, and started again")
	return t.startController()
}

func (t *trial) hitWatches(resource string, effect harness.Effect) (id int, err error) {
	return t.tracker.Inject(harness.Fault{Effect: effect, On: harness.Match{User: t.User, Resource: resource}})
}

// hold holds the events of a resource, or of all if that is empty. Release reports whether a watch was hit.
func (t *trial) hold(resource string) (release func() bool, err error) {
	t.tracker.traffic.excuseSpinning()
	id, err := t.hitWatches(resource, harness.HoldEvents)
	return func() bool {
		t.clock.restartQuiet()
		_, err := t.tracker.Lift(id)
		return err == nil
	}, err
}

// startHoldAndSend returns once the controller has done all that it can without the events of a resource.
func (t *trial) startHoldAndSend(resource string) (release func() bool, err error) {
	if err = t.startController(); err != nil {
		return nil, err
	}
	if release, err = t.hold(resource); err != nil {
		return nil, err
	}
	if err = t.send(t.plan.step); err != nil {
		return nil, err
	}
	return release, t.settle(t.timing.hold)
}

const errNoWatch = skipError("the controller did not watch that resource in this run")

// lag delivers events only when the controller is idle, so that each of its passes has a cache from before the last.
func (t *trial) lag(resource string) error {
	const maxRounds = 6
	release, err := t.startHoldAndSend(resource)
	if err != nil {
		return err
	}
	for range maxRounds {
		actions := t.clock.counts.actions
		next, err := t.hold(resource)
		if err != nil {
			return err
		}
		if !release() {
			return errNoWatch
		}
		release = next
		if err := t.settle(t.timing.hold); err != nil {
			return err
		}
		if t.clock.counts.actions == actions {
			break
		}
	}
	release()
	return nil
}

// gap makes the controller list a resource anew, so that it sees the result of events but never the events.
func (t *trial) gap(resource string) error {
	release, err := t.startHoldAndSend(resource)
	if err != nil {
		return err
	}
	watches := t.clock.counts.watches[resource]
	id, err := t.hitWatches(resource, harness.ExpireHistory)
	if err != nil {
		return err
	}
	if !release() {
		return errNoWatch
	}
	watchesAgain := func() bool { return t.clock.counts.watches[resource] > watches }
	if err := t.waitFor(watchesAgain, 0, t.timing.retry); err != nil {
		return err
	}
	_, _ = t.tracker.Lift(id) // it has hit whatever the hold has
	t.clock.restartQuiet()
	return nil
}

func (t *trial) down() error { return t.fresh([]*step{t.plan.step}) }

// fresh makes the requests of some steps without the controller seeing them, and then starts it.
func (t *trial) fresh(steps []*step) error {
	// The controller may serve webhooks that the steps need. A replica that does not lead would do that.
	if t.plan.from.hasWebhooks() {
		if err := t.startAndSettle(); err != nil {
			return err
		}
	}
	release, err := t.hold("")
	if err != nil {
		return err
	}
	for _, s := range steps {
		if err := t.send(s); err != nil {
			return err
		}
		if err := t.settleBuiltIn(); err != nil {
			return err
		}
	}
	t.stopController()
	release()
	t.tracker.Note("the controller is started")
	return t.startController()
}

// stale starts the controller on the view of an API server that is far behind, and then lets that catch up.
func (t *trial) stale(view storage.Snapshot) error {
	config := t.clusterFrom(view)
	config.Controllers.Names = nil
	old, err := cluster.New(t.ctx, config)
	if err != nil {
		return errors.Join(context.Cause(t.ctx), err)
	}
	defer old.Close()
	g := &gate{run: t.run}
	g.stale.Store(old)
	defer g.stale.Store(nil)
	t.tracker.Note("the controller is started with the old cache")
	t.tracker.traffic.excuseSpinning()
	if err := t.startBehind(g); err != nil {
		return err
	}
	t.clock.restartQuiet()
	if err := t.settle(t.timing.hold); err != nil {
		return err
	}
	t.tracker.Note("its cache catches up")
	t.clock.restartQuiet()
	return nil
}

func (t *trial) drift(key storage.Key) error {
	if err := t.startAndSettle(); err != nil {
		return err
	}
	resources := t.cluster.Registry.Resources()
	i := slices.IndexFunc(resources, func(r registry.Resource) bool { return r.Stored == key.Resource })
	if i < 0 {
		return skipError("the child's resource is not served")
	}
	t.tracker.Note(t.plan.fault)
	request := registry.Request{
		Resource: resources[i].GroupVersion.WithResource(resources[i].Name), Namespace: key.Namespace, Name: key.Name,
	}
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)} // as kubectl does
	if _, err := t.cluster.Registry.Delete(t.ctx, request, options); err != nil {
		err = skipError(fmt.Sprint("the child cannot be deleted: ", apierrors.ReasonForError(err)))
		return cmp.Or(context.Cause(t.ctx), err)
	}
	t.clock.restartQuiet()
	isInUse := func() bool {
		record := t.tracker.store.Get(key)
		return record != nil && gjson.GetBytes(record.Value, "metadata.deletionTimestamp").Exists() &&
			strings.Contains(gjson.GetBytes(record.Value, "metadata.finalizers").Raw, "-protection")
	}
	if err := t.waitFor(func() bool { return !isInUse() }, 0, t.timing.hold); err != nil || !isInUse() {
		return err
	}
	return skipError("the child is in use, so Kubernetes does not let it go")
}
