package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/auth"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Controls offer a harness over HTTP, to tests in other processes.
type Controls struct {
	Harness
	// Reset replaces the cluster by one with these contents, which has the controls as its interceptor.
	Reset func(storage.Snapshot) error

	initial   *storage.Snapshot // what a reset goes back to, unless it names a snapshot
	snapshots sync.Map          // of storage.Snapshot, by name
}

// Begin implements registry.Interceptor.
func (h *Controls) Begin(store *storage.Store) {
	if h.initial == nil {
		h.initial = new(store.Snapshot())
	}
	h.Harness.Begin(store)
}

// Mount adds the routes below /test to a router whose requests have passed route.Attach.
func (h *Controls) Mount(router chi.Router) {
	add := func(method, path string, handler func(*http.Request) (any, error), parameters ...string) {
		router.Method(method, "/test"+path, serve(handler, parameters))
	}
	match := []string{"verb", "resource", "namespace", "name", "user"}
	add(http.MethodPost, "/reset", h.serveReset, "snapshot")
	add(http.MethodPut, "/snapshots/{name}", h.takeSnapshot)
	add(http.MethodDelete, "/snapshots/{name}", h.dropSnapshot)
	add(http.MethodPost, "/faults", h.serveInject)
	add(http.MethodDelete, "/faults/{id}", h.serveLift)
	add(http.MethodGet, "/requests", h.query(h.Requests), match...)
	add(http.MethodGet, "/changes", h.query(h.Changes), match...)
	add(http.MethodGet, "/timeline", func(*http.Request) (any, error) { return h.Timeline(), nil })
	add(http.MethodGet, "/quiet", h.serveQuiet, "period")
	add(http.MethodGet, "/rules", h.serveRules, "user")
}

// serve responds with a handler's string as text, with its nil as 204, and with anything else as JSON.
func serve(handler func(*http.Request) (any, error), parameters []string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var result any
		err := validateRequest(r, parameters)
		if err == nil {
			result, err = handler(r)
		}
		switch text, isText := result.(string); {
		case err != nil:
			wire.WriteError(w, r, err)
		case result == nil:
			w.WriteHeader(http.StatusNoContent)
		case isText:
			w.Header().Set("Content-Type", "text/plain; charset=utf-8")
			_, _ = io.WriteString(w, text) // a client that has gone needs no response
		default:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(result)
		}
	}
}

func validateRequest(r *http.Request, parameters []string) error {
	if err := auth.RequireAdmin(r, "use the test controls"); err != nil {
		return err
	}
	for name := range route.Of(r).Query {
		if !slices.Contains(parameters, name) {
			return apierrors.NewBadRequest(fmt.Sprintf("there is no parameter %q; this path takes %v", name, parameters))
		}
	}
	return nil
}

func errNoSnapshot(name string) error {
	return wire.Failure(http.StatusNotFound, metav1.StatusReasonNotFound, fmt.Sprintf("there is no snapshot %q", name))
}

func (h *Controls) serveReset(r *http.Request) (any, error) {
	contents := *h.initial
	if parameters := route.Of(r).Query; parameters.Has("snapshot") {
		saved, found := h.snapshots.Load(parameters.Get("snapshot"))
		if !found {
			return nil, errNoSnapshot(parameters.Get("snapshot"))
		}
		contents = saved.(storage.Snapshot)
	}
	h.reset(h.currentStore().Revision() + 1)
	return nil, h.Reset(contents)
}

// snapshotName reads the decoded path, which chi's parameters do not always come from.
func snapshotName(r *http.Request) string { return r.URL.Path[len("/test/snapshots/"):] }

func (h *Controls) takeSnapshot(r *http.Request) (any, error) {
	h.snapshots.Store(snapshotName(r), h.currentStore().Snapshot())
	return nil, nil
}

func (h *Controls) dropSnapshot(r *http.Request) (any, error) {
	if _, found := h.snapshots.LoadAndDelete(snapshotName(r)); !found {
		return nil, errNoSnapshot(snapshotName(r))
	}
	return nil, nil
}

func (h *Controls) serveInject(r *http.Request) (any, error) {
	const longestBody = 64 << 10
	var body struct {
		Fault
		Status   *metav1.Status  `json:"error"`
		Duration metav1.Duration `json:"duration"`
	}
	decoder := json.NewDecoder(io.LimitReader(r.Body, longestBody))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&body); err != nil {
		return nil, apierrors.NewBadRequest("the body is not a fault in JSON: " + err.Error())
	}
	body.Fault.Duration = body.Duration.Duration
	if body.Status != nil {
		body.Status.Status = metav1.StatusFailure
		body.Error = &apierrors.StatusError{ErrStatus: *body.Status}
	}
	id, err := h.Inject(body.Fault)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return map[string]int{"id": id}, nil
}

func (h *Controls) serveLift(r *http.Request) (any, error) {
	id, err := strconv.Atoi(chi.URLParam(r, "id"))
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the fault's id %q is not a number", chi.URLParam(r, "id")))
	}
	hits, err := h.Lift(id)
	if errors.Is(err, ErrNoSuchFault) {
		return nil, wire.Failure(http.StatusNotFound, metav1.StatusReasonNotFound, err.Error())
	}
	return map[string]int{"hits": hits}, failedCheck(err)
}

// failedCheck makes a 409 of a finding that should fail the client's test.
func failedCheck(err error) error {
	if errors.Is(err, ErrNeverHit) || errors.Is(err, ErrNotQuiet) {
		return wire.Failure(http.StatusConflict, metav1.StatusReasonConflict, err.Error())
	}
	return err
}

func (h *Controls) query(pick func(Match) []Entry) func(*http.Request) (any, error) {
	return func(r *http.Request) (any, error) {
		get := route.Of(r).Query.Get
		m := Match{Verb: get("verb"), Resource: get("resource"), Namespace: get("namespace"), Name: get("name"), User: get("user")}
		if err := h.Validate(m); err != nil {
			return nil, apierrors.NewBadRequest(err.Error())
		}
		return pick(m), nil
	}
}

func (h *Controls) serveQuiet(r *http.Request) (any, error) {
	text := route.Of(r).Query.Get("period")
	period, err := time.ParseDuration(text)
	if err != nil || period <= 0 {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("the period %q is not a positive duration, such as 200ms", text))
	}
	return nil, failedCheck(h.WaitQuiet(r.Context(), period))
}

func (h *Controls) serveRules(r *http.Request) (any, error) {
	user := route.Of(r).Query.Get("user")
	if user == "" {
		return nil, apierrors.NewBadRequest("name the user whose rules are wanted, with ?user=NAME")
	}
	return h.Rules(user), nil
}
