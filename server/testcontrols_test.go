package server_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func (c client) createConfigMap(name string) reply {
	c.t.Helper()
	return c.do(http.MethodPost, configMaps, `{"metadata":{"name":"`+name+`"}}`)
}

func TestTestControlsAreOffByDefaultAndForAdminsOnly(t *testing.T) {
	start(t, server.Options{}).do(http.MethodPost, "/test/reset", "").is(http.StatusNotFound)

	c := start(t, server.Options{TestControls: true})
	c.createConfigMap("kept").is(http.StatusCreated)
	c.do(http.MethodPost, "/test/reset", "", "Impersonate-User: alice").is(http.StatusForbidden, "system:masters")
	c.get("/test/changes", "Impersonate-User: alice").is(http.StatusForbidden)
	c.get(configMaps + "/kept").is(http.StatusOK)

	_, err := server.Start(t.Context(), server.Options{TestControls: true, Backend: storage.NewMemory(storage.Snapshot{})})
	if err == nil || !strings.Contains(err.Error(), "take no backend") {
		t.Errorf("test controls over a backend gave %v", err)
	}
}

func TestAResetRestoresASnapshotAndEndsWatches(t *testing.T) {
	c := start(t, server.Options{TestControls: true, Controllers: []string{"serviceaccount"}})
	c.createConfigMap("fixture").is(http.StatusCreated)
	c.do(http.MethodPut, "/test/snapshots/prepared", "").is(http.StatusNoContent)
	latest := c.createConfigMap("leftover").Get("metadata.resourceVersion")
	watch := c.open(http.MethodGet, configMaps+"?watch=1&resourceVersion="+latest.String(), "")
	c.do(http.MethodPost, "/test/faults", `{"effect":"fail"}`).is(http.StatusOK)

	c.do(http.MethodPost, "/test/reset?snapshot=prepared", "").is(http.StatusNoContent)
	c.get("/test/requests").is(http.StatusOK).has("#", "0")
	if list := c.get(configMaps).has("items.#.metadata.name", `["fixture"]`); list.Get("metadata.resourceVersion").Int() <= latest.Int() {
		t.Errorf("the revision went back: %s", list.text)
	}
	if events, err := io.ReadAll(watch.Body); err != nil || !strings.Contains(string(events), `"code":410`) {
		t.Errorf("the watch ended with %s, %v", events, err)
	}

	c.do(http.MethodPost, "/test/reset", "").is(http.StatusNoContent)
	c.get(configMaps).has("items.#", "0")
	accounts := c.open(http.MethodGet, "/api/v1/namespaces/default/serviceaccounts?watch=1&timeoutSeconds=30", "")
	if _, err := accounts.Body.Read(make([]byte, 1)); err != nil {
		t.Errorf("the controllers did not make the default account again: %v", err)
	}
	c.do(http.MethodDelete, "/test/snapshots/prepared", "").is(http.StatusNoContent)
	c.do(http.MethodPost, "/test/reset?snapshot=prepared", "").is(http.StatusNotFound, "no snapshot")
}

func TestFaultsAndTheRecordOverHTTP(t *testing.T) {
	c := start(t, server.Options{TestControls: true})
	id := c.do(http.MethodPost, "/test/faults",
		`{"effect":"fail","on":{"verb":"create"},"times":1,"error":{"code":503,"message":"down","details":{"retryAfterSeconds":2}}}`).Get("id")
	if refused := c.createConfigMap("a").is(http.StatusServiceUnavailable, "down"); refused.header.Get("Retry-After") != "2" {
		t.Errorf("the headers are %v", refused.header)
	}
	c.createConfigMap("a").is(http.StatusCreated)
	c.do(http.MethodDelete, "/test/faults/"+id.String(), "").is(http.StatusOK).has("hits", "1")
	c.do(http.MethodDelete, "/test/faults/"+id.String(), "").is(http.StatusNotFound)
	id = c.do(http.MethodPost, "/test/faults", `{"effect":"delay","duration":"1s"}`).Get("id")
	c.do(http.MethodDelete, "/test/faults/"+id.String(), "").is(http.StatusConflict, "never matched")

	c.get("/test/requests?name=a").has("#.code", "[503,201]").has("0.fault", "fail")
	c.get("/test/changes?resource=configmaps").has("#.verb", `["create"]`)
	c.get("/test/timeline").is(http.StatusOK, "create configmaps default/a => 503 Service Unavailable  [FAULT: fail]")
	c.get("/test/rules?user=admin").has("default.0.verbs", `["create"]`)
	c.get("/test/quiet?period=1ms").is(http.StatusNoContent)

	for body, want := range map[string]string{
		`{"effect":"fail","verb":"get"}`:         "unknown field",
		`{"effect":"fail","error":{}}`:           "not from 400 to 599",
		`{"effect":"delay","duration":"awhile"}`: "invalid duration",
	} {
		c.do(http.MethodPost, "/test/faults", body).is(http.StatusBadRequest, want)
	}
	for path, want := range map[string]string{"requests?kind=Pod": "no parameter", "changes?verb=put": "no verb", "quiet": "period", "rules": "user"} {
		c.get("/test/"+path).is(http.StatusBadRequest, want)
	}
}
