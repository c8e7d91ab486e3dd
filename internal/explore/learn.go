package explore

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// replays is how many times the recorded steps run again without faults, to show which values vary.
const replays = 2

// learn makes the steps and their references.
func (e *explorer) learn() error {
	nothing := &checkpoint{time: e.began, authors: map[storage.Key]oracle.Author{}, locks: map[storage.Key]bool{}}
	if err := e.withRun(nothing, func(r *run) error {
		err := r.settleBuiltIn()
		if err == nil && e.Prepare != nil {
			admin := cluster.Serve(r.cluster, nil)
			defer admin.Close()
			e.User, err = e.Prepare(r.ctx, admin.Config())
		}
		e.empty, e.resources = r.tracker.checkpoint(), sets.New[string]()
		for _, resource := range r.cluster.Registry.Resources() {
			e.resources.Insert(resource.Stored)
		}
		return err
	}); err != nil {
		return err
	}

	e.progress("running the scenario without faults")
	if err := e.withRun(e.empty, (*run).record); err != nil {
		return err
	}
	e.scopeReferences()
	e.addCustomResources()
	for i := 1; i <= replays; i++ {
		e.progress("replaying its %s, %d of %d", count(len(e.steps)-1, "step"), i, replays)
		if err := e.learnFromReplay(i); err != nil {
			return err
		}
	}
	return nil
}

// addCustomResources adds those that the scenario or the controller defines.
func (e *explorer) addCustomResources() {
	for _, s := range e.steps {
		for key := range s.after.state {
			if key.Resource == "customresourcedefinitions.apiextensions.k8s.io" {
				e.resources.Insert(key.Name)
			}
		}
	}
}

// scopeReferences decides what is compared. What the built-in controllers make follows from the rest, and from the
// order of events. Claims hold data, though, and a controller that labels pods has a say in them.
func (e *explorer) scopeReferences() {
	builtIn := map[string]bool{"persistentvolumeclaims": true}
	for _, s := range e.steps {
		for key := range s.activity.written {
			if s.after.state[key].Author == oracle.BuiltIn {
				builtIn[key.Resource] = true
			}
		}
	}
	for _, s := range e.steps {
		s.reference.BuiltIn, s.reference.Housekeeping = builtIn, e.steps[0].after.state
	}
}

// learnFromReplay adds a run to each step's reference. Where a step does not fit the replay, as when it names
// something that the controller made up, the replay goes on from the scenario's own state.
func (e *explorer) learnFromReplay(round int) error {
	from, next := e.empty, 1
	for next < len(e.steps) {
		first := next
		err := e.withRun(shifted(from, round), func(r *run) error {
			return r.replay(e.steps[first:], func(s *step, outcome oracle.Outcome) {
				s.reference.Runs = append(s.reference.Runs, outcome)
				s.writes = append(s.writes, r.tracker.CrashPoints(r.User))
				next++
			})
		})
		var refused *refusedError
		if errors.As(err, &refused) && from != e.steps[next].before {
			from = e.steps[next].before
		} else if refused != nil {
			return fmt.Errorf("the scenario cannot be replayed: %w", err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// shifted returns a checkpoint at another revision and, on a virtual clock, at another time. Values that derive
// from these then differ between the undisturbed runs.
func shifted(from *checkpoint, round int) *checkpoint {
	c := *from
	c.snapshot.Revision += int64(round) * 100_003
	c.time = c.time.Add(time.Duration(round) * (25*time.Hour + 61*time.Second + 1234567))
	return &c
}

// replay starts the controller, takes it through some steps, and hands over the outcome of each.
func (r *run) replay(steps []*step, done func(*step, oracle.Outcome)) error {
	if err := r.startController(); err != nil {
		return err
	}
	if err := r.settle(r.steps[0].allowing(r.timing.settled)); err != nil {
		return err
	}
	lasting := map[string]bool{} // differences that have outlasted a wait, and need no second one
	for _, s := range steps {
		r.tracker.Restart()
		outcome := oracle.Outcome{Before: r.clock.state}
		if err := r.send(s); err != nil {
			return err
		}
		// A run that is merely slow must not pass for one that ends otherwise.
		isAlike := func() bool {
			outcome.After = r.clock.state
			isReal := func(d oracle.Difference) bool { return !d.LooksGenerated && !lasting[d.Key()] }
			return !slices.ContainsFunc(s.reference.Compare(outcome), isReal)
		}
		if err := r.waitFor(isAlike, r.timing.settled, s.allowing(max(r.timing.retry, r.timing.settled))); err != nil {
			return err
		}
		outcome.After = r.clock.state
		for _, d := range s.reference.Compare(outcome) {
			lasting[d.Key()] = !d.LooksGenerated
		}
		done(s, outcome)
	}
	return nil
}
