package engine

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/watch"
)

// List is objects of one kind at one resourceVersion.
type List struct {
	Meta  metav1.ListMeta
	Items []Object
	kind  *kind.Kind
}

// GroupVersionKind returns the list's own apiVersion and kind.
func (l *List) GroupVersionKind() schema.GroupVersionKind {
	return l.kind.GVK.GroupVersion().WithKind(l.kind.ListKindName())
}

// MetaJSON returns the list's metadata. That of custom resources has a continue token even if it is empty.
func (l *List) MetaJSON() []byte {
	var meta any = l.Meta
	if l.kind.Custom != nil {
		meta = struct {
			metav1.ListMeta
			Continue string `json:"continue"`
		}{l.Meta, l.Meta.Continue}
	}
	data, _ := json.Marshal(meta) // strings and a number always encode
	return data
}

// AppendItemJSON appends an item as it stands in the list's JSON.
func (l *List) AppendItemJSON(to []byte, i int) []byte { return l.Items[i].appendListItem(to) }

// Metadata returns the list as a PartialObjectMetadataList.
func (l *List) Metadata() *List {
	reduced := &List{Meta: l.Meta, Items: make([]Object, len(l.Items)), kind: metadataKind()}
	for i, item := range l.Items {
		reduced.Items[i] = item.Metadata()
	}
	return reduced
}

// List returns the objects that the options select, or a page of them.
func (e *Engine) List(ctx context.Context, request Request, options metav1.ListOptions) (*List, error) {
	c, err := e.begin(ctx, request, "list")
	if err != nil {
		return nil, err
	}
	return c.list(options)
}

func (c *call) list(options metav1.ListOptions) (*List, error) {
	selected, err := c.newSelection(options)
	if err != nil {
		return nil, err
	}
	list := &List{kind: c.Kind}
	if c.engine.config.Legacy {
		list.Meta.SelfLink = c.selfLink(c.Namespace, "") //nolint:staticcheck // the legacy view is for this
	}
	if c.Kind.Compute != nil {
		return list, c.fillComputed(list, selected)
	}
	if options.ResourceVersion == "0" && options.Continue == "" {
		options.Limit = 0
	}
	view, from, err := c.viewFor(selected, options)
	if err != nil {
		return nil, err
	}

	list.Meta.ResourceVersion = strconv.FormatInt(view.Revision, 10)
	for record := range view.After(storage.Key{Namespace: from.Namespace, Name: from.Name}) {
		if options.Limit > 0 && int64(len(list.Items)) == options.Limit {
			last := list.Items[len(list.Items)-1]
			next := position{view.Revision, last.Namespace(), last.Name(), from.Served + len(list.Items)}
			list.Meta.Continue = next.token()
			if remaining := int64(view.Len() - next.Served); selected.isPlain() && remaining > 0 {
				list.Meta.RemainingItemCount = &remaining
			}
			break
		}
		if err := c.addIfSelected(list, selected, record); err != nil {
			return nil, err
		}
	}
	return list, c.serveAll(list.Items)
}

// addIfSelected adds a record as it is stored, for serveAll to convert.
func (c *call) addIfSelected(list *List, selected *selection, record *storage.Record) error {
	matches, err := selected.matches(record)
	if matches {
		list.Items = append(list.Items, Object{kind: c.Kind, record: record})
	}
	return err
}

func (c *call) fillComputed(list *List, selected *selection) error {
	objects, err := c.Kind.Compute(c.Call)
	if err != nil {
		return err
	}
	for _, object := range objects {
		served, err := newObject(c.Kind, object)
		if err != nil {
			return err
		}
		if err := c.addIfSelected(list, selected, served.record); err != nil {
			return err
		}
	}
	return c.serveAll(list.Items)
}

// viewFor returns the snapshot that a list reads, and the position in it after which it starts.
func (c *call) viewFor(selected *selection, options metav1.ListOptions) (storage.View, position, error) {
	// A real server counts this as the client's fault only in a list.
	if _, err := parseVersion(options.ResourceVersion); err != nil {
		return storage.View{}, position{}, apierrors.NewBadRequest(err.Error())
	}
	revision, err := c.reach(options.ResourceVersion)
	if err != nil {
		return storage.View{}, position{}, err
	}
	var from position
	match := options.ResourceVersionMatch
	if options.Continue != "" {
		if revision != 0 {
			return storage.View{}, from, apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
		}
		if from, err = parsePosition(options.Continue); err != nil {
			return storage.View{}, from, err
		}
	} else if match == metav1.ResourceVersionMatchExact || match == "" && options.Limit > 0 {
		from.Revision = revision
	}
	if from.Revision == 0 {
		return c.engine.store.View(selected.within), from, nil
	}

	view, err := c.engine.store.ViewAt(selected.within, from.Revision)
	if err == nil {
		return view, from, nil
	}
	if options.Continue == "" && errors.Is(err, watch.ErrExpired) {
		return view, from, errTooOld(from.Revision)
	}
	expired := apierrors.NewResourceExpired("The provided continue parameter is too old to display a consistent list result. " +
		"Start again, or use the token in this response to list the rest as it is now.")
	from.Revision = 0
	expired.ErrStatus.Continue = from.token()
	return view, from, expired
}

// position is what a continue token holds: the snapshot, and how far into it the client has read.
type position struct {
	Revision  int64  `json:"rv"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Served    int    `json:"served"`
}

func (p position) token() string {
	data, _ := json.Marshal(p) // numbers and strings always encode
	return base64.RawURLEncoding.EncodeToString(data)
}

func parsePosition(token string) (p position, err error) {
	data, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(data, &p) != nil || p.Name == "" || p.Revision < 0 || p.Served < 0 {
		return p, apierrors.NewBadRequest("invalid continue token: it is not one that this server gave out")
	}
	return p, nil
}
