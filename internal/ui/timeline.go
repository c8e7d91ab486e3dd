package ui

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
)

const timelinePage = 100

// change is a write as the page shows it.
type change struct {
	manifest.Summary
	ID          int64          `json:"id"`
	Revision    int64          `json:"revision"`
	Time        time.Time      `json:"time"`
	Verb        string         `json:"verb"`
	Object      ref            `json:"object"`
	Subresource string         `json:"subresource"`
	Writer      history.Writer `json:"writer"`
	// Event is set if the object is one.
	Event *event         `json:"event,omitempty"`
	Diff  *manifest.Diff `json:"diff,omitempty"`
}

func changeOf(c *history.Change) change {
	shown := change{
		Summary: c.Summary(), ID: c.ID, Revision: c.Revision, Time: c.Time, Verb: "updated",
		Object: refOf(c.Key, c.Object()), Subresource: c.Subresource, Writer: c.Writer,
	}
	isDeleting := func(object []byte) bool { return gjson.GetBytes(object, "metadata.deletionTimestamp").Exists() }
	switch {
	case c.Before == nil:
		shown.Verb = "created"
	case c.After == nil:
		shown.Verb = "deleted"
	case isDeleting(c.After) && !isDeleting(c.Before):
		shown.Verb = "deleting"
	}
	if c.Resource == "events" {
		shown.Event = readEvent(c.Object())
	}
	return shown
}

// span says where the history begins.
type span struct {
	Since time.Time `json:"since"`
	// Dropped is false if that is the server's start.
	Dropped bool `json:"dropped"`
}

func spanOf(log history.Log, ofLeases bool) span {
	if ofLeases && !log.LeasesSince.IsZero() {
		return span{log.LeasesSince, true}
	}
	return span{log.Since, log.Dropped}
}

type timelineView struct {
	Changes []change `json:"changes"`
	Span    span     `json:"span"`
	// LeaseSpan can be shorter.
	LeaseSpan span `json:"leaseSpan"`
	// Latest is the ID to pause at, and Older the one at which the next page begins, or zero.
	Latest int64 `json:"latest"`
	Older  int64 `json:"older"`
	// Newer counts the changes since the pause, up to a page of them.
	Newer int `json:"newer"`
	// Diff is that of the open change, if it is still kept.
	Diff *manifest.Diff `json:"diff,omitempty"`

	// These are the choices of the filters.
	Kinds      []ref    `json:"kinds"`
	Namespaces []string `json:"namespaces"`
	Writers    []string `json:"writers"`
}

// timeline takes the filters resource, namespace, name, writer and heartbeats, and the IDs until and open.
func (v *viewer) timeline() (any, error) {
	log := v.log()
	view := timelineView{Changes: []change{}, Span: spanOf(log, false), LeaseSpan: spanOf(log, true), Latest: 1}
	until, open, wanted := cmp.Or(v.number("until"), log.LastID), v.number("open"), v.timelineFilter()
	kinds, namespaces, writers := map[string]ref{}, sets.New[string](), sets.New[string]()
	for _, c := range log.Changes {
		if !v.mayRead(c.Key) {
			continue
		}
		if _, known := kinds[c.Resource]; !known {
			kinds[c.Resource] = ref{Resource: c.Resource, Kind: refOf(c.Key, c.Object()).Kind}
		}
		namespaces.Insert(c.Namespace)
		writers.Insert(c.Writer.Manager, c.Writer.User)
		view.Latest = max(view.Latest, c.ID)
		if c.ID == open {
			view.Diff = new(c.Diff())
		}
		switch {
		case c.ID > until:
			if view.Newer < timelinePage && wanted(c) {
				view.Newer++
			}
		case view.Older != 0 || !wanted(c):
		case len(view.Changes) < timelinePage:
			view.Changes = append(view.Changes, changeOf(c))
		default:
			view.Older = c.ID
		}
	}
	view.Kinds = make([]ref, 0, len(kinds))
	for _, k := range kinds {
		view.Kinds = append(view.Kinds, k)
	}
	slices.SortFunc(view.Kinds, func(a, b ref) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Resource, b.Resource))
	})
	view.Namespaces, view.Writers = sets.List(namespaces.Delete("")), sets.List(writers.Delete(""))
	return view, nil
}

func (v *viewer) timelineFilter() func(*history.Change) bool {
	resource, namespace, writer := v.query.Get("resource"), v.query.Get("namespace"), v.query.Get("writer")
	name := strings.TrimSpace(v.query.Get("name"))
	withHeartbeats := v.query.Get("heartbeats") != "" || resource == history.Leases
	return func(c *history.Change) bool {
		return (resource == "" || c.Resource == resource) &&
			(namespace == "" || c.Namespace == namespace) &&
			(writer == "" || c.Writer.Manager == writer || c.Writer.User == writer) &&
			strings.Contains(c.Name, name) &&
			(withHeartbeats || !isHeartbeat(c))
	}
}
