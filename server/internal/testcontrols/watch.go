package testcontrols

import (
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server/internal/api"
)

// afflictWatch needs the lock of faults.
func (c *Controls) afflictWatch(x *exchange, r *rule) {
	c.amend(x.logged, func(e *entry) { e.Fault = r.Effect })
	switch r.Effect {
	case HoldEvents:
		x.holds = append(x.holds, r)
		return
	case ExpireHistory:
		x.ending = apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", x.resumesFrom, r.revision))
		c.addRemark(x, "is ended with 410 Expired")
	default:
		x.ending = io.EOF
		c.addRemark(x, "is dropped")
	}
	x.cancel()
}

// Events applies the faults to the events of a watch whose request has passed [Controls.Intercept].
// Events that are held when the watch ends are never sent, so the client's next watch begins with them.
func (c *Controls) Events(next api.NextEvents) api.NextEvents {
	listed := false
	return func(ctx context.Context) ([]registry.Event, error) {
		x := exchangeOf(ctx)
		events, err := next(ctx)
		if x.listsFirst && !listed { // holding these would give a cache that is empty, rather than stale
			listed = slices.ContainsFunc(events, func(e registry.Event) bool { return e.Type == watch.Bookmark })
		} else if len(events) > 0 && events[0].Type != watch.Bookmark && !c.hold(ctx, x, events[0]) {
			events, err = nil, io.EOF
		}
		c.faults.mu.Lock()
		defer c.faults.mu.Unlock()
		if x.ending != nil {
			return nil, x.ending
		}
		return events, err
	}
}

// hold waits for the rules that hold a watch's events. It reports false if the watch ended first.
func (c *Controls) hold(ctx context.Context, x *exchange, first registry.Event) bool {
	c.faults.mu.Lock()
	holds := slices.DeleteFunc(slices.Clone(x.holds), func(r *rule) bool { return !slices.Contains(c.rules, r) })
	c.faults.mu.Unlock()
	for _, r := range holds {
		c.addRemark(x, fmt.Sprintf("is held back, so its client does not see %s %s (version %s) or what follows",
			first.Type, printable(joinPath(first.Object.Namespace(), first.Object.Name())), first.Object.ResourceVersion()))
		if !r.wait(ctx) {
			return false
		}
		c.addRemark(x, "goes on")
	}
	return true
}
