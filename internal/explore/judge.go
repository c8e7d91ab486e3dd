package explore

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
)

// control is a run without a fault. What differs in it is not the fault's doing.
type control struct {
	step *step
	kind controlKind
}

type controlKind int

const (
	// stepAlone starts the controller on the state before the step, and noStep on the state after it.
	stepAlone controlKind = iota
	noStep
	// noRestart takes one controller through all the steps so far.
	noRestart
)

// try runs a plan and reports it. An error ends the exploration.
func (e *explorer) try(p *plan) error {
	if p.skip != "" {
		e.skip(p, p.skip)
		return nil
	}
	err := e.judge(p)
	var skip skipError
	var refused *refusedError
	switch {
	case err != nil && e.ctx.Err() != nil && p.isSuspect:
		e.skip(p, context.Cause(e.ctx).Error()+" before a wrong state was confirmed, so these are worth another try")
		e.mu.Lock()
		e.unconfirmed = append(e.unconfirmed, p.name())
		e.mu.Unlock()
	case err != nil && e.ctx.Err() != nil:
		e.skip(p, context.Cause(e.ctx).Error())
	case errors.As(err, &skip), errors.As(err, &refused):
		e.skip(p, err.Error())
	case err != nil:
		return err
	}
	e.showProgress()
	return nil
}

// judge makes a finding only of differences that last, that the run without the fault lacks, and that come again.
func (e *explorer) judge(p *plan) error {
	first, err := e.execute(p, true)
	if err != nil {
		return err
	}
	if len(first.differences) > 0 && e.knownFinding(p, first.differences) == nil {
		p.isSuspect = true // as after a loop or an exit
		if first.differences, err = e.blame(p, first); err != nil {
			return err
		}
	}
	if len(first.differences) == 0 {
		e.pass(p)
		return nil
	}
	effect := effectOf(p, first.differences)
	if e.knownFinding(p, first.differences) == nil {
		if first.differences, err = e.repeat(p, first.differences); err != nil {
			return err
		}
	}
	e.addFinding(p, first, effect)
	return nil
}

// blame returns the differences that need the plan's fault.
//
// The undisturbed runs may all have ended before one of the controller's timers. So the run without the fault waits
// out a pause as long as the failed run had. If a mere restart brings a difference too, it may only have brought
// a pass forward, and that run waits with all its patience.
func (e *explorer) blame(p *plan, failed result) ([]oracle.Difference, error) {
	remaining := func() []oracle.Difference { return e.withoutExcused(p, slices.Clone(failed.differences)) }
	if err := e.runControl(p.control, e.timing.settled+failed.pause*5/4); err != nil {
		return nil, err
	}
	restart := control{p.step, noStep}
	if p.control == restart || len(remaining()) == 0 {
		return remaining(), nil
	}
	err := e.runControl(restart, e.timing.settled)
	if err == nil && slices.ContainsFunc(remaining(), func(d oracle.Difference) bool { return e.isExcused(restart, d) }) {
		err = e.runControl(p.control, e.timing.patience)
	}
	return remaining(), err
}

// repeat returns the differences that a plan causes a second time.
func (e *explorer) repeat(p *plan, differences []oracle.Difference) ([]oracle.Difference, error) {
	const attempts = 3 // a race may be lost only now and then
	for range attempts {
		again, err := e.execute(p, false)
		if skip := skipError(""); err != nil && !errors.As(err, &skip) {
			return nil, err
		}
		repeated := slices.DeleteFunc(slices.Clone(differences), func(d oracle.Difference) bool {
			isSame := func(other oracle.Difference) bool { return other.Key() == d.Key() }
			return !slices.ContainsFunc(again.differences, isSame)
		})
		if len(repeated) > 0 {
			return repeated, nil
		}
	}
	return nil, skipError("the plan ended otherwise once, in " + differences[0].Key() + ", but not in three more runs")
}

// runControl excuses what differs without a fault, after a period of quiet.
func (e *explorer) runControl(c control, quiet time.Duration) error {
	s := c.step
	p := during(s, Undisturbed, "", "", (*trial).startAndSend)
	switch c.kind {
	case noStep:
		p = after(s, Undisturbed, "", "", (*trial).startController)
	case noRestart:
		p.from, p.disturb = shifted(e.empty, replays+1), func(t *trial) error {
			return t.replay(e.steps[1:s.number+1], func(_ *step, outcome oracle.Outcome) { t.before = outcome.Before })
		}
	}
	disturb := p.disturb
	p.control, p.disturb = c, func(t *trial) error {
		if err := disturb(t); err != nil {
			return err
		}
		return t.settle(quiet)
	}
	outcome, err := e.execute(p, false)
	e.excuse(c, outcome.differences)
	return err
}

func (e *explorer) excuse(c control, differences []oracle.Difference) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.excused[c] == nil {
		e.excused[c] = map[string]bool{}
	}
	for _, d := range differences {
		e.excused[c][d.Key()] = true
	}
}

func (e *explorer) isExcused(c control, d oracle.Difference) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.excused[c][d.Key()]
}

// withoutExcused drops the differences that the user ignores, and those that have been seen without a fault.
func (e *explorer) withoutExcused(p *plan, differences []oracle.Difference) []oracle.Difference {
	return slices.DeleteFunc(differences, func(d oracle.Difference) bool {
		return e.isExcused(p.control, d) || e.isIgnored(p.kind, d.Key())
	})
}

// effectOf is what plans are grouped by. Those that may be intended are kept apart from the rest.
func effectOf(p *plan, differences []oracle.Difference) string {
	var keys []string
	if p.kind.mayBeIntended() {
		keys = append(keys, string(p.kind), p.child)
	}
	for _, d := range differences {
		keys = append(keys, d.Key())
		if d.Field == "" { // an object that is missing and one too many are not the same
			keys = append(keys, d.Got)
		}
	}
	return strings.Join(keys, "\n")
}

func (e *explorer) knownFinding(p *plan, differences []oracle.Difference) *Finding {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.findings[effectOf(p, differences)]
}
