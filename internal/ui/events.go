package ui

import (
	"cmp"
	"slices"
	"time"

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

type eventSlot struct{}

// eventsAbout returns an object's Events, newest first. Given a uid, it leaves out those of a namesake.
func (v *viewer) eventsAbout(object ref, uid string) []*event {
	byName := v.events[object.Namespace]
	if byName == nil {
		byName = map[string][]*event{}
		for record := range v.records("events", object.Namespace) {
			e, _ := storage.Derive(record, eventSlot{}, nil, func() (*event, error) {
				e := readEvent(record.Value)
				e.revision = record.Revision
				return e, nil
			})
			byName[e.about.Name] = append(byName[e.about.Name], e)
		}
		v.events[object.Namespace] = byName
	}
	events := slices.DeleteFunc(slices.Clone(byName[object.Name]), func(e *event) bool {
		// Kubelets give a node's name for its uid.
		isSame := uid == "" || slices.Contains([]string{"", uid, object.Name}, e.aboutUID)
		return !isSame || e.about.Kind != object.Kind || object.Namespace != "" && e.about.Namespace != object.Namespace
	})
	slices.SortFunc(events, func(a, b *event) int {
		return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.revision, a.revision))
	})
	return events
}
