package core

import (
	"cmp"
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const storedEvents = "events"

func coreEvents() *kind.Kind {
	events := eventKind(kind.TypeOf[corev1.Event](corev1.SchemeGroupVersion, nil), "involvedObject",
		func(object kind.Object) *corev1.Event { return object.(*corev1.Event) })
	events.Fields = append(events.Fields,
		kind.Field{Name: "reportingComponent"},
		kind.Field{Name: "source", Paths: []string{"source.component", "reportingComponent"}})
	return events
}

// groupEvents is the events.k8s.io view of the same objects.
func groupEvents() *kind.Kind {
	events := eventKind(kind.TypeOf[eventsv1.Event](eventsv1.SchemeGroupVersion, nil), "regarding", asCoreEvent)
	events.Fields = append(events.Fields, kind.Field{Name: "reportingController", Paths: []string{"reportingComponent"}})
	events.View = &kind.View{
		Resource: storedEvents,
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

// eventKind returns what both APIs share. subject is the API's name for the object that an event is about.
func eventKind(t kind.Type, subject string, asCore func(kind.Object) *corev1.Event) *kind.Kind {
	fields := []kind.Field{{Name: "reason"}, {Name: "type"}}
	for _, name := range []string{"kind", "namespace", "name", "uid", "apiVersion", "resourceVersion", "fieldPath"} {
		fields = append(fields, kind.Field{Name: subject + "." + name, Paths: []string{"involvedObject." + name}})
	}
	table := eventTable()
	for i, column := range table.Columns {
		table.Columns[i].Cell = func(object kind.Object) any { return column.Cell(asCore(object)) }
	}
	return &kind.Kind{
		Type:       t,
		Plural:     "events",
		ShortNames: []string{"ev"},
		Namespaced: true,
		Strategy:   kind.Strategy{Prepare: noteEventWrite, CreatedByUpdate: true},
		Deletion:   kind.Deletion{Release: forgetEventWrite, IgnoresPropagation: true},
		Fields:     fields,
		Table:      table,
	}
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

func eventTable() kind.Table {
	return kind.Table{Columns: []kind.Column{
		kind.Cells("Last Seen", "Time since the latest occurrence.", lastSeen),
		kind.Cells("Type", "Normal or Warning.", func(e *corev1.Event) string { return e.Type }),
		kind.Cells("Reason", "The cause, in a word.", func(e *corev1.Event) string { return e.Reason }),
		kind.Cells("Object", "What the event is about.", func(e *corev1.Event) string {
			return joinIfSet(strings.ToLower(e.InvolvedObject.Kind), "/", e.InvolvedObject.Name)
		}),
		kind.Cells("Subobject", "The part of the object.", func(e *corev1.Event) string { return e.InvolvedObject.FieldPath }).Wide(),
		kind.Cells("Source", "Who reported it.", func(e *corev1.Event) string {
			return joinIfSet(cmp.Or(e.Source.Component, e.ReportingController), ", ", cmp.Or(e.Source.Host, e.ReportingInstance))
		}).Wide(),
		kind.Cells("Message", "What happened.", func(e *corev1.Event) string { return strings.TrimSpace(e.Message) }),
		kind.Cells("First Seen", "Time since the first occurrence.", firstSeen).Wide(),
		kind.Cells("Count", "The number of occurrences.", func(e *corev1.Event) int64 {
			if e.Series != nil {
				return int64(e.Series.Count)
			}
			return int64(cmp.Or(e.Count, 1))
		}).As("string").Wide(),
		kind.NameColumn().Wide(),
	}}
}

func firstSeen(event *corev1.Event) string {
	if event.FirstTimestamp.IsZero() {
		return kind.Since(event.EventTime.Time)
	}
	return kind.Since(event.FirstTimestamp.Time)
}

func lastSeen(event *corev1.Event) string {
	switch {
	case event.Series != nil:
		return kind.Since(event.Series.LastObservedTime.Time)
	case event.LastTimestamp.IsZero():
		return firstSeen(event)
	}
	return kind.Since(event.LastTimestamp.Time)
}

func joinIfSet(text, separator, optional string) string {
	if optional == "" {
		return text
	}
	return text + separator + optional
}
