package harness

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// request is one request about a resource, while it lasts.
type request struct {
	// info never changes, so it can be read without the record's lock, unlike logged.
	info   Entry
	logged *entry

	// A watch begins with a list, or resumes from a revision, or neither.
	initialEvents bool
	resumesFrom   int64
	// watching ends when a fault ends the watch. The cause is what the client gets.
	watching context.Context
	endWatch context.CancelCauseFunc

	// The lock of faults guards these.
	holds []*activeFault
	// committed is set by the first commit, and crash is the effect of a crash point that hit it.
	committed bool
	crash     Effect

	// competed is set once a conflict has made its write. The lock of commits guards it.
	competed bool
}

type requestKey struct{}

// requestOf returns nil for work that no request asked for.
func requestOf(ctx context.Context) *request {
	x, _ := ctx.Value(requestKey{}).(*request)
	return x
}

func newRequest(call registry.Call) *request {
	x := &request{initialEvents: call.InitialEvents, info: Entry{
		User: call.User.Username, Agent: call.Manager, Verb: call.Verb,
		Resource: joinPath(call.Resource.GroupResource().String(), call.Subresource), Namespace: call.Namespace, Name: call.Name,
	}}
	if call.BuiltIn {
		x.info.User, x.info.Agent = BuiltIn, ""
	}
	if call.Verb == "watch" {
		x.watching, x.endWatch = context.WithCancelCause(context.Background())
	}
	if !x.initialEvents {
		x.resumesFrom, _ = strconv.ParseInt(call.Query.Get("resourceVersion"), 10, 64) // the API refuses what is no number
	}
	return x
}

// Intercept implements registry.Interceptor. It records a request, and applies the faults to it.
func (h *Harness) Intercept(ctx context.Context, call registry.Call, next func(context.Context) registry.Result) registry.Result {
	x := newRequest(call)
	h.addRequest(x)
	hit := h.admit(x)

	if hit != nil && hit.Effect == Conflict {
		h.compete(x)
	}
	var result registry.Result
	if result.Err = hit.reject(ctx, call); result.Err == nil {
		result = next(context.WithValue(ctx, requestKey{}, x))
	}
	crash := h.afterRequest(x)
	if crash == Fail {
		result.Err = errInjected()
	}
	if result.Err != nil {
		result.Code = int(wire.StatusOf(result.Err).Code)
	}
	h.setCode(x, result.Code)

	if crash == LoseAnswer || hit != nil && hit.Effect == LoseAnswer {
		result.Err = registry.ErrConnectionLost
	}
	if result.Watch != nil {
		result.Watch = &faultyWatch{Watcher: result.Watch, harness: h, request: x}
	} else if x.watching != nil {
		h.forgetWatch(x)
	}
	return result
}

func errInjected() error { return apierrors.NewInternalError(errors.New("a test injected this fault")) }

// reject returns the error that the fault gives in place of serving a request, or nil. The fault may be nil.
// A delay is waited out here.
func (r *activeFault) reject(ctx context.Context, call registry.Call) error {
	switch {
	case r == nil:
		return nil
	case r.Effect == Fail:
		return cmp.Or(r.Error, errInjected())
	case r.Effect == Conflict:
		return apierrors.NewConflict(call.Resource.GroupResource(), call.Name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	case r.Effect == Throttle:
		return apierrors.NewTooManyRequests("Too many requests, please try again later.", 1)
	case r.Effect == Delay && !r.wait(ctx):
		return apierrors.NewTimeoutError("the request ended while a test delayed it", 0)
	default:
		return nil
	}
}

// wait returns once the fault's duration, if it has one, is over or the fault is lifted. It reports false if ctx ended first.
func (r *activeFault) wait(ctx context.Context) bool {
	var over <-chan time.Time
	if r.Duration > 0 {
		over = time.After(r.Duration)
	}
	select {
	case <-over:
	case <-r.lifted:
	case <-ctx.Done():
		return false
	}
	return true
}
