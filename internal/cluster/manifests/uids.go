package manifests

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// get returns a request's object, which may not exist.
func (l *loader) get(ctx context.Context, request registry.Request) (gjson.Result, error) {
	request.Warn = nil
	response, err := l.registry.Get(ctx, request, metav1.GetOptions{})
	if err != nil {
		return gjson.Result{}, utilerrors.FilterOut(err, apierrors.IsNotFound)
	}
	return gjson.ParseBytes(response.Object.AppendJSON(nil)), nil
}

// matchUIDs works out the uid of each dumped object: its own, unless it exists here already.
func (l *loader) matchUIDs(ctx context.Context, documents []*Document) error {
	l.uids = map[types.UID]types.UID{}
	holders := map[types.UID]*Document{}
	for _, d := range documents {
		uid := d.Metadata.UID
		if !d.IsDump() {
			continue
		}
		if other := holders[uid]; other != nil && other.identity() != d.identity() {
			return d.blame(fmt.Errorf("its uid is also that of the %s at %s; remove metadata.uid from the copy", other.Kind, other.place()))
		}
		holders[uid], l.uids[uid] = d, uid
		if request, served := l.request(d); served {
			if stored, err := l.get(ctx, request); err != nil {
				return d.blame(err)
			} else if stored.Exists() {
				l.uids[uid] = types.UID(stored.Get("metadata.uid").Str)
			}
		}
	}
	return nil
}

// relink points each reference by uid, such as to an owner or a claim, at the object that stands here for its target.
func (l *loader) relink(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			l.relink(item)
		}
	case map[string]any:
		if uid, _ := value["uid"].(string); l.uids[types.UID(uid)] != "" {
			value["uid"] = string(l.uids[types.UID(uid)])
		}
		for _, field := range value {
			l.relink(field)
		}
	}
}
