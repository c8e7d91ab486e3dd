package registry

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/engine"
)

// Resources returns all that is served, built-in kinds first, each followed by its subresources.
func (r *Registry) Resources() []Resource {
	return slices.DeleteFunc(r.engine.Resources(), func(resource Resource) bool {
		name, subresource, _ := strings.Cut(resource.Name, "/")
		return r.withholds(resource.GroupVersion.WithResource(name), subresource)
	})
}

// withholds reports a built-in resource that the profile does not serve.
func (r *Registry) withholds(resource schema.GroupVersionResource, subresource string) bool {
	return !r.forControllers && r.IsBuiltIn(resource) && !r.Profile().Serves(resource, subresource)
}

func (r *Registry) checkServed(request Request) error {
	if r.withholds(request.Resource, request.Subresource) {
		return engine.ErrNoSuchPath()
	}
	return nil
}

func (r *Registry) checkRuntimeConfig() error {
	for _, group := range r.Profile().ConfiguredGroups() {
		if !slices.ContainsFunc(r.engine.Resources(), func(resource Resource) bool { return resource.GroupVersion.Group == group }) {
			return fmt.Errorf("the runtime config names the unknown API group %q", group)
		}
	}
	return nil
}
