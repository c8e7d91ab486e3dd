package api

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
)

type healthCheck struct {
	name string
	run  func(context.Context) error
}

// checksOf returns the checks behind an endpoint. Failing storage is no reason to restart, so /livez omits it.
func (a *API) checksOf(endpoint string) []healthCheck {
	checks := []healthCheck{{"ping", func(context.Context) error { return nil }}}
	if endpoint != "livez" {
		checks = append(checks, healthCheck{"storage", a.Registry.Health})
	}
	if endpoint == "readyz" {
		checks = append(checks, healthCheck{"shutdown", func(context.Context) error {
			if a.Closing.Err() != nil {
				return errors.New("the server is shutting down")
			}
			return nil
		}})
	}
	return checks
}

func (a *API) serveHealth(w http.ResponseWriter, r *http.Request) error {
	endpoint, _, _ := strings.Cut(r.URL.Path[1:], "/")
	only, query := chi.URLParam(r, "check"), route.Of(r).Query
	checks := slices.DeleteFunc(a.checksOf(endpoint), func(check healthCheck) bool {
		return only != "" && check.name != only || slices.Contains(query["exclude"], check.name)
	})
	if only != "" && len(checks) == 0 {
		http.NotFound(w, r)
		return nil
	}

	var report strings.Builder
	healthy := true
	for _, check := range checks {
		if err := check.run(r.Context()); err != nil {
			healthy = false
			fmt.Fprintf(&report, "[-]%s failed: %v\n", check.name, err)
		} else {
			fmt.Fprintf(&report, "[+]%s ok\n", check.name)
		}
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	switch {
	case !healthy:
		http.Error(w, report.String()+endpoint+" check failed", http.StatusInternalServerError)
	case query.Has("verbose"):
		fmt.Fprintf(w, "%s%s check passed\n", &report, endpoint)
	default:
		fmt.Fprint(w, "ok")
	}
	return nil
}
