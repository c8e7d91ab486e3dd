package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// When to stop waiting for quiet. Counts are needed beside the time, as a loop that never sleeps stops a virtual clock.
const (
	maxWritesOfOne = 100
	maxWrites      = 20_000
	maxPeriods     = 100
)

// ErrNotQuiet is wrapped by the report of [Harness.WaitQuiet].
var ErrNotQuiet = errors.New("the server does not go quiet")

// WaitQuiet returns once nothing but Leases has been written for a whole period. A write counts even if it fails
// or changes nothing.
func (h *Harness) WaitQuiet(ctx context.Context, period time.Duration) error {
	err := h.waitQuiet(ctx, period)
	if err == nil && h.endLag() { // the client has yet to act on the events that a crash held back
		return h.waitQuiet(ctx, period)
	}
	return err
}

func (r *record) waitQuiet(ctx context.Context, period time.Duration) error {
	if period <= 0 {
		return fmt.Errorf("the period of quiet, %v, is not positive", period)
	}
	start, quiet := time.Now(), time.NewTimer(period)
	defer quiet.Stop()
	r.mu.Lock()
	position := r.dropped + len(r.entries)
	r.mu.Unlock()

	writes, total := map[string][]*entry{}, 0
	for expired := false; ; {
		fresh, grown := r.writesAfter(&position)
		for _, e := range fresh {
			object := nameObject(withoutSubresource(e.Resource), e.Namespace, e.Name)
			writes[object] = append(writes[object], e)
			total++
			isHot := e.Name != "" && len(writes[object]) == maxWritesOfOne // creates without a name are of many objects
			if isHot || total == maxWrites || time.Since(start)/maxPeriods > period {
				return r.loopError(writes, time.Since(start))
			}
		}
		if len(fresh) > 0 {
			quiet.Reset(period)
		} else if expired {
			return nil
		}
		select {
		case <-grown:
			expired = false
		case <-quiet.C:
			expired = true
		case <-ctx.Done():
			if total > 0 {
				return r.loopError(writes, time.Since(start))
			}
			return fmt.Errorf("the wait for %v of quiet was cut short: %w", period, ctx.Err())
		}
	}
}

// writesAfter returns the writes beyond a position, which it advances, and a channel that the next entry closes.
func (r *record) writesAfter(position *int) (writes []*entry, grown <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, e := range r.entries[max(0, *position-r.dropped):] {
		// A client's writes count as requests. Those of the built-in controllers count only if they change something.
		counts := (e.kind == changeEntry) == (e.User == BuiltIn)
		if counts && isWrite(e.Verb) && !e.isHeartbeat() {
			writes = append(writes, e)
		}
	}
	*position = r.dropped + len(r.entries)
	if r.grown == nil {
		r.grown = make(chan struct{})
	}
	return writes, r.grown
}

// loopError names the object that was written most and its writers, and shows their latest writes.
func (r *record) loopError(writes map[string][]*entry, took time.Duration) error {
	const maxShown = 4
	r.mu.Lock()
	defer r.mu.Unlock()
	object := slices.MaxFunc(slices.Sorted(maps.Keys(writes)), func(a, b string) int { return cmp.Compare(len(writes[a]), len(writes[b])) })
	counts, isLooping := map[string]int{}, map[*entry]bool{}
	for _, e := range writes[object] {
		counts[e.writer()]++
		isLooping[e] = true
	}
	var writers []string
	for _, writer := range slices.Sorted(maps.Keys(counts)) {
		writers = append(writers, fmt.Sprintf("%s with %d", writer, counts[writer]))
	}
	verdict := "one writer loops: " + writers[0]
	if len(writers) > 1 {
		verdict = "these writers fight: " + strings.Join(writers, ", ")
	}

	latest := slices.DeleteFunc(slices.Clone(r.entries), func(e *entry) bool {
		isShown := isLooping[e.cause] || isLooping[e] && !e.changed // a request that made changes is shown by them
		return !isShown
	})
	var out strings.Builder
	for _, e := range latest[max(0, len(latest)-maxShown):] {
		r.print(&out, e)
	}
	return fmt.Errorf("%w: %s had %d writes in %v, and %s. The latest:\n%s",
		ErrNotQuiet, object, len(writes[object]), took.Round(time.Millisecond), verdict, &out)
}
