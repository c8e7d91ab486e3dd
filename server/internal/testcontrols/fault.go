package testcontrols

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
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
	// Error is the answer of Fail: an error of k8s.io/apimachinery/pkg/api/errors. Any other, and nil, is a 500.
	Error error `json:"-"`
	// Duration is how long Delay delays. HoldEvents with a Duration makes events late by at least that much.
	Duration time.Duration `json:"-"`
}

func (f Fault) check() error {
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
		return errors.Join(Check(f.On), fmt.Errorf("the effect %s does not apply to the verb %q", f.Effect, f.On.Verb))
	}
	return Check(f.On)
}

func (e Effect) appliesTo(verb string) bool {
	if verb == "watch" {
		return e != LoseAnswer && e != Conflict
	}
	return !e.isForWatches()
}

// rule is a fault that has been injected.
type rule struct {
	Fault
	id int
	// revision is the store's at the injection. ExpireHistory forgets all before it.
	revision int64
	lifted   chan struct{}
	// matched counts skipped requests too. The lock of faults guards it.
	matched int
}

func (r *rule) hits() int { return max(0, r.matched-r.Skip) }

// takes counts a request against the rule, and reports whether it is hit.
func (r *rule) takes(x *exchange) bool {
	if r.Times > 0 && r.hits() == r.Times || !r.Effect.appliesTo(x.asked.Verb) || !r.On.matches(&x.asked) {
		return false
	}
	r.matched++
	return r.hits() > 0
}

// faults holds the rules in force, and the open watches that a new rule may hit.
type faults struct {
	mu      sync.Mutex
	lastID  int
	rules   []*rule
	watches []*exchange
}

// Inject puts a fault in force, and returns the number by which to lift it.
func (c *Controls) Inject(fault Fault) (id int, err error) {
	if err := fault.check(); err != nil {
		return 0, err
	}
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	c.lastID++
	r := &rule{Fault: fault, id: c.lastID, revision: c.store.Revision(), lifted: make(chan struct{})}
	c.rules = append(c.rules, r)
	for _, x := range c.watches {
		if r.Effect.isForWatches() && x.ending == nil && r.takes(x) {
			c.afflictWatch(x, r)
		}
	}
	return r.id, nil
}

// Errors that [Controls.Lift] wraps.
var (
	ErrNoSuchFault = errors.New("no such fault is in force")
	ErrNeverHit    = errors.New("a fault never matched")
)

// Lift ends a fault, and with it the delays and holds that it has caused. It returns the number of requests hit.
func (c *Controls) Lift(id int) (hits int, err error) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	i := slices.IndexFunc(c.rules, func(r *rule) bool { return r.id == id })
	if i < 0 {
		return 0, fmt.Errorf("%w: %d", ErrNoSuchFault, id)
	}
	r := c.rules[i]
	c.rules = slices.Delete(c.rules, i, i+1)
	close(r.lifted)
	switch {
	case r.hits() > 0:
		return r.hits(), nil
	case r.Skip > 0:
		return 0, fmt.Errorf("%w: %s of %s was to skip %d, and only %d came", ErrNeverHit, r.Effect, r.On, r.Skip, r.matched)
	default:
		return 0, fmt.Errorf("%w: %s of %s", ErrNeverHit, r.Effect, r.On)
	}
}

func (f *faults) liftAll() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, r := range f.rules {
		close(r.lifted)
	}
	f.rules = nil
}

// admit returns the oldest rule that hits a new request, or nil. It keeps a watch until [faults.dismiss].
func (c *Controls) admit(x *exchange) *rule {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	if x.asked.Verb == "watch" {
		c.watches = append(c.watches, x)
	}
	for _, r := range c.rules {
		needsNoHistory := x.resumesFrom == 0 || x.resumesFrom >= r.revision
		if r.Effect == ExpireHistory && needsNoHistory || !r.takes(x) {
			continue
		}
		if r.Effect.isForWatches() {
			c.afflictWatch(x, r)
		} else {
			c.amend(x.logged, func(e *entry) { e.Fault = r.Effect })
		}
		return r
	}
	return nil
}

func (f *faults) dismiss(x *exchange) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.watches = slices.DeleteFunc(f.watches, func(open *exchange) bool { return open == x })
}
