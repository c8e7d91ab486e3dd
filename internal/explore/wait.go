package explore

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// DefaultPatience is for real time. It outlasts a requeue after 30 seconds, and a fifth of it outlasts one after 5.
const DefaultPatience = 35 * time.Second

const (
	// calm is how long the controller must write nothing at all before any longer quiet counts.
	// A loop at client-go's default of 5 requests a second has shorter pauses.
	calm = 450 * time.Millisecond
	// grace is how long writes that change nothing of note can put off a quiet. By then a loop would have shown.
	grace = 25 * time.Second
)

// timing has the lengths of quiet that a run waits for.
type timing struct {
	tick time.Duration
	// started follows the controller's last new watch. client-go polls every 100 ms for its caches to fill.
	started time.Duration
	// brief confirms a state that is the expected one, and hold ends a hold on events.
	brief, hold time.Duration
	// settled ends a step whose outcome is not known yet.
	settled time.Duration
	// retry is how long any wrong state may last, and patience how long it must last to be a new finding.
	retry, patience time.Duration
}

func newTiming(config Config) timing {
	const ms = time.Millisecond
	t := timing{
		tick: 10 * ms, started: 110 * ms, brief: 50 * ms, hold: 110 * ms,
		settled: calm, patience: DefaultPatience,
	}
	if config.VirtualTime != nil {
		t = timing{
			tick: 100 * ms, started: time.Second, brief: 10 * time.Second, hold: 10 * time.Second,
			settled: time.Minute, patience: 15 * time.Minute,
		}
	}
	t.patience = cmp.Or(config.Patience, t.patience)
	t.retry = t.patience / 5
	return t
}

// clock measures how long a run has been quiet. It counts ticks rather than reading the time, and hardly counts
// those in which the controller works or waits for a CPU, so on a loaded machine every wait stretches.
type clock struct {
	now time.Duration
	// acted is the time of the latest write or new watch. changed is that of the latest change of state,
	// or of the latest thing that the run itself did.
	acted, changed time.Duration
	// longestPause is the longest time between two changes since the step began. It shows the controller's timers.
	longestPause time.Duration

	// These are as of the latest tick.
	counts   counts
	state    oracle.State
	revision int64
}

// restartQuiet is called when the run has done something that the controller has yet to react to.
func (c *clock) restartQuiet() { c.acted, c.changed = c.now, c.now }

func (c *clock) isQuiet(period time.Duration) bool {
	unchanged := c.now - c.changed
	return unchanged >= period && (c.now-c.acted >= min(period, calm) || unchanged >= period+grace)
}

// tickLength grows with the quiet, so that a long wait costs little.
func (r *run) tickLength() time.Duration {
	return min(max(r.timing.tick, (r.clock.now-r.clock.changed)/20), 10*r.timing.tick)
}

// tick lets a little time pass. It returns the error that ends the run, if there is one.
func (r *run) tick() error {
	var exited <-chan struct{}
	if r.controller != nil && !r.gate.closed.Load() {
		exited = r.controller.done
	}
	length := r.tickLength()
	select {
	case <-time.After(length):
	case <-r.ctx.Done():
	case loop := <-r.tracker.traffic.loops:
		return &loopError{Difference: loop, step: r.step, writes: r.writesTo(loop), last: r.cluster.Snapshot()}
	case <-exited:
		if r.ctx.Err() == nil && !r.gate.closed.Load() {
			return &exitError{r.controller.err}
		}
	}
	r.observe(length)
	return context.Cause(r.ctx)
}

// observe advances the clock by a tick, and notes what has happened in it.
func (r *run) observe(length time.Duration) {
	c, counts := &r.clock, r.tracker.traffic.read()
	if r.VirtualTime == nil && (counts.inFlight > 0 || r.controller != nil && r.controller.busy()) {
		length /= 20
	}
	c.now += length
	if counts.actions != c.counts.actions {
		c.acted = c.now
	}
	c.counts = counts
	if revision := r.tracker.store.Revision(); revision != c.revision {
		state := r.tracker.checkpoint().state
		if !state.Equal(c.state) {
			c.longestPause = max(c.longestPause, c.now-c.changed)
			c.changed = c.now
		}
		c.state, c.revision = state, revision
	}
}

// waitFor returns once done holds and the run has been quiet for a period. Without an error, it also gives up once
// the run has been quiet for its patience, or has gone on changing for up to three times as long.
func (r *run) waitFor(done func() bool, period, patience time.Duration) error {
	limit := r.clock.now + patience + 2*min(patience, r.timing.patience) + grace
	r.observe(0)
	for r.clock.now < limit && !r.clock.isQuiet(patience) {
		if r.clock.isQuiet(period) && done() {
			break
		}
		if err := r.tick(); err != nil {
			return err
		}
	}
	return nil
}

// settle waits for a period of quiet.
func (r *run) settle(period time.Duration) error {
	return r.waitFor(func() bool { return true }, period, period)
}

// settleBuiltIn waits for the built-in controllers, while the controller under test is off or sees no events.
func (r *run) settleBuiltIn() error {
	ctx, cancel := context.WithTimeout(r.ctx, r.timing.patience)
	defer cancel()
	err := r.cluster.Settle(ctx)
	return cmp.Or(context.Cause(r.ctx), err)
}

// writesTo returns the part of the timeline that explains some differences.
func (r *run) writesTo(differences ...oracle.Difference) string {
	var objects []string
	isLoop := false
	for _, d := range differences {
		objects = append(objects, d.Object)
		isLoop = isLoop || d.Field == loopField
	}
	return r.tracker.Excerpt(func(e harness.Entry) bool {
		if e.User == r.User && slices.Contains(objects, controllerObject) {
			return true
		}
		changesNothing := e.Code >= http.StatusOK && e.Code < http.StatusBadRequest
		if e.User == harness.BuiltIn && e.Verb != "delete" || changesNothing && !isLoop {
			return false
		}
		resource, _, _ := strings.Cut(e.Resource, "/")
		label := oracle.Label(storage.Key{Resource: resource, Namespace: e.Namespace, Name: e.Name})
		return e.Code != http.StatusNotFound && matchesAny(objects, label)
	})
}
