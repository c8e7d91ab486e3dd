package manifests

import (
	"context"
	"fmt"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// storedUID returns the uid of a request's object, or "" if there is none.
func (l *loader) storedUID(ctx context.Context, request registry.Request) (types.UID, error) {
	request.Warn = nil
	response, err := l.registry.Get(ctx, request, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return types.UID(gjson.GetBytes(response.Object.AppendJSON(nil), "metadata.uid").Str), nil
}

// matchUIDs works out the uid of each dumped object: its own, unless it exists here already.
func (l *loader) matchUIDs(ctx context.Context, documents []*document) error {
	l.uids = map[types.UID]types.UID{}
	holders := map[types.UID]*document{}
	for _, d := range documents {
		uid := d.Metadata.UID
		if !d.isDump() {
			continue
		}
		if other := holders[uid]; other != nil && other.identity() != d.identity() {
			return d.blame(fmt.Errorf("its uid is also that of the %s at %s; remove metadata.uid from the copy", other.Kind, other.place()))
		}
		holders[uid], l.uids[uid] = d, uid
		if request, served := l.request(d); served {
			if stored, err := l.storedUID(ctx, request); err != nil {
				return d.blame(err)
			} else if stored != "" {
				l.uids[uid] = stored
			}
		}
	}
	for _, d := range documents {
		for _, owner := range d.Metadata.OwnerReferences {
			if holders[owner.UID] == nil {
				holders[owner.UID] = d // one warning for each owner
				l.warnings.Warn("an owner is not in the load; unless it exists, the garbage collector deletes what it owns",
					zap.String("at", d.place()), zap.String("kind", owner.Kind), zap.String("name", owner.Name))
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
