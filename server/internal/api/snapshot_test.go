package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestASnapshotIsRefusedToAllButAdmins(t *testing.T) {
	monitoring := &API{User: func(*http.Request) authenticationv1.UserInfo {
		return authenticationv1.UserInfo{Username: "system:masters", Groups: []string{"system:authenticated", "system:monitoring"}}
	}}
	if err := monitoring.serveSnapshot(httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/snapshot", nil)); !apierrors.IsForbidden(err) {
		t.Errorf("got %v, want 403", err)
	}
}
