// Package events holds the kinds of events.k8s.io: Event, which is a view of core/v1's Event.
package events

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/core"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{events()}}
}

func events() *kind.Kind {
	events := core.EventKind(kind.TypeOf[eventsv1.Event](eventsv1.SchemeGroupVersion, nil), "regarding", asCoreEvent)
	events.Fields = append(events.Fields, kind.Field{Name: "reportingController", Paths: []string{"reportingComponent"}})
	events.View = &kind.View{
		Resource: core.StoredEvents,
		Serve: func(_ context.Context, _ kind.Cluster, stored []byte) (kind.Object, error) {
			var event corev1.Event
			err := kind.Decode(stored, &event)
			return asGroupEvent(&event), err
		},
		Store: func(_ context.Context, _ kind.Cluster, object kind.Object) (kind.Object, error) {
			return asCoreEvent(object), nil
		},
	}
	return events
}

func asCoreEvent(object kind.Object) *corev1.Event {
	e := object.(*eventsv1.Event)
	event := &corev1.Event{
		ObjectMeta: e.ObjectMeta, InvolvedObject: e.Regarding, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Message: e.Note,
		EventTime: e.EventTime, Series: (*corev1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		Source: e.DeprecatedSource, Count: e.DeprecatedCount,
		FirstTimestamp: e.DeprecatedFirstTimestamp, LastTimestamp: e.DeprecatedLastTimestamp,
	}
	event.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Event"))
	return event
}

func asGroupEvent(e *corev1.Event) *eventsv1.Event {
	event := &eventsv1.Event{
		ObjectMeta: e.ObjectMeta, Regarding: e.InvolvedObject, Related: e.Related,
		Type: e.Type, Reason: e.Reason, Action: e.Action, Note: e.Message,
		EventTime: e.EventTime, Series: (*eventsv1.EventSeries)(e.Series),
		ReportingController: e.ReportingController, ReportingInstance: e.ReportingInstance,
		DeprecatedSource: e.Source, DeprecatedCount: e.Count,
		DeprecatedFirstTimestamp: e.FirstTimestamp, DeprecatedLastTimestamp: e.LastTimestamp,
	}
	event.SetGroupVersionKind(eventsv1.SchemeGroupVersion.WithKind("Event"))
	return event
}
