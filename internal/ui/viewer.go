package ui

import (
	"context"
	"iter"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/ui/history"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// viewer is one request for a view. Whatever it shows of an object, now or in the past, must pass [viewer.mayRead].
type viewer struct {
	*Page
	ctx   context.Context
	user  authenticationv1.UserInfo
	query url.Values
	now   time.Time

	kinds func() []kind
	log   func() history.Log
	// readable caches decisions, by keys without a name.
	readable map[storage.Key]bool
	// events caches the Events of a namespace, by the name of what they are about.
	events map[string]map[string][]*storage.Record
}

func (p *Page) newViewer(r *http.Request) *viewer {
	return &viewer{
		Page: p, ctx: r.Context(), user: route.Of(r).User, query: route.Of(r).Query, now: time.Now(),
		kinds: sync.OnceValue(p.servedKinds), log: sync.OnceValue(p.Log),
		readable: map[storage.Key]bool{}, events: map[string]map[string][]*storage.Record{},
	}
}

func (v *viewer) access(verb string, key storage.Key) registry.Access {
	access := registry.Access{User: v.user, Verb: verb, Namespace: key.Namespace, Name: key.Name}
	access.Resource, access.Group, _ = strings.Cut(key.Resource, ".")
	if key.Resource == "namespaces" {
		access.Namespace = key.Name // a binding within a namespace can give rights to the namespace itself
	}
	return access
}

// mayList takes an empty namespace for all.
func (v *viewer) mayList(resource, namespace string) bool {
	collection := storage.Key{Resource: resource, Namespace: namespace}
	allowed, known := v.readable[collection]
	if !known {
		allowed = v.registry.Allows(v.access("list", collection))
		v.readable[collection] = allowed
	}
	return allowed
}

// mayRead reports whether the viewer may come across an object. That takes list, which get does not imply:
// it would give away the names.
func (v *viewer) mayRead(key storage.Key) bool { return v.mayList(key.Resource, key.Namespace) }

// checkGet is [viewer.mayRead] for an object that the viewer has named.
func (v *viewer) checkGet(key storage.Key) error {
	if v.mayRead(key) {
		return nil
	}
	return v.registry.Authorize(v.ctx, v.access("get", key))
}

// records yields the objects of a resource that the viewer may read, in one namespace or, if that is empty, in all.
func (v *viewer) records(resource, namespace string) iter.Seq[*storage.Record] {
	return func(yield func(*storage.Record) bool) {
		store := v.registry.Store()
		if store.Count(resource, namespace) == 0 {
			return
		}
		mayReadAll := v.mayList(resource, namespace)
		for record := range store.View(storage.Range{Resource: resource, Namespace: namespace}).All() {
			if (mayReadAll || v.mayRead(record.Key)) && !yield(record) {
				return
			}
		}
	}
}

// number returns a parameter, or zero if it is absent, malformed or negative.
func (v *viewer) number(name string) int64 {
	number, err := strconv.ParseInt(v.query.Get(name), 10, 64)
	if err != nil {
		return 0
	}
	return max(number, 0)
}

// paging says which part of a list is shown.
type paging struct {
	// Page counts from 1.
	Page  int `json:"page"`
	Size  int `json:"size"`
	Total int `json:"total"`
}

// pageOf returns the items on the page that the viewer asks for, or on the last one if there are fewer.
func pageOf[T any](v *viewer, items []T, size int) ([]T, paging) {
	last := (len(items) + size - 1) / size
	page := max(int(min(v.number("page"), int64(last))), 1)
	return items[(page-1)*size : min(page*size, len(items))], paging{page, size, len(items)}
}

// first returns no more than a number of items, and never nil, which JSON would show as null.
func first[T any](items []T, count int) []T {
	return append([]T{}, items[:min(len(items), count)]...)
}
