package engine

import (
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// maxStoredBytes is etcd's default limit, and holds on every backend so that what fits here fits on a cluster.
const maxStoredBytes = 3 << 19

// errTooLarge is a 500, in the words that a cluster passes on from etcd and that clients match on.
var errTooLarge = errors.New("etcdserver: request is too large")

// encodeWithinLimits returns w.Object as it is stored. As on a cluster, an object that is too large loses its
// managed fields, unless it is being applied, and a dry run is not measured.
func (c *call) encodeWithinLimits(w *kind.Write) ([]byte, error) {
	stored, err := c.engine.storedForm(c.Context, c.Kind, w.Object)
	if err != nil {
		return nil, err
	}
	if c.Kind.View != nil && c.Kind.View.Keep != nil {
		c.Kind.View.Keep(w, stored)
	}
	value, err := c.Kind.Encode(stored)
	switch {
	case err != nil:
		return nil, err
	case w.DryRun || fitsStorage(w.Object, value):
	case c.applying || len(w.Object.GetManagedFields()) == 0:
		return nil, errTooLarge
	default:
		w.Object.SetManagedFields(nil)
		return c.encodeWithinLimits(w)
	}
	// Defaults, managed fields and applies add to a body, and a client must be able to send back what it reads.
	if err := bounds.JSON(value, nil); err != nil {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the object cannot be stored: %v", err))
	}
	return value, nil
}

// fitsStorage measures a built-in kind as protobuf, which is what a cluster stores.
func fitsStorage(object kind.Object, json []byte) bool {
	if len(json) <= maxStoredBytes {
		return true
	}
	message, ok := object.(interface{ Size() int })
	return ok && message.Size() <= maxStoredBytes
}

// checkBounds must pass before JSON is decoded into the form's type.
func (f form) checkBounds(data []byte) error {
	if f.custom != nil {
		return bounds.JSON(data, nil)
	}
	return bounds.JSON(data, func(data []byte) error { return kjson.UnmarshalCaseSensitivePreserveInts(data, f.New()) })
}
