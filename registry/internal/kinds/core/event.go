package core

import (
	"cmp"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// StoredEvents is the storage resource of both Event APIs.
const StoredEvents = "events"

func coreEvents() *kind.Kind {
	events := EventKind(kind.TypeOf[corev1.Event](corev1.SchemeGroupVersion, nil), "involvedObject",
		func(object kind.Object) *corev1.Event { return object.(*corev1.Event) })
	events.Fields = append(events.Fields,
		kind.Field{Name: "reportingComponent"},
		kind.Field{Name: "source", Paths: []string{"source.component", "reportingComponent"}})
	return events
}

// EventKind returns what both APIs share. subject is the API's name for the object that an event is about.
func EventKind(t kind.Type, subject string, asCore func(kind.Object) *corev1.Event) *kind.Kind {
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
