package engine

import (
	"context"
	"slices"
	"strings"
	"sync"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// CustomKinds finds the kinds that are defined at run time.
type CustomKinds struct {
	// CRDs is the storage resource on which the results depend.
	CRDs      string
	Served    func(kind.Cluster, schema.GroupVersionResource) *kind.Kind
	AllServed func(kind.Cluster) []*kind.Kind
}

// Catalog is the kinds that can be served. It is immutable, so engines share it.
type Catalog struct {
	groups  []kind.Group
	builtIn map[schema.GroupVersionResource]*kind.Kind
	indexed map[string]kind.Field
	custom  CustomKinds
	// releases caches the result of inRelease for each profile.Key.
	releases sync.Map
}

// NewCatalog returns the catalog of these groups.
func NewCatalog(custom CustomKinds, groups ...kind.Group) *Catalog {
	c := &Catalog{
		groups: groups, custom: custom,
		builtIn: map[schema.GroupVersionResource]*kind.Kind{}, indexed: map[string]kind.Field{},
	}
	for _, group := range groups {
		for _, k := range group.Kinds {
			c.builtIn[k.Resource()] = k
			if i := slices.IndexFunc(k.Fields, func(f kind.Field) bool { return f.Indexed }); i >= 0 {
				c.indexed[k.Stored()] = k.Fields[i]
			}
		}
	}
	return c
}

// inRelease returns the catalog with its kinds as a profile has them.
func (c *Catalog) inRelease(p profile.Profile) *Catalog {
	if known, found := c.releases.Load(p.Key()); found {
		return known.(*Catalog)
	}
	groups := slices.Clone(c.groups)
	for i := range groups {
		groups[i].Kinds = slices.Clone(groups[i].Kinds)
		for j, k := range groups[i].Kinds {
			if k.InRelease != nil {
				groups[i].Kinds[j] = new(*k)
				k.InRelease(groups[i].Kinds[j], p)
			}
		}
	}
	known, _ := c.releases.LoadOrStore(p.Key(), NewCatalog(c.custom, groups...))
	return known.(*Catalog)
}

// IsBuiltIn reports whether a resource is served by every engine.
func (c *Catalog) IsBuiltIn(resource schema.GroupVersionResource) bool {
	return c.builtIn[resource] != nil
}

func (c *Catalog) layout(resource string) storage.Layout {
	layout := storage.Layout{Unwatched: strings.HasPrefix(resource, kind.PrivatePrefix)}
	layout.NamesResources = resource == c.custom.CRDs
	if !layout.Unwatched {
		layout.Marks = marksOf
	}
	if field, ok := c.indexed[resource]; ok {
		layout.Index = func(value []byte) string { return fieldValue(field, value) }
	}
	return layout
}

// Resource is a resource or subresource as discovery and OpenAPI show it.
type Resource struct {
	// GroupVersion is where it is served. The Group and Version of APIResource are set if its kind is from another.
	GroupVersion schema.GroupVersion
	metav1.APIResource
	ListKind string
	// Stored is the storage resource that holds its objects. It is empty for a subresource or a kind that stores none.
	Stored string
	// Schema is nil for a built-in kind. Otherwise it returns the CRD's openAPIV3Schema as JSON.
	Schema func() []byte
}

// ResourcesRevision returns a number that changes whenever the response of [Engine.Resources] may.
func (e *Engine) ResourcesRevision(ctx context.Context) (int64, error) {
	if err := e.sync(ctx); err != nil {
		return 0, err
	}
	return e.store.Changed(e.config.Catalog.custom.CRDs), nil
}

// Deprecation returns the warning that goes with every response about a resource, or "".
func (e *Engine) Deprecation(resource schema.GroupVersionResource) string {
	if k := e.kind(resource); k != nil {
		return k.Deprecation
	}
	return ""
}

// Resources returns all that is served, built-in kinds first, each followed by its subresources.
func (e *Engine) Resources() []Resource {
	var resources []Resource
	for _, group := range e.config.Catalog.groups {
		for _, k := range group.Kinds {
			resources = append(resources, describe(k)...)
		}
	}
	for _, k := range e.config.Catalog.custom.AllServed(e.cluster()) {
		if e.config.Catalog.builtIn[k.Resource()] == nil {
			resources = append(resources, describe(k)...)
		}
	}
	return resources
}

func describe(k *kind.Kind) []Resource {
	main := Resource{GroupVersion: k.GVK.GroupVersion(), ListKind: k.ListKindName(), APIResource: metav1.APIResource{
		Name: k.Plural, SingularName: k.SingularName(), Kind: k.GVK.Kind, Namespaced: k.Namespaced,
		ShortNames: k.ShortNames, Categories: k.Categories, Verbs: verbsOf(k, nil),
	}}
	if k.Action == nil && k.Compute == nil {
		main.Stored = k.Stored()
	}
	if k.Custom != nil {
		main.Schema = k.Custom.Schema
	}
	resources := []Resource{main}
	for _, sub := range k.Subresources {
		body := k.GVK
		switch {
		case sub.Scale != nil:
			body = autoscalingv1.SchemeGroupVersion.WithKind("Scale")
		case sub.Action != nil:
			body = sub.Body.GVK
		case sub.Part == nil && sub.Raw != nil && sub.Raw.Kind != "":
			body.Kind = sub.Raw.Kind
		}
		resource := Resource{GroupVersion: main.GroupVersion, APIResource: metav1.APIResource{
			Name: k.Plural + "/" + sub.Name, Kind: body.Kind, Namespaced: k.Namespaced, Verbs: verbsOf(k, &sub),
		}}
		if body.GroupVersion() != main.GroupVersion {
			resource.Group, resource.Version = body.Group, body.Version
		}
		resources = append(resources, resource)
	}
	return resources
}

// verbsOf returns what can be done to a kind, or to its subresource if that is not nil.
func verbsOf(k *kind.Kind, sub *kind.Subresource) []string {
	switch {
	case sub != nil && sub.Verbs != nil:
		return sub.Verbs
	case sub != nil && (sub.Part != nil || sub.Scale != nil):
		return []string{"get", "patch", "update"}
	case sub != nil && sub.Raw != nil:
		return sub.Raw.Verbs
	case sub != nil || k.Action != nil:
		return []string{"create"}
	case k.Compute != nil:
		return []string{"get", "list"}
	case k.Deletion.NoCollection:
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	case k.Custom != nil: // a real server lists these in another order
		return []string{"delete", "deletecollection", "get", "list", "patch", "create", "update", "watch"}
	default:
		return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	}
}
