package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
)

// pair is the two clusters. In virtual time its waits can all be zero.
type pair struct {
	// quietBeats without a change mean that a cluster has settled, but for its timers.
	quietBeats int
	// patience outlasts those timers.
	patience time.Duration
	// afterglow is how long the last state has to hold, so that slow controllers have their say.
	afterglow time.Duration

	reference, ours cluster
	spaces          atomic.Int32
}

func (p *pair) connect(ctx context.Context, reference, ours *rest.Config) error {
	withBeats := p.quietBeats > 0
	return errors.Join(p.reference.connect(ctx, reference, withBeats), p.ours.connect(ctx, ours, withBeats))
}

func (p *pair) close() {
	p.reference.close()
	p.ours.close()
}

// play returns the first difference, or nil, and the steps that led to it.
func (p *pair) play(steps []step) (taken []step, lines []string) {
	name := fmt.Sprint("s", p.spaces.Add(1))
	reference, ours := p.reference.newSpace(name), p.ours.newSpace(name)
	for i, step := range slices.Concat([]step{createNamespace()}, steps) {
		realErr, ourErr := step.do(reference), step.do(ours)
		if (realErr == nil) != (ourErr == nil) || apierrors.ReasonForError(realErr) != apierrors.ReasonForError(ourErr) {
			return steps[:i], []string{fmt.Sprint("real: ", realErr), fmt.Sprint("ours: ", ourErr)}
		}
		if lines := p.settle(reference, ours, 0, false); lines != nil {
			return steps[:i], lines
		}
	}
	return steps, p.settle(reference, ours, p.afterglow, true)
}

// settle waits until both sides are quiet and alike, and otherwise returns their difference.
func (p *pair) settle(reference, ours *space, atLeast time.Duration, withEvents bool) (lines []string) {
	began := time.Now()
	var compared time.Time
	err := wait.PollUntilContextCancel(ours.ctx, beatInterval, false, func(context.Context) (bool, error) {
		waited := time.Since(began) - atLeast
		if min(reference.quietBeats(), ours.quietBeats()) < p.quietBeats {
			if waited > 4*p.patience {
				return false, errors.New("a side never settles")
			}
			return false, nil
		}
		if waited < 0 || time.Since(compared) < waited/4 { // comparing is costly
			return false, nil
		}
		compared = time.Now()
		lines = difference(reference.state(withEvents), ours.state(withEvents))
		return lines == nil || waited > p.patience, nil
	})
	if err != nil {
		return append(lines, err.Error())
	}
	return lines
}

// shrink returns fewer steps that still end in a difference, and that difference. It is nil if none came again.
func (p *pair) shrink(steps []step) ([]step, []string) {
	steps, lines := p.play(steps)
	for lines != nil && p.ours.ctx.Err() == nil {
		// Plays mostly wait, so all that lack one step run at once.
		shorter, differences := make([][]step, len(steps)), make([][]string, len(steps))
		var plays sync.WaitGroup
		for i := range steps {
			plays.Go(func() { shorter[i], differences[i] = p.play(slices.Delete(slices.Clone(steps), i, i+1)) })
		}
		plays.Wait()
		var needed []step
		best := -1
		for i := range steps {
			if differences[i] == nil {
				needed = append(needed, steps[i])
			} else if best < 0 || len(shorter[i]) < len(shorter[best]) {
				best = i
			}
		}
		if best < 0 {
			break
		}
		if steps, lines = p.play(needed); lines == nil { // the others are not all needless together
			steps, lines = shorter[best], differences[best]
		}
	}
	return steps, lines
}
