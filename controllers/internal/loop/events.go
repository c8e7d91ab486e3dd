package loop

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	recordutil "k8s.io/client-go/tools/record/util"
	"k8s.io/utils/clock"
)

// maxUnwritten bounds the Events that wait for one object. The correlator lets only 25 of a burst through anyway.
const maxUnwritten = 100

// Recorder reports Events. It never waits for them to be written.
type Recorder struct {
	// Source is who reports.
	Source corev1.EventSource
	// FieldPath is the part of the subject that is meant, if not all of it.
	FieldPath string
	// Action, if set, makes Events as the events.k8s.io API's clients do, such as the scheduler: with an eventTime and
	// a series in place of a source, timestamps and a count.
	Action string
	// Related is a second object that such an Event is about.
	Related *corev1.ObjectReference
	writer  *eventWriter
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
	if eventType == corev1.EventTypeNormal && r.writer.onlyWarnings {
		return
	}
	apiVersion, kind := subject.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	now := metav1.NewTime(r.writer.clock.Now())
	r.writer.enqueue(&corev1.Event{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cmp.Or(subject.GetNamespace(), metav1.NamespaceDefault),
			Name:      recordutil.GenerateEventName(subject.GetName(), now.UnixNano()),
		},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: apiVersion, Kind: kind, Namespace: subject.GetNamespace(), Name: subject.GetName(),
			UID: subject.GetUID(), ResourceVersion: subject.GetResourceVersion(), FieldPath: r.FieldPath,
		},
		Type: eventType, Reason: reason, Message: message, Count: 1, FirstTimestamp: now, LastTimestamp: now,
		Source: r.Source, ReportingController: r.Source.Component, ReportingInstance: r.Source.Host,
		Action: r.Action, Related: r.Related,
	})
}

// eventWriter writes each object's Events in order, and those of different objects concurrently.
type eventWriter struct {
	events       Client[*corev1.Event]
	queue        *Queue[types.UID]
	clock        uniqueClock
	onlyWarnings bool
	// The correlators count repeats and drop floods. That of series does not combine similar Events.
	counts, series *record.EventCorrelator

	mu        sync.Mutex
	unwritten map[types.UID][]*corev1.Event
}

func newEventWriter(mgr *Manager) *eventWriter {
	w := &eventWriter{events: For[*corev1.Event](mgr), unwritten: map[types.UID][]*corev1.Event{}}
	w.onlyWarnings = mgr.OnlyWarnings
	w.counts = record.NewEventCorrelator(&w.clock)
	w.series = record.NewEventCorrelatorWithOptions(record.CorrelatorOptions{MaxEvents: math.MaxInt32})
	w.queue = newQueue(mgr, "events", func(ctx context.Context, subject types.UID) error {
		w.mu.Lock()
		events := w.unwritten[subject]
		delete(w.unwritten, subject)
		w.mu.Unlock()
		for _, event := range events {
			if err := w.write(ctx, event); err != nil {
				mgr.Log.Debug("an Event was not recorded", zap.String("reason", event.Reason), zap.Error(err))
			}
		}
		return nil
	})
	return w
}

func (w *eventWriter) enqueue(event *corev1.Event) {
	subject := event.InvolvedObject.UID
	w.mu.Lock()
	if len(w.unwritten[subject]) < maxUnwritten {
		w.unwritten[subject] = append(w.unwritten[subject], event)
	}
	w.mu.Unlock()
	w.queue.Add(subject)
}

func (w *eventWriter) write(ctx context.Context, event *corev1.Event) error {
	correlator := w.counts
	if event.Action != "" {
		correlator = w.series
	}
	result, err := correlator.EventCorrelate(event)
	if err != nil || result.Skip {
		return err
	}
	event = result.Event
	isRepeat := event.Count > 1
	patch := map[string]any{"count": event.Count, "lastTimestamp": event.LastTimestamp, "message": event.Message}
	if event.Action != "" {
		toSeries(event)
		patch = map[string]any{"series": event.Series}
	}
	if isRepeat {
		if err := w.events.Patch(ctx, KeyOf(event), patch); !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err = w.events.Create(ctx, event)
	return err
}

// toSeries moves an Event's source, times and count to the fields of the events.k8s.io API.
func toSeries(event *corev1.Event) {
	event.EventTime = metav1.NewMicroTime(event.FirstTimestamp.Time)
	event.ReportingInstance = cmp.Or(event.ReportingInstance, event.ReportingController+"-mini-apiserver")
	if event.Count > 1 {
		event.Series = &corev1.EventSeries{Count: event.Count, LastObservedTime: metav1.NewMicroTime(event.LastTimestamp.Time)}
	}
	event.Source, event.Count = corev1.EventSource{}, 0
	event.FirstTimestamp, event.LastTimestamp = metav1.Time{}, metav1.Time{}
}

// uniqueClock never gives the same time twice. Events are named by the time, which in a test may stand still.
type uniqueClock struct {
	clock.RealClock
	mu   sync.Mutex
	last int64
}

func (c *uniqueClock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.last = max(c.last+1, time.Now().UnixNano())
	return time.Unix(0, c.last)
}
