package api

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
)

// serveSnapshot sends all that is stored, at one revision. It reads from memory, so a slow client holds up nobody.
func (a *API) serveSnapshot(w http.ResponseWriter, r *http.Request) error {
	if err := auth.RequireAdmin(r, "take a snapshot"); err != nil {
		return err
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
