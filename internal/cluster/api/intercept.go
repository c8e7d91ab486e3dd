package api

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Refuse responds with the error of a request that was not authorized. The interceptor sees it like any other.
func (a *API) Refuse(w http.ResponseWriter, r *http.Request, refusal error) {
	if route.Of(r).IsResource() {
		refusal = a.intercept(r.Context(), r, func(context.Context) registry.Result { return registry.Result{Err: refusal} }).Err
	}
	wire.WriteError(w, r, refusal)
}

// intercept serves a request about a resource inside the interceptor, if there is one.
func (a *API) intercept(ctx context.Context, r *http.Request, serve func(context.Context) registry.Result) registry.Result {
	if a.Interceptor == nil {
		return serve(ctx)
	}
	rt := route.Of(r)
	call := registry.Call{Request: requestOf(r), Verb: rt.Verb, InitialEvents: rt.Verb == "watch" && rt.Flag("sendInitialEvents")}
	call.Name = rt.SelectedName()
	if a.NameCreates && rt.Verb == "create" && rt.Name == "" {
		call.Name = peekName(r)
	}
	result := a.Interceptor.Intercept(ctx, call, serve)
	if errors.Is(result.Err, registry.ErrConnectionLost) {
		panic(http.ErrAbortHandler)
	}
	return result
}

// peekName returns the name in the body of a create. It leaves the body, and any error in it, for the handler to read.
func peekName(r *http.Request) string {
	data, _ := io.ReadAll(io.LimitReader(r.Body, registry.MaxBodyBytes))
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(data), r.Body), r.Body}
	return registry.Body{Data: data, MediaType: mediaTypeOf(r)}.Name()
}
