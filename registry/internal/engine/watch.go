package engine

import (
	"context"
	"errors"
	"io"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/watch"
)

const (
	bookmarkInterval    = time.Minute
	initialEventsAtOnce = 256
)

// Event is one thing that a watch reports. Its type is never Error.
type Event struct {
	Type   apiwatch.EventType
	Object Object
}

// Watch is a stream of events. It has one reader, who must stop it.
type Watch struct {
	selected *selection
	changes  *watch.Subscription[*storage.Record]
	// crd follows the CRD of a custom resource, and is nil for other kinds.
	crd       *watch.Subscription[*storage.Record]
	bookmarks *time.Ticker // nil unless the client wants them

	initial      []*storage.Record // yet to be sent
	closeInitial bool              // with a bookmark
	revision     int64             // up to which the client has all, once initial is sent
	ended        error
}

// Watch follows the objects that the options select.
func (e *Engine) Watch(ctx context.Context, request Request, options metav1.ListOptions) (*Watch, error) {
	before := e.store.Revision()
	c, err := e.begin(ctx, request, "watch")
	if err != nil {
		return nil, err
	}
	options.Watch = true
	w := &Watch{}
	if w.selected, err = c.newSelection(options); err != nil {
		return nil, err
	}
	if w.revision, err = parseVersion(options.ResourceVersion); err != nil {
		return nil, err
	}

	if sendInitial := ptr.Deref(options.SendInitialEvents, w.revision == 0); sendInitial || w.revision == 0 {
		if _, w.ended = c.reach(options.ResourceVersion); w.ended != nil {
			return w, nil
		}
		var view storage.View
		view, w.changes = e.store.Follow(w.selected.within)
		w.revision = view.Revision
		if sendInitial {
			w.initial = slices.Collect(view.All())
			w.closeInitial = options.SendInitialEvents != nil && options.AllowWatchBookmarks
		}
	} else if w.changes, err = e.store.Subscribe(w.selected.within, w.revision); err != nil {
		w.ended = errTooOld(w.revision) // reported in the stream, as a real server does
		return w, nil
	}
	if custom := c.Kind.Custom; custom != nil {
		crd := storage.Range{Resource: custom.CRD.Resource, Name: custom.CRD.Name}
		if w.crd, err = e.store.Subscribe(crd, before); err != nil {
			w.ended = io.EOF
		}
	}
	if options.AllowWatchBookmarks {
		w.bookmarks = time.NewTicker(bookmarkInterval)
	}
	return w, nil
}

// Stop frees the watch.
func (w *Watch) Stop() {
	if w.changes != nil {
		w.changes.Close()
	}
	if w.crd != nil {
		w.crd.Close()
	}
	if w.bookmarks != nil {
		w.bookmarks.Stop()
	}
}

// Next waits for events. io.EOF means that the stream is over and can be resumed from its last event:
// ctx has ended, the reader fell too far behind, or the kind's CRD changed.
func (w *Watch) Next(ctx context.Context) (events []Event, err error) {
	for len(events) == 0 && err == nil {
		switch {
		case w.ended != nil:
			err = w.ended
		case len(w.initial) > 0 || w.closeInitial:
			events, err = w.nextInitial()
		default:
			events, err = w.nextChanges(ctx)
		}
	}
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() != nil {
		err = io.EOF // the watch's time ran out in a conversion webhook, and the client can resume
	}
	if err != nil {
		w.ended = err // going on would leave a gap
	}
	return events, err
}

func (w *Watch) nextInitial() (events []Event, err error) {
	batch := w.initial[:min(len(w.initial), initialEventsAtOnce)]
	for _, record := range batch {
		if events, err = w.appendEvent(events, &watch.Change[*storage.Record]{Value: record}); err != nil {
			return nil, err
		}
	}
	if w.initial = w.initial[len(batch):]; len(w.initial) > 0 {
		return events, nil
	}
	w.initial = nil
	if !w.closeInitial {
		return events, nil
	}
	w.closeInitial = false
	return w.appendBookmark(events, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
}

func (w *Watch) nextChanges(ctx context.Context) (events []Event, err error) {
	var tick <-chan time.Time
	if w.bookmarks != nil {
		tick = w.bookmarks.C
	}
	var redefined <-chan struct{}
	if w.crd != nil {
		redefined = w.crd.Ready()
	}
	c, wantsBookmark := w.selected.call, false
	select {
	case <-w.changes.Ready():
	case <-tick:
		wantsBookmark = true
	case <-ctx.Done():
		w.ended, wantsBookmark = io.EOF, w.bookmarks != nil
	case <-redefined:
		if _, err := w.crd.Take(); err != nil || c.engine.kind(c.Kind.Resource()) != c.Kind {
			w.ended = io.EOF
		}
	}

	// Read before the changes are taken, so that a bookmark cannot overtake one of them.
	reached := c.engine.store.Revision()
	changes, err := w.changes.Take()
	if errors.Is(err, watch.ErrExpired) {
		return nil, errTooOld(w.revision)
	} else if err != nil {
		return nil, io.EOF
	}
	events = make([]Event, 0, len(changes))
	for _, change := range changes {
		if events, err = w.appendEvent(events, change); err != nil {
			return nil, err
		}
		w.revision = change.Revision
	}
	if w.revision = max(w.revision, reached); wantsBookmark {
		return w.appendBookmark(events, nil)
	}
	return events, nil
}

// appendEvent adds what a change looks like through the selection, if anything.
func (w *Watch) appendEvent(events []Event, change *watch.Change[*storage.Record]) ([]Event, error) {
	is, isErr := w.selected.matches(change.Value)
	was, wasErr := w.selected.matches(change.Previous)
	if err := errors.Join(isErr, wasErr); err != nil || !is && !was {
		return events, err
	}
	if !is {
		last, err := w.selected.call.serve(change.Previous)
		if err != nil {
			return nil, err
		}
		return append(events, Event{apiwatch.Deleted, last.at(change.Revision)}), nil
	}
	object, err := w.selected.call.serve(change.Value)
	if was {
		return append(events, Event{apiwatch.Modified, object}), err
	}
	return append(events, Event{apiwatch.Added, object}), err
}

func (w *Watch) appendBookmark(events []Event, annotations map[string]string) ([]Event, error) {
	k := w.selected.call.Kind
	marker := formOf(k).empty()
	marker.SetResourceVersion(strconv.FormatInt(w.revision, 10))
	marker.SetAnnotations(annotations)
	object, err := newObject(k, marker)
	return append(events, Event{apiwatch.Bookmark, object}), err
}
