package cluster

import (
	"context"
	"net/http"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Page is a web page that shows one cluster, with what it has recorded as an interceptor.
// It sees what really happens: a fault that [Config.Interceptor] injects in place of a request never reaches it.
type Page interface {
	registry.Interceptor
	// Serve is the middleware that answers the page's own requests. Their user is known, and not yet authorized.
	Serve(next http.Handler) http.Handler
}

// NewPageFunc makes the page of one cluster.
type NewPageFunc func(*registry.Registry) Page

type pageKey struct{}

// WithPage asks server.Start for a page. It is no option because those are promised to embedders, who have no page.
func WithPage(ctx context.Context, newPage NewPageFunc) context.Context {
	return context.WithValue(ctx, pageKey{}, newPage)
}

// PageFrom returns what [WithPage] was given, or nil.
func PageFrom(ctx context.Context) NewPageFunc {
	newPage, _ := ctx.Value(pageKey{}).(NewPageFunc)
	return newPage
}

// nested runs one interceptor inside another.
type nested struct{ outer, inner registry.Interceptor }

// nest takes nil for outer.
func nest(outer, inner registry.Interceptor) registry.Interceptor {
	if outer == nil {
		return inner
	}
	return nested{outer, inner}
}

func (n nested) Begin(store *storage.Store) {
	n.outer.Begin(store)
	n.inner.Begin(store)
}

func (n nested) Intercept(
	ctx context.Context, call registry.Call, next func(context.Context) registry.Result,
) registry.Result {
	inner := func(ctx context.Context) registry.Result { return n.inner.Intercept(ctx, call, next) }
	return n.outer.Intercept(ctx, call, inner)
}

func (n nested) Commit(ctx context.Context, txn storage.Txn, next func() (int64, error)) (int64, error) {
	return n.outer.Commit(ctx, txn, func() (int64, error) { return n.inner.Commit(ctx, txn, next) })
}
