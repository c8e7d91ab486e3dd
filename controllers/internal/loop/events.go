package loop

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"
)

// As on a cluster, Events are a best effort: a backlog is dropped, and so is a flood about one object.
const (
	eventBacklog     = 1000
	eventsRemembered = 4096
	eventBurst       = 25
	eventRefill      = 5 * time.Minute
	longestEventStem = 236 // leaves room in a name for the time
)

// Recorder reports Events. It never waits for them to be written.
type Recorder struct {
	// Source is who reports.
	Source corev1.EventSource
	// FieldPath is the part of the subject that is meant, if not all of it.
	FieldPath string
	writer    *eventWriter
}

// Recorder returns the recorder of a component, such as "replicaset-controller". It is for set-up.
func (mgr *Manager) Recorder(component string) Recorder {
	return Recorder{Source: corev1.EventSource{Component: component}, writer: Shared(mgr, newEventWriter)}
}

// Normal reports something that went as it should.
func (r Recorder) Normal(subject Subject, reason, format string, args ...any) {
	r.Record(subject, corev1.EventTypeNormal, reason, fmt.Sprintf(format, args...))
}

// Warning reports something that did not.
func (r Recorder) Warning(subject Subject, reason, format string, args ...any) {
	r.Record(subject, corev1.EventTypeWarning, reason, fmt.Sprintf(format, args...))
}

// Record reports an Event of either type.
func (r Recorder) Record(subject Subject, eventType, reason, message string) {
	apiVersion, kind := subject.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(subject.GetNamespace(), metav1.NamespaceDefault)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: apiVersion, Kind: kind, Namespace: subject.GetNamespace(), Name: subject.GetName(),
			UID: subject.GetUID(), ResourceVersion: subject.GetResourceVersion(), FieldPath: r.FieldPath,
		},
		Type: eventType, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: r.Source, ReportingController: r.Source.Component, ReportingInstance: r.Source.Host,
	}
	select {
	case r.writer.backlog <- event:
	default: // the backlog is full
	}
}

type eventWriter struct {
	events    Client[*corev1.Event]
	backlog   chan *corev1.Event
	written   *lru.Cache // eventIdentity → eventSeries
	limiters  *lru.Cache // eventOrigin → *rate.Limiter
	lastStamp int64
}

type eventOrigin struct {
	subject              types.UID
	component, eventType string
}

type eventIdentity struct {
	eventOrigin
	fieldPath, reason, message string
}

type eventSeries struct {
	name  string
	first metav1.Time
	count int32
}

func newEventWriter(mgr *Manager) *eventWriter {
	w := &eventWriter{
		events: For[*corev1.Event](mgr), backlog: make(chan *corev1.Event, eventBacklog),
		written: lru.New(eventsRemembered), limiters: lru.New(eventsRemembered),
	}
	mgr.Go(func(ctx context.Context) {
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-w.backlog:
				if err := w.write(ctx, event); err != nil {
					mgr.Log.Debug("an Event was not recorded", zap.String("reason", event.Reason), zap.Error(err))
				}
			}
		}
	})
	return w
}

func (w *eventWriter) write(ctx context.Context, event *corev1.Event) error {
	origin := eventOrigin{event.InvolvedObject.UID, event.Source.Component, event.Type}
	if !w.allows(origin) {
		return nil
	}
	identity := eventIdentity{origin, event.InvolvedObject.FieldPath, event.Reason, event.Message}
	defer func() { w.written.Add(identity, eventSeries{event.Name, event.FirstTimestamp, event.Count}) }()
	if earlier, ok := w.written.Get(identity); ok {
		series := earlier.(eventSeries)
		event.Name, event.FirstTimestamp, event.Count = series.name, series.first, series.count+1
		err := w.events.Patch(ctx, KeyOf(event), map[string]any{"count": event.Count, "lastTimestamp": event.LastTimestamp})
		if !apierrors.IsNotFound(err) {
			return err
		}
	}
	w.lastStamp = max(w.lastStamp+1, time.Now().UnixNano()) // virtual time stands still
	stem := event.InvolvedObject.Name
	event.Name = fmt.Sprintf("%s.%x", strings.TrimRight(stem[:min(len(stem), longestEventStem)], ".-"), w.lastStamp)
	_, err := w.events.Create(ctx, event)
	return err
}

func (w *eventWriter) allows(origin eventOrigin) bool {
	limiter, known := w.limiters.Get(origin)
	if !known {
		limiter = rate.NewLimiter(rate.Every(eventRefill), eventBurst)
		w.limiters.Add(origin, limiter)
	}
	return limiter.(*rate.Limiter).Allow()
}
