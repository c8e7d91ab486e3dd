// Package registry holds Kubernetes' rules: what each verb does to each kind, with defaults, field managers,
// admission and validation on the way. It knows nothing of HTTP or of bbolt.
//
// It is exported for the other packages of this module, and is no promised API: use package server or servertest.
//
// Clients and built-in controllers alike go through a [Registry]. Its errors are API statuses, as
// k8s.io/apimachinery/pkg/api/errors reads them; any other error stands for a 500.
//
// Start reading at [Open]. The one write path is in internal/engine, the vocabulary in which kinds plug into it
// in internal/kind, and the kinds themselves under internal/kinds.
package registry

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/bounds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/engine"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/apiextensions"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/nodestats"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/quota"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	// MaxBodyBytes is the limit on the body of a request.
	MaxBodyBytes = bounds.MaxBytes
	// ProtobufPrefix begins the envelope of every protobuf message.
	ProtobufPrefix = engine.ProtobufPrefix
)

type (
	// Request says who asks, and about what.
	Request = engine.Request
	// Body is what a write carries: an object, or data of a media type.
	Body = engine.Body
	// Response is the result of a request about one object.
	Response = engine.Response
	// Object is an API object as it is served: immutable, and cheap to copy.
	Object = engine.Object
	// List is objects of one kind at one resourceVersion.
	List = engine.List
	// Watch is a stream of events.
	Watch = engine.Watch
	// Event is one thing that a watch reports.
	Event = engine.Event
	// Resource is a resource or subresource as discovery shows it.
	Resource = engine.Resource
	// DeletedKinds is a set of kinds whose CRDs have been deleted.
	DeletedKinds = apiextensions.DeletedKinds
	// Threshold is an eviction threshold.
	Threshold = kind.Threshold
)

var catalog = sync.OnceValue(func() *engine.Catalog {
	custom := engine.CustomKinds{CRDs: apiextensions.StoredDefinitions, Served: apiextensions.Served, AllServed: apiextensions.AllServed}
	return engine.NewCatalog(custom, kinds.Groups()...)
})

// Registry is the API of one server. It is safe for concurrent use.
type Registry struct {
	engine *engine.Engine
	// These are set only by [Registry.ForControllers].
	interceptor    Interceptor
	forControllers bool
}

// Open returns a registry in which the system objects exist. It takes over the options' backend, even if it fails.
func Open(ctx context.Context, options Options) (*Registry, error) {
	r, err := Prepare(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := r.Start(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Prepare is [Open], but leaves the data as it is until [Registry.Start], which ctx bounds too and no request may precede.
// An upgrade cannot be undone, so a caller does in between whatever else may fail.
func Prepare(ctx context.Context, options Options) (*Registry, error) {
	if options.Backend == nil {
		options.Backend = storage.NewMemory(storage.Snapshot{})
	}
	settings, err := options.settings()
	if err != nil {
		_ = options.Backend.Close()
		return nil, err
	}
	e, err := engine.Open(ctx, engine.Config{
		Backend: options.Backend, Catalog: catalog(), Plugins: options.plugins(), Settings: settings, Legacy: options.Legacy,
		Seed: options.Seed, Profile: options.Profile, Replicas: options.Replicas,
	})
	if err != nil {
		return nil, err
	}
	r := &Registry{engine: e}
	if err := r.checkRuntimeConfig(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// Start records the release and creates the system objects, unless that has been done.
func (r *Registry) Start() error { return r.engine.Start() }

// ChangesRelease reports whether [Registry.Start] gives the data a release or gates that it did not have.
func (r *Registry) ChangesRelease() bool { return r.engine.ChangesRelease() }

// Close stops the registry's background work and closes its backend.
func (r *Registry) Close() error { return r.engine.Close() }

// Profile returns the Kubernetes that the registry stands for.
func (r *Registry) Profile() profile.Profile { return r.engine.Cluster().Settings().Profile }

// Health says why requests are failing, or returns nil.
func (r *Registry) Health(ctx context.Context) error { return r.engine.Health(ctx) }

// Store returns the store beneath the registry, for snapshots.
func (r *Registry) Store() *storage.Store { return r.engine.Store() }

// LastStatsPush returns when a node's latest Summary arrived, or the zero time if it has none.
func (r *Registry) LastStatsPush(node string) time.Time { return nodestats.LastPush(r.Store(), node) }

// QuotaUsage adds up what the objects of a quota's namespace use of all that its spec limits. It includes every
// object that this server has charged to the quota as given.
func (r *Registry) QuotaUsage(ctx context.Context, of *corev1.ResourceQuota) (corev1.ResourceList, error) {
	unlock, err := quota.Lock(ctx, r.engine.Cluster(), of.Namespace)
	if err != nil {
		return nil, err
	}
	unlock() // a later charge changes the quota's resourceVersion
	return quota.Usage(r.Store(), of, func(counted string) bool {
		return slices.ContainsFunc(r.Resources(), func(served Resource) bool {
			return served.Stored == counted && served.Namespaced
		})
	}), nil
}

// StoredSummaries is the storage resource of each node's latest Summary: its JSON, as one Snappy block.
const StoredSummaries = nodestats.Summaries

// EvictionThresholds returns the limits below which a Summary puts its node under pressure.
func (r *Registry) EvictionThresholds() []Threshold {
	return r.engine.Cluster().Settings().EvictionHard
}

// DeletedKinds returns the kinds whose CRDs have been deleted since [Registry.ForgetDeletedKinds] was called for them.
func (r *Registry) DeletedKinds() DeletedKinds { return apiextensions.ListDeletedKinds(r.Store()) }

// ForgetDeletedKinds is for the garbage collector, once it has collected what the objects of these kinds owned.
func (r *Registry) ForgetDeletedKinds(ctx context.Context, kinds DeletedKinds) error {
	return kinds.Forget(ctx, r.Store())
}

// Settle does at once the registry's own background work, such as emptying a deleted CRD and aggregating ClusterRoles.
func (r *Registry) Settle(ctx context.Context) error { return r.engine.Settle(ctx) }

// ResourcesRevision returns a number that changes whenever the response of [Registry.Resources] may.
func (r *Registry) ResourcesRevision(ctx context.Context) (int64, error) {
	return r.engine.ResourcesRevision(ctx)
}

// Deprecation returns the warning that goes with every response about a resource, or "". The verbs send it
// themselves; this is for a request that is refused before it reaches one.
func (r *Registry) Deprecation(resource schema.GroupVersionResource) string {
	return r.engine.Deprecation(resource)
}

// IsBuiltIn reports whether a resource needs no CRD. Only such resources have a protobuf form.
func (r *Registry) IsBuiltIn(resource schema.GroupVersionResource) bool {
	return catalog().IsBuiltIn(resource)
}

// Get returns an object, or what one of its subresources shows.
func (r *Registry) Get(ctx context.Context, request Request, options metav1.GetOptions) (Response, error) {
	if err := r.checkServed(request); err != nil {
		return Response{}, err
	}
	return r.engine.Get(ctx, request, options)
}

// List returns the objects that the options select, or a page of them.
func (r *Registry) List(ctx context.Context, request Request, options metav1.ListOptions) (*List, error) {
	if err := r.checkServed(request); err != nil {
		return nil, err
	}
	return r.engine.List(ctx, request, options)
}

// Watch follows the objects that the options select. The caller ends it: TimeoutSeconds is not read.
func (r *Registry) Watch(ctx context.Context, request Request, options metav1.ListOptions) (*Watch, error) {
	if err := r.checkServed(request); err != nil {
		return nil, err
	}
	return r.engine.Watch(ctx, request, options)
}

// Create makes a new object, or carries out an action such as a binding. The request has a name only
// if it is for a subresource.
func (r *Registry) Create(ctx context.Context, request Request, body Body, options metav1.CreateOptions) (Response, error) {
	named := request
	if object, ok := body.Object.(metav1.Object); ok && request.Name == "" {
		named.Name = object.GetName()
	}
	return r.write(ctx, "create", named, func(ctx context.Context) (Response, error) {
		return r.engine.Create(ctx, request, body, options)
	})
}

// Update replaces an object.
func (r *Registry) Update(ctx context.Context, request Request, body Body, options metav1.UpdateOptions) (Response, error) {
	return r.write(ctx, "update", request, func(ctx context.Context) (Response, error) {
		return r.engine.Update(ctx, request, body, options)
	})
}

// Patch changes an object by a patch whose type is the body's media type. An apply may also create it.
func (r *Registry) Patch(ctx context.Context, request Request, body Body, options metav1.PatchOptions) (Response, error) {
	return r.write(ctx, "patch", request, func(ctx context.Context) (Response, error) {
		return r.engine.Patch(ctx, request, body, options)
	})
}

// Delete removes an object, or marks it for deletion if a finalizer or a grace period holds it.
func (r *Registry) Delete(ctx context.Context, request Request, options metav1.DeleteOptions) (Response, error) {
	return r.write(ctx, "delete", request, func(ctx context.Context) (Response, error) {
		return r.engine.Delete(ctx, request, options)
	})
}

// DeleteCollection deletes what a list with the same options returns, and returns that list.
func (r *Registry) DeleteCollection(ctx context.Context, request Request, options metav1.DeleteOptions, which metav1.ListOptions) (list *List, err error) {
	_, err = r.write(ctx, "deletecollection", request, func(ctx context.Context) (_ Response, err error) {
		list, err = r.engine.DeleteCollection(ctx, request, options, which)
		return Response{Code: http.StatusOK}, err
	})
	return list, err
}
