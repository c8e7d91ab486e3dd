package harness

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
)

// Effect is what a [Fault] does. Package servertest describes each.
type Effect string

// The effects.
const (
	Fail          Effect = "fail"
	Conflict      Effect = "conflict"
	Throttle      Effect = "throttle"
	Delay         Effect = "delay"
	LoseAnswer    Effect = "lose-answer"
	DropWatch     Effect = "drop-watch"
	HoldEvents    Effect = "hold-events"
	ExpireHistory Effect = "expire-history"
)

func (e Effect) isForWatches() bool { return e == DropWatch || e == HoldEvents || e == ExpireHistory }

// Fault is a way for the server to misbehave.
type Fault struct {
	Effect Effect `json:"effect"`
	// On picks the requests. The effects on watches also take those that are open already.
	On Match `json:"on"`
	// Skip is how many of those requests go by before the first is hit.
	Skip int `json:"skip,omitempty"`
	// Times is how many are hit. Zero means all, until the fault is lifted.
	Times int `json:"times,omitempty"`
	// Error is the response of Fail: an error of k8s.io/apimachinery/pkg/api/errors. Any other, and nil, is a 500.
	Error error `json:"-"`
	// Duration is how long Delay delays. HoldEvents with a Duration makes events late by at least that much.
	Duration time.Duration `json:"-"`
}

func (f Fault) validate() error {
	effects := []Effect{Fail, Conflict, Throttle, Delay, LoseAnswer, DropWatch, HoldEvents, ExpireHistory}
	switch {
	case !slices.Contains(effects, f.Effect):
		return fmt.Errorf("there is no effect %q; choose from %v", f.Effect, effects)
	case f.Skip < 0 || f.Times < 0 || f.Duration < 0:
		return errors.New("a fault's skip, times and duration cannot be negative")
	case f.Error != nil && f.Effect != Fail:
		return fmt.Errorf("the effect %s takes no error; %s does", f.Effect, Fail)
	case f.Error != nil && (wire.StatusOf(f.Error).Code < 400 || wire.StatusOf(f.Error).Code > 599):
		return fmt.Errorf("the error's code, %d, is not from 400 to 599", wire.StatusOf(f.Error).Code)
	case f.Duration == 0 && f.Effect == Delay:
		return errors.New("the effect delay needs a duration")
	case f.Duration != 0 && f.Effect != Delay && f.Effect != HoldEvents:
		return fmt.Errorf("the effect %s takes no duration", f.Effect)
	case f.On.Verb != "" && !f.Effect.appliesTo(f.On.Verb):
		return errors.Join(f.On.validate(), fmt.Errorf("the effect %s does not apply to the verb %q", f.Effect, f.On.Verb))
	}
	return nil
}

func (e Effect) appliesTo(verb string) bool {
	if verb == "watch" {
		return e != LoseAnswer && e != Conflict
	}
	return !e.isForWatches()
}

// activeFault is a fault that has been injected.
type activeFault struct {
	Fault
	id int
	// revision is the store's at the injection. ExpireHistory forgets all before it.
	revision int64
	lifted   chan struct{}
	// matched counts skipped requests too. The lock of faults guards it.
	matched int
}

func (r *activeFault) hits() int { return max(0, r.matched-r.Skip) }

// hit counts a request against the fault, and reports whether it is hit.
func (r *activeFault) hit(x *request) bool {
	if r.Times > 0 && r.hits() == r.Times || !r.Effect.appliesTo(x.info.Verb) || !r.On.matchesRequest(&x.info) {
		return false
	}
	r.matched++
	return r.hits() > 0
}

// faults holds the faults in force, and the open watches that a new fault may hit.
type faults struct {
	mu      sync.Mutex
	lastID  int
	active  []*activeFault
	watches []*request
	crash   *crash
}

// Inject puts a fault in force, and returns the number by which to lift it.
func (h *Harness) Inject(fault Fault) (id int, err error) {
	if err := fault.validate(); err != nil {
		return 0, err
	}
	if err := h.Validate(fault.On); err != nil {
		return 0, err
	}
	revision := h.currentStore().Revision()
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	return h.activate(fault, revision).id, nil
}

// activate needs the lock of faults.
func (h *Harness) activate(fault Fault, revision int64) *activeFault {
	h.lastID++
	r := &activeFault{Fault: fault, id: h.lastID, revision: revision, lifted: make(chan struct{})}
	h.active = append(h.active, r)
	for _, x := range h.watches {
		if r.Effect.isForWatches() && x.watching.Err() == nil && r.hit(x) {
			h.hitWatch(x, r)
		}
	}
	return r
}

// deactivate needs the lock. It does nothing to a fault that is lifted already.
func (f *faults) deactivate(r *activeFault) {
	if i := slices.Index(f.active, r); i >= 0 {
		f.active = slices.Delete(f.active, i, i+1)
		close(r.lifted)
	}
}

// Errors that [Harness.Lift] wraps.
var (
	ErrNoSuchFault = errors.New("no such fault is in force")
	ErrNeverHit    = errors.New("a fault never matched")
)

// Lift ends a fault, and with it the delays and holds that it has caused. It returns the number of requests hit.
func (h *Harness) Lift(id int) (hits int, err error) {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	i := slices.IndexFunc(h.active, func(r *activeFault) bool { return r.id == id })
	if i < 0 {
		return 0, fmt.Errorf("%w: %d", ErrNoSuchFault, id)
	}
	r := h.active[i]
	h.deactivate(r)
	switch {
	case r.hits() > 0:
		return r.hits(), nil
	case r.Skip > 0:
		return 0, fmt.Errorf("%w: %s of %s was to skip %d, and only %d came", ErrNeverHit, r.Effect, r.On, r.Skip, r.matched)
	default:
		return 0, fmt.Errorf("%w: %s of %s", ErrNeverHit, r.Effect, r.On)
	}
}

// reset lifts all faults, and ends all watches as if the history before a revision were gone.
func (f *faults) reset(revision int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, x := range f.watches {
		x.expire(revision)
	}
	for _, r := range f.active {
		close(r.lifted)
	}
	f.active = nil
}

// admit returns the oldest fault that hits a new request, or nil. It keeps a watch until [faults.forgetWatch].
func (h *Harness) admit(x *request) *activeFault {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	if x.info.Verb == "watch" {
		h.watches = append(h.watches, x)
	}
	for _, r := range h.active {
		needsNoHistory := x.resumesFrom == 0 || x.resumesFrom >= r.revision
		if r.Effect == ExpireHistory && needsNoHistory || !r.hit(x) {
			continue
		}
		if r.Effect.isForWatches() {
			h.hitWatch(x, r)
		} else {
			h.setFault(x, r.Effect)
		}
		return r
	}
	return nil
}

func (f *faults) forgetWatch(x *request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watches = slices.DeleteFunc(f.watches, func(open *request) bool { return open == x })
}
