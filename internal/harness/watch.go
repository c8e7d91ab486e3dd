package harness

import (
	"context"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// goesOn is the note for the end of a hold.
const goesOn = "goes on"

// hitWatch applies a fault to a watch. It needs the lock of faults.
func (h *Harness) hitWatch(x *request, r *activeFault) {
	h.setFault(x, r.Effect)
	switch r.Effect {
	case HoldEvents:
		x.holds = append(x.holds, r)
	case ExpireHistory:
		h.addNote(x, "is ended with 410 Expired")
		x.expire(r.revision)
	default:
		h.addNote(x, "is dropped")
		x.endWatch(io.EOF)
	}
}

// expire ends a watch as if the history before a revision were gone.
func (x *request) expire(revision int64) {
	x.endWatch(apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d (%d)", x.resumesFrom, revision)))
}

// faultyWatch applies the faults to the events of a watch. Events that are held when it ends are never sent,
// so the client's next watch begins with them.
type faultyWatch struct {
	registry.Watcher
	harness *Harness
	request *request
	listed  bool
}

func (w *faultyWatch) Next(ctx context.Context) ([]registry.Event, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(w.request.watching, cancel)()

	events, err := w.Watcher.Next(ctx)
	if w.request.initialEvents && !w.listed { // holding these would give a cache that is empty, rather than stale
		w.listed = slices.ContainsFunc(events, func(e registry.Event) bool { return e.Type == watch.Bookmark })
	} else if len(events) > 0 && events[0].Type != watch.Bookmark && !w.hold(ctx, events[0]) {
		events, err = nil, io.EOF
	}
	if ending := context.Cause(w.request.watching); ending != nil {
		return nil, ending
	}
	return events, err
}

func (w *faultyWatch) Stop() {
	w.Watcher.Stop()
	w.harness.forgetWatch(w.request)
}

// hold waits for the faults that hold the events. It reports false if the watch ended first.
func (w *faultyWatch) hold(ctx context.Context, first registry.Event) bool {
	h, x := w.harness, w.request
	h.faults.mu.Lock()
	holds := slices.DeleteFunc(slices.Clone(x.holds), func(r *activeFault) bool { return !slices.Contains(h.active, r) })
	h.faults.mu.Unlock()
	for _, r := range holds {
		h.addNote(x, fmt.Sprintf("is held back, so its client does not see %s %s (version %s) or what follows",
			first.Type, sysutil.Printable(joinPath(first.Object.Namespace(), first.Object.Name())), first.Object.ResourceVersion()))
		if !r.wait(ctx) {
			return false
		}
		h.addNote(x, goesOn)
	}
	return true
}
