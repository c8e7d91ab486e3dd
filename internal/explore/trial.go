package explore

import (
	"errors"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// trial is a run of a plan.
type trial struct {
	*run
	plan *plan
	// before is the state from which the step began.
	before oracle.State

	// The differences are worked out once for each revision.
	comparedAt int64
	found      []oracle.Difference
}

// result is how a trial ended. It has passed if there are no differences.
type result struct {
	differences []oracle.Difference
	// writes is the part of the timeline that explains them, and last the state that has them.
	writes string
	last   storage.Snapshot
	// pause is the longest time between two changes.
	pause time.Duration
}

// execute runs a plan once. If it is patient, it waits long for a wrong state that is not a known finding.
func (e *explorer) execute(p *plan, patient bool) (outcome result, err error) {
	err = e.withRun(p.from, func(r *run) error {
		t := &trial{run: r, plan: p, before: p.from.state}
		err := p.disturb(t)
		if err == nil {
			err = t.recover(patient)
		}
		differences, err := t.differencesAfter(err)
		if len(differences) > 0 {
			outcome = result{differences, r.writesTo(differences...), r.cluster.Snapshot(), r.clock.longestPause}
		}
		return err
	})
	return outcome, err
}

// recover leaves the controller alone. Only a wrong state waits long: silence alone could be a retry's back-off.
func (t *trial) recover(patient bool) error {
	s := t.plan.step
	t.tracker.traffic.endExcuse()
	if t.VirtualTime == nil && t.plan.yield != nil { // a virtual wait is no time to spare
		if err := t.waitFor(t.isRight, t.timing.brief, t.timing.settled); err != nil || t.isRight() {
			return err
		}
		t.plan.yield()
	}
	if err := t.waitFor(t.isRight, t.timing.brief, s.allowing(t.timing.retry)); err != nil || t.isRight() {
		return err
	}
	t.plan.isSuspect = true
	isDecided := func() bool { return t.isRight() || t.knownFinding(t.plan, t.differences()) != nil }
	if !patient || isDecided() {
		return nil
	}
	if t.VirtualTime == nil {
		t.progress("%s ends in another state; the controller has %v to mend it", t.plan.name(), t.timing.patience)
	}
	return t.waitFor(isDecided, t.timing.brief, s.allowing(t.timing.patience))
}

// differencesAfter makes a difference of a loop or an exit, and returns any other error.
func (t *trial) differencesAfter(err error) ([]oracle.Difference, error) {
	var loop *loopError
	var exit *exitError
	switch {
	case errors.As(err, &loop):
		return t.withoutExcused(t.plan, []oracle.Difference{loop.Difference}), nil
	case errors.As(err, &exit):
		ended := oracle.Difference{Object: controllerObject, Field: exitField, Got: exit.Error()}
		return t.withoutExcused(t.plan, []oracle.Difference{ended}), nil
	case err != nil:
		return nil, err
	default:
		return t.differences(), nil
	}
}

// Differences that are not in the state have these in place of a field.
const (
	loopField = "(loop)"
	exitField = "(exit)"
)

func (t *trial) isRight() bool { return len(t.differences()) == 0 }

func (t *trial) differences() []oracle.Difference {
	if t.comparedAt != t.clock.revision {
		t.comparedAt = t.clock.revision
		outcome := oracle.Outcome{Before: t.before, After: t.clock.state}
		t.found = t.withoutExcused(t.plan, t.plan.reference.Compare(outcome))
	}
	return t.found
}
