package ui

import (
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

type objectView struct {
	withStatus
	Created time.Time         `json:"created,omitzero"`
	Labels  map[string]string `json:"labels"`
	// Node is that of a pod.
	Node string `json:"node"`
	// Deletion is set if the object is gone. The rest then shows how it last was.
	Deletion    *change    `json:"deletion,omitempty"`
	Problems    []*problem `json:"problems"`
	EventCount  int        `json:"eventCount"`
	ChangeCount int        `json:"changeCount"`

	// Only those of the tab that is asked for are set.
	YAML     []string           `json:"yaml,omitzero"`
	Managers []manifest.Manager `json:"managers,omitzero"`
	Owners   [][]int            `json:"owners,omitzero"`
	Events   []*event           `json:"events,omitzero"`
	Tree     []relative         `json:"tree,omitzero"`
	Changes  []change           `json:"changes,omitzero"`
	Span     *span              `json:"span,omitempty"`
	Paging   *paging            `json:"paging,omitempty"`
}

// object takes resource, namespace, name and tab, and for some tabs page and heartbeats.
func (v *viewer) object() (any, error) {
	key := storage.Key{Resource: v.query.Get("resource"), Namespace: v.query.Get("namespace")}
	key.Name = v.query.Get("name")
	if key.Name == "" {
		return nil, apierrors.NewBadRequest("the address names no object")
	}
	if err := v.checkGet(key); err != nil {
		return nil, err
	}
	changes := slices.DeleteFunc(slices.Clone(v.log().Changes), func(c *history.Change) bool { return c.Key != key })
	view := &objectView{}
	object, err := v.fetch(key)
	if apierrors.IsNotFound(err) && len(changes) > 0 && changes[0].After == nil {
		object, view.Deletion = changes[0].Before, new(changeOf(changes[0]))
	} else if err != nil {
		return nil, err
	}
	if v.query.Get("heartbeats") == "" && key.Resource != history.Leases {
		changes = slices.DeleteFunc(changes, isHeartbeat)
	}

	record := &storage.Record{Key: key, Value: object}
	f := factsOf(record)
	view.Object, view.Status, view.Created, view.Node = refOf(key, object), f.status, f.created, f.node
	view.Labels = pick[metadata](object, "metadata").Labels
	isThis := func(other storage.Key) bool { return other == key }
	problems := slices.Concat(v.refusals(isThis), v.fights(isThis))
	if view.Deletion != nil {
		view.Status = status{Text: "Deleted"}
	} else if own := v.problemOf(record); own != nil {
		problems = slices.Insert(problems, 0, own)
	}
	view.Problems = v.explain(first(problems, 5))
	events := v.eventsAbout(view.Object, f.uid)
	view.EventCount, view.ChangeCount = len(events), len(changes)

	switch v.query.Get("tab") {
	case "events":
		shown, paging := pageOf(v, events, 100)
		view.Events, view.Paging = first(shown, len(shown)), &paging
	case "owners":
		view.Tree = v.family(record)
	case "history":
		view.fillHistory(v, changes)
	case "managers":
		view.YAML = manifest.Parse(object).YAML()
		view.Managers, view.Owners = manifest.Managers(object, view.YAML)
	default:
		view.YAML = manifest.Parse(object).YAML()
	}
	return view, nil
}

// fetch returns an object as it is served. Going by the kinds keeps the store's private keys out of reach.
func (v *viewer) fetch(key storage.Key) ([]byte, error) {
	k, err := v.kindOf(key.Resource)
	if err != nil {
		return nil, err
	}
	if k.Namespaced != (key.Namespace != "") {
		return nil, apierrors.NewNotFound(schema.ParseGroupResource(key.Resource), key.Name)
	}
	response, err := v.registry.Get(v.ctx, v.request(k, key.Namespace, key.Name), metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return response.Object.AppendJSON(nil), nil
}

func (view *objectView) fillHistory(v *viewer, changes []*history.Change) {
	shown, paging := pageOf(v, changes, 15)
	view.Changes, view.Paging = []change{}, &paging
	view.Span = new(spanOf(v.log(), view.Object.Resource == history.Leases))
	for _, c := range shown {
		entry := changeOf(c)
		entry.Diff = new(c.Diff())
		view.Changes = append(view.Changes, entry)
	}
}
