package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/manifest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

type objectsView struct {
	Kinds      []countedKind `json:"kinds"`
	Namespaces []string      `json:"namespaces"`
	Kind       kind          `json:"kind"`
	Columns    []column      `json:"columns"`
	Rows       []row         `json:"rows"`
	Paging     paging        `json:"paging"`
	// Error says why there is no table. The rest is still needed, to choose another.
	Error string `json:"error"`
}

type column struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	// Wide marks one that kubectl shows only with -o wide.
	Wide bool `json:"wide"`
}

type row struct {
	withStatus
	Cells []string `json:"cells"`
}

// objects takes resource, namespace, labels, search and page.
func (v *viewer) objects() (any, error) {
	view := &objectsView{Namespaces: v.namespaces(), Columns: []column{}, Rows: []row{}}
	counted := view.Namespaces
	if namespace := v.query.Get("namespace"); namespace != "" {
		counted = []string{namespace}
	}
	view.Kinds = v.readableKinds(counted)
	resource := v.query.Get("resource")
	hasPods := slices.ContainsFunc(view.Kinds, func(k countedKind) bool { return k.Resource == "pods" })
	if resource == "" && len(view.Kinds) > 0 && !hasPods {
		resource = view.Kinds[0].Resource
	}
	view.Kind.Resource = cmp.Or(resource, "pods")
	if err := v.fillTable(view); err != nil {
		view.Error = manifest.Redact(wire.StatusOf(err).Message)
	}
	return view, nil
}

func (v *viewer) fillTable(view *objectsView) error {
	k, err := v.kindOf(view.Kind.Resource)
	if err != nil {
		return err
	}
	view.Kind = k
	collection := storage.Key{Resource: k.Resource}
	if k.Namespaced {
		collection.Namespace = v.query.Get("namespace")
	}
	if !slices.ContainsFunc(view.Kinds, func(readable countedKind) bool { return readable.Resource == k.Resource }) {
		return v.registry.Authorize(v.ctx, v.access("list", collection))
	}
	options := metav1.ListOptions{LabelSelector: v.query.Get("labels")}
	list, err := v.registry.List(v.ctx, v.request(k, collection.Namespace, ""), options)
	if err != nil {
		return err
	}
	words := strings.Fields(strings.ToLower(v.query.Get("search")))
	keyOf := func(item registry.Object) storage.Key {
		return storage.Key{Resource: k.Resource, Namespace: item.Namespace(), Name: item.Name()}
	}
	list.Items = slices.DeleteFunc(list.Items, func(item registry.Object) bool {
		return !v.mayRead(keyOf(item)) || len(words) > 0 && !v.hasWords(keyOf(item), words)
	})
	list.Items, view.Paging = pageOf(v, list.Items, 100)
	table, err := list.Table(metav1.IncludeNone)
	if err != nil {
		return err
	}

	for _, c := range table.ColumnDefinitions {
		view.Columns = append(view.Columns, column{c.Name, c.Description, c.Priority > 0})
	}
	for i, item := range list.Items {
		r := row{withStatus: withStatus{Object: ref{k.Resource, k.Kind, item.Namespace(), item.Name()}}}
		if record := v.registry.Store().Get(keyOf(item)); record != nil {
			r.Status = factsOf(record).status
		}
		var secrets []string
		if k.Custom { // its columns can point into a Secret that it carries
			secrets = manifest.Secrets(item.AppendJSON(nil))
		}
		for _, cell := range table.Rows[i].Cells {
			r.Cells = append(r.Cells, cellText(cell, secrets))
		}
		view.Rows = append(view.Rows, r)
	}
	return nil
}

func cellText(cell any, secrets []string) string {
	if cell == nil {
		return ""
	}
	return manifest.Shorten(manifest.Redact(fmt.Sprint(cell), secrets...), 300)
}

type searchSlot struct{}

// hasWords searches an object's namespace, name, labels, state and node. It must read nothing that may be secret:
// which objects match would give that away.
func (v *viewer) hasWords(key storage.Key, words []string) bool {
	text := strings.ToLower(key.Namespace + "/" + key.Name)
	if record := v.registry.Store().Get(key); record != nil {
		text, _ = storage.Derive(record, searchSlot{}, nil, func() (string, error) {
			parts := []string{text, factsOf(record).status.Text, factsOf(record).node}
			if key.Resource == "pods" { // the table may show this for its state
				parts = append(parts, gjson.GetBytes(record.Value, "status.phase").Str)
			}
			for name, value := range gjson.GetBytes(record.Value, "metadata.labels").Map() {
				parts = append(parts, name+"="+value.Str)
			}
			if key.Resource == "events" {
				e := readEvent(record.Value)
				parts = append(parts, e.Type, e.Reason, e.Message)
			}
			return strings.ToLower(strings.Join(parts, " ")), nil
		})
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
}
