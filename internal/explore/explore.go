// Package explore finds a controller's bugs without being told what they are. It is the engine of
// `mini-apiserver explore` and of servertest.Explore.
//
// It runs a scenario three times without faults, to learn what each step leads to. Then it tries plans: a plan
// starts from the snapshot before a step, disturbs that step in one way, and must end in the same state.
//
// Start reading at [Run]. Then learn.go, plan.go, faults.go and judge.go follow its phases, run.go and wait.go
// say how one run goes, and package oracle compares states.
package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

// Config says what to explore, and how.
type Config struct {
	// Cluster is what each run is made from. Its Backend and Load give the first state.
	Cluster    cluster.Config
	Controller Program
	// User and Groups are the controller's identity. By default it is an admin named "controller".
	User   string
	Groups []string
	// Prepare, if set, is called once on the first state, with an admin's config. It returns the User.
	Prepare func(ctx context.Context, admin *rest.Config) (user string, err error)
	// Scenario runs once, a part after the other. Each of its writes is a step.
	Scenario []Part

	// Only has patterns for the plans to try, and Ignore for the differences that are intended.
	Only, Ignore []string
	// Budget bounds the real time, unless it is zero.
	Budget time.Duration
	// Patience is how long a wrong state must last to be a finding. The default depends on the clock.
	Patience time.Duration
	// Parallel is how many plans run at once. Zero means several, if the controller can run beside itself.
	Parallel int
	// VirtualTime, if set, calls a function with a virtual clock, as testing/synctest does.
	VirtualTime func(func()) error

	// Progress, if set, gets a line now and then. It is not called concurrently.
	Progress func(string)
	// OnForbidden, if set, gets the message of each 403.
	OnForbidden func(message string)
	// Replay and Silence put into the user's terms how to try one plan again, and how to ignore differences.
	Replay  func(plan string) string
	Silence func(patterns []string) string
	// KeepHint says how to make a replay leave its cluster up.
	KeepHint string
}

// Part is a part of a scenario. Its name may be empty.
type Part struct {
	Name string
	Run  Program
}

// explorer is one exploration.
type explorer struct {
	Config
	ctx    context.Context
	timing timing
	began  time.Time

	// These are set by [explorer.learn], and only read afterwards.
	empty *checkpoint
	// steps[0] is the controller's start, so that a step's number is its index.
	steps []*step
	// resources are those that are served at the start or after any step, named as in a report.
	resources sets.Set[string]
	// firstWatches are those that the controller opens whenever it starts.
	firstWatches []string
	// mayReadStale is set if the controller makes reads that a cluster may serve from an old cache.
	mayReadStale bool

	mu     sync.Mutex
	report Report
	// findings are by their effect, and excused has the keys of differences that need no fault.
	findings     map[string]*Finding
	excused      map[control]map[string]bool
	lastProgress time.Time
	// unconfirmed names the plans that were cut short after they had shown a wrong state.
	unconfirmed []string
}

var errBudget = errors.New("the time budget ran out")

// Run explores. An error means that it could not; what it finds is in the report. It returns both if it found nothing,
// but was cut short too early for that to count.
func Run(ctx context.Context, config Config) (*Report, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if config.User == "" && config.Prepare == nil {
		config.User, config.Groups = "controller", []string{"system:masters"}
	}
	if config.Budget > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, config.Budget, errBudget)
		defer cancel()
	}
	e := &explorer{
		Config: config, ctx: ctx, timing: newTiming(config), began: time.Now(),
		report:   Report{Steps: []string{}, Findings: []*Finding{}, NotTried: []Skipped{}, Passed: []string{}},
		findings: map[string]*Finding{}, excused: map[control]map[string]bool{},
	}
	var loop *loopError
	switch err := e.learn(); {
	case errors.As(err, &loop):
		e.reportUndisturbedLoop(loop)
		return e.finish(), nil
	case err != nil && ctx.Err() != nil:
		return nil, fmt.Errorf("the undisturbed runs were cut short: %w", context.Cause(ctx))
	case err != nil:
		return nil, err
	}
	if err := e.checkIgnored(e.resources); err != nil {
		return nil, err
	}
	plans, err := e.selectPlans()
	if err == nil {
		err = e.tryAll(plans)
	}
	if err != nil {
		return nil, err
	}
	return e.finish(), e.checkConclusive()
}

// checkConclusive keeps an exploration from passing only because it was stopped. A budget may leave plans untried.
func (e *explorer) checkConclusive() error {
	cause := context.Cause(e.ctx)
	if cause == nil || len(e.report.Findings) > 0 {
		return nil
	}
	switch {
	case !errors.Is(cause, errBudget):
		return cause
	case len(e.unconfirmed) > 0:
		return fmt.Errorf("%w before the wrong state after %s was confirmed; "+
			"raise the budget, since a finding must outlast the patience of %v and then come again",
			cause, some(e.unconfirmed, 3, ", "), e.timing.patience)
	case e.report.Tried == 0:
		return fmt.Errorf("%w before any plan had ended; raise the budget", cause)
	default:
		return nil
	}
}

func (c Config) validate() error {
	if c.Budget < 0 || c.Patience < 0 || c.Parallel < 0 {
		return errors.New("the budget, the patience and the number of parallel runs cannot be negative")
	}
	for _, pattern := range c.Ignore {
		if err := validateIgnore(pattern); err != nil {
			return err
		}
	}
	return nil
}

// selectPlans returns the plans that were asked for, and reports those of them that cannot be tried.
func (e *explorer) selectPlans() ([]*plan, error) {
	plans := e.plans()
	for _, pattern := range e.Only {
		isTried := strings.HasSuffix(pattern, "/"+string(Undisturbed)) // the replay of a loop that has been mended
		if !isTried && !slices.ContainsFunc(plans, func(p *plan) bool { return matches(pattern, p.name()) }) {
			return nil, fmt.Errorf("no plan is named %q; the scenario has %s, and a controller's writes can vary",
				pattern, count(len(e.steps)-1, "step"))
		}
	}
	if len(e.Only) > 0 {
		plans = slices.DeleteFunc(plans, func(p *plan) bool { return !matchesAny(e.Only, p.name()) })
	}
	e.report.Planned = len(plans)
	return plans, nil
}

// tryAll runs plans side by side if it can. A plan that waits out a wrong state needs no CPU, so unless the user has
// set the number, it makes room for another.
func (e *explorer) tryAll(plans []*plan) error {
	const maxWaiting = 12
	active, waiting, why := cmp.Or(e.Parallel, 1), 0, ""
	if e.Parallel == 0 && len(plans) > 1 {
		if e.canRunTwice() {
			active, waiting = min(3*runtime.GOMAXPROCS(0), 12), maxWaiting // even a plan that passes mostly waits
		} else {
			why = ", since the controller serves webhooks or a second copy fails, as on a fixed port"
		}
	}
	e.progress("trying %s, %d at a time%s", count(len(plans), "plan"), active, why)
	began := time.Now()
	workers, failed := errgroup.WithContext(context.Background())
	workers.SetLimit(active + waiting)
	turns := make(chan struct{}, active)
	for _, p := range plans {
		turns <- struct{}{}
		p.yield = sync.OnceFunc(func() { <-turns })
		workers.Go(func() error {
			defer p.yield()
			if failed.Err() != nil {
				return nil
			}
			return e.try(p)
		})
	}
	err := workers.Wait()
	e.report.PlanSeconds = time.Since(began).Seconds()
	return err
}

// canRunTwice reports whether two copies of the controller run at once. One that binds a fixed port does not.
func (e *explorer) canRunTwice() bool {
	if slices.ContainsFunc(e.steps, func(s *step) bool { return s.after.hasWebhooks() }) {
		return false
	}
	from := e.steps[0].after
	return nil == e.withRun(from, func(first *run) error {
		if err := first.startController(); err != nil {
			return err
		}
		return e.withRun(from, func(second *run) error {
			if err := second.startController(); err != nil {
				return err
			}
			return errors.Join(second.settle(e.timing.settled), first.tick())
		})
	})
}

func (e *explorer) progress(format string, args ...any) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.Progress != nil {
		e.lastProgress = time.Now()
		e.Progress(fmt.Sprintf(format, args...))
	}
}
