package explore

import (
	"context"
	"net/http"
	"strconv"
	"sync/atomic"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// gate stands between one start of the controller and the cluster.
type gate struct {
	run *run
	// closed cuts the controller off at once, while it takes a moment to die.
	closed atomic.Bool
	// stale, if set, is an old copy of the cluster. It serves the reads that a lagging API server may.
	stale atomic.Pointer[cluster.Cluster]
}

func (g *gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.closed.Load() {
		panic(http.ErrAbortHandler)
	}
	rt := route.Parse(r)
	if g.run.tracker.traffic.isSpinning() && !rt.IsLongRunning() {
		sysutil.Sleep(r.Context(), 20*g.run.timing.tick)
	}
	defer g.run.tracker.traffic.noteRequest(rt)()

	// The identity is added here, since not every client library reads it from a kubeconfig.
	if r.Header.Get(authenticationv1.ImpersonateUserHeader) == "" {
		r.Header.Set(authenticationv1.ImpersonateUserHeader, g.run.User)
		r.Header[authenticationv1.ImpersonateGroupHeader] = g.run.Groups
	}
	target := g.run.cluster
	if stale := g.stale.Load(); stale != nil && mayBeStale(rt, stale.Registry.Store().Revision()) {
		target = stale
	}
	ctx := context.WithValue(r.Context(), originKey{}, &origin{author: oracle.Controller, route: rt})
	target.ServeHTTP(w, r.WithContext(ctx))
}

// mayBeStale reports a read at resourceVersion 0, or a watch that resumes from within the old copy.
func mayBeStale(rt *route.Route, staleRevision int64) bool {
	version, err := strconv.ParseInt(rt.Query.Get("resourceVersion"), 10, 64)
	if err != nil || isWrite(rt) {
		return false
	}
	return version == 0 || rt.Verb == "watch" && version <= staleRevision
}
