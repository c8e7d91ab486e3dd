package api

import (
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
)

// serveSnapshot sends all that is stored, at one revision. It reads from memory, so a slow client holds up nobody.
func (a *API) serveSnapshot(w http.ResponseWriter, r *http.Request) error {
	// RBAC is not enough: roles for monitoring often grant every non-resource URL, and this one gives every Secret.
	const admins = "system:masters"
	if !slices.Contains(route.Of(r).User.Groups, admins) {
		return wire.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "only the group "+admins+" may take a snapshot")
	}
	store := a.Registry.Store()
	if err := store.Sync(r.Context()); err != nil {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	// This fails only when the client has gone or stalled, and then its copy lacks the closing checksum.
	_ = store.Snapshot().Encode(streamWriter{w, http.NewResponseController(w)})
	return nil
}
