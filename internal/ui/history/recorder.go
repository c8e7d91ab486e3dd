// Package history records a cluster's recent changes, refusals and node stats for its web page, in about 16 MiB.
//
// A write costs it a few pointers to what the store holds anyway: diffs and charts are worked out when a page asks.
// It knows nothing of who may see what. Start reading at [Recorder.Intercept] and [Recorder.Commit].
package history

import (
	"cmp"
	"context"
	"strings"
	"sync"
	"time"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// The shares of memory. Each sort has its own, so that Leases and stats, which never rest, push out no real change.
const (
	changeBytes     = 9 << 20
	leaseBytes      = 512 << 10
	nodeSampleBytes = 2560 << 10
	podSampleBytes  = 3584 << 10
	maxRefusals     = 256 // of at most 2 KiB
)

// Recorder is the registry.Interceptor that keeps the history of one cluster.
type Recorder struct {
	registry *registry.Registry
	started  time.Time

	mu          sync.Mutex
	lastID      int64
	changes     ring[*Change]
	leases      ring[*Change]
	nodeSamples ring[*NodeSample]
	podSamples  ring[*PodSamples]
	refusals    map[refusalKey]*Refusal
}

// New returns an empty recorder.
func New(r *registry.Registry) *Recorder {
	now := time.Now()
	return &Recorder{
		registry:    r,
		started:     now,
		lastID:      now.UnixMicro(), // so that an address from before a restart names no other change
		changes:     ring[*Change]{limit: changeBytes},
		leases:      ring[*Change]{limit: leaseBytes},
		nodeSamples: ring[*NodeSample]{limit: nodeSampleBytes},
		podSamples:  ring[*PodSamples]{limit: podSampleBytes},
		refusals:    map[refusalKey]*Refusal{},
	}
}

// Writer is who made a request.
type Writer struct {
	User string `json:"user"`
	// Manager is the field manager, which by default is the name of the client's program.
	Manager string `json:"manager"`
	BuiltIn bool   `json:"builtIn"`
}

func writerOf(call *registry.Call) Writer {
	// A query's value shares its memory with the whole URL.
	manager := strings.Clone(call.Query.Get("fieldManager"))
	return Writer{User: call.User.Username, Manager: cmp.Or(manager, call.Manager), BuiltIn: call.BuiltIn}
}

type callKey struct{}

// Begin implements registry.Interceptor.
func (r *Recorder) Begin(*storage.Store) {}

// Intercept implements registry.Interceptor. It tells [Recorder.Commit] of the request, and records its refusal.
func (r *Recorder) Intercept(
	ctx context.Context, call registry.Call, next func(context.Context) registry.Result,
) registry.Result {
	if !isRead(call.Verb) {
		ctx = context.WithValue(ctx, callKey{}, new(call))
	}
	result := next(ctx)
	if result.Err != nil {
		r.addRefusal(&call, result.Err)
	}
	return result
}

func isRead(verb string) bool { return verb == "get" || verb == "list" || verb == "watch" }

// Commit implements registry.Interceptor.
func (r *Recorder) Commit(ctx context.Context, txn storage.Txn, next func() (int64, error)) (int64, error) {
	call, _ := ctx.Value(callKey{}).(*registry.Call)
	changes := make([]*Change, 0, 2)
	for key, value := range txn.Write {
		// The others hold no API object, but such things as allocated addresses and the signing key.
		if !strings.HasPrefix(key.Resource, "_") {
			// No lock is needed: if the record is not the one that is replaced, the commit's condition fails.
			changes = append(changes, newChange(key, r.registry.Store().Get(key), value, call))
		}
	}
	revision, err := next()
	if err != nil {
		return revision, err
	}
	for key, value := range txn.Write {
		if key.Resource == registry.StoredSummaries && value != nil {
			r.addSummary(key.Name, value, call != nil && call.BuiltIn)
		}
	}
	for _, change := range changes {
		r.addChange(change, revision)
	}
	return revision, nil
}
