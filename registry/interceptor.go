package registry

import (
	"context"
	"errors"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Interceptor sees every request about a resource, the built-in controllers' writes included, and every commit.
// It may record, delay, refuse or change them. Package cluster calls it, concurrently.
type Interceptor interface {
	// Begin is called first, once the store holds the system objects and what was loaded.
	Begin(store *storage.Store)
	// Intercept runs around a request whose user is known. The client learns nothing until it has returned.
	Intercept(ctx context.Context, call Call, next func(context.Context) Result) Result
	// Commit runs around a transaction. If a request caused it, ctx derives from the one given to that request's next.
	Commit(ctx context.Context, txn storage.Txn, next func() (int64, error)) (revision int64, err error)
}

// Call is a request as an [Interceptor] sees it. Its Name is also set for a create whose body has one,
// and for a list or watch that selects one.
type Call struct {
	Request
	Verb string
	// BuiltIn marks a write of the built-in controllers.
	BuiltIn bool
	// InitialEvents marks a watch that begins with a list.
	InitialEvents bool
}

// Result is the outcome of a request: an error, or else the HTTP status and, for a watch, its events.
type Result struct {
	Err   error
	Code  int
	Watch Watcher
}

// Watcher is a [Watch], or an interceptor's wrapper of one.
type Watcher interface {
	Next(context.Context) ([]Event, error)
	Stop()
}

// ErrConnectionLost in a [Result] breaks the client's connection in place of a response.
var ErrConnectionLost = errors.New("the connection was lost before the response arrived")

// ForControllers returns a view of the registry whose writes pass an interceptor, which may be nil, as built-in ones.
// It has every built-in resource, so a controller finds one that the release lacks simply empty.
func (r *Registry) ForControllers(interceptor Interceptor) *Registry {
	view := *r
	view.interceptor, view.forControllers = interceptor, true
	return &view
}

// write runs a write inside the interceptor, if there is one.
func (r *Registry) write(ctx context.Context, verb string, request Request, do func(context.Context) (Response, error)) (Response, error) {
	if err := r.checkServed(request); err != nil {
		return Response{}, err
	}
	if r.interceptor == nil {
		return do(ctx)
	}
	var response Response
	result := r.interceptor.Intercept(ctx, Call{Request: request, Verb: verb, BuiltIn: true}, func(ctx context.Context) Result {
		var err error
		response, err = do(ctx)
		return Result{Err: err, Code: response.Code}
	})
	return response, result.Err
}
