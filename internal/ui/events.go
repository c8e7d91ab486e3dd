package ui

import (
	"cmp"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// event is an Event as the page shows it.
type event struct {
	Type    string    `json:"type"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Source  string    `json:"source"`
	Count   int32     `json:"count"`
	Time    time.Time `json:"time"`

	about    ref
	aboutUID string
	revision int64
}

func readEvent(object []byte) *event {
	var e corev1.Event
	_ = codec.Pick(object, &e) // it was stored from this type
	series, subject := apiutil.Deref(e.Series), e.InvolvedObject
	return &event{
		Type: e.Type, Reason: manifest.Redact(e.Reason), Message: manifest.Shorten(manifest.Redact(e.Message), 2000),
		Source: cmp.Or(e.Source.Component, e.ReportingController), Count: max(series.Count, e.Count, 1),
		Time:  cmp.Or(series.LastObservedTime.Time, e.LastTimestamp.Time, e.EventTime.Time, e.CreationTimestamp.Time),
		about: ref{Kind: subject.Kind, Namespace: subject.Namespace, Name: subject.Name}, aboutUID: string(subject.UID),
	}
}

type (
	eventSlot   struct{}
	subjectSlot struct{}
)

// eventsNaming returns the Events about anything of a name. It decodes no others: there are several for each pod.
func (v *viewer) eventsNaming(namespace, name string) (events []*event) {
	if v.events[namespace] == nil {
		byName := map[string][]*storage.Record{}
		for record := range v.records("events", namespace) {
			subject, _ := storage.Derive(record, subjectSlot{}, nil, func() (string, error) {
				return gjson.GetBytes(record.Value, "involvedObject.name").Str, nil
			})
			byName[subject] = append(byName[subject], record)
		}
		v.events[namespace] = byName
	}
	for _, record := range v.events[namespace][name] {
		e, _ := storage.Derive(record, eventSlot{}, nil, func() (*event, error) {
			e := readEvent(record.Value)
			e.revision = record.Revision
			return e, nil
		})
		events = append(events, e)
	}
	return events
}

// eventsAbout returns an object's Events, newest first. Given a uid, it leaves out those of a namesake.
func (v *viewer) eventsAbout(object ref, uid string) []*event {
	events := slices.DeleteFunc(v.eventsNaming(object.Namespace, object.Name), func(e *event) bool {
		// Kubelets give a node's name for its uid.
		isSame := uid == "" || slices.Contains([]string{"", uid, object.Name}, e.aboutUID)
		return !isSame || e.about.Kind != object.Kind || object.Namespace != "" && e.about.Namespace != object.Namespace
	})
	slices.SortFunc(events, func(a, b *event) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.revision, a.revision))
	})
	return events
}
