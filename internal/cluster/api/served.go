package api

import (
	"context"
	"net/http"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// served is the API's resources at one moment, by group and version.
type served struct {
	version int64
	// groups are in order of priority, with the core group first.
	groups    []*servedGroup
	resources []registry.Resource
}

type servedGroup struct {
	name    string
	builtIn bool
	// versions has the preferred one first.
	versions []*servedVersion
}

type servedVersion struct {
	schema.GroupVersion
	resources []registry.Resource
	openAPIV3 func() ([]byte, error)
}

// current returns what is served now.
func (a *API) current(ctx context.Context) (*served, error) {
	resourcesRevision, err := a.Registry.ResourcesRevision(ctx)
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.served == nil || a.served.version < resourcesRevision {
		a.served = arrange(a.Registry.Profile(), a.Registry.Resources())
		a.served.version = resourcesRevision
	}
	return a.served, nil
}

func arrange(p profile.Profile, resources []registry.Resource) *served {
	s := &served{resources: resources}
	for _, resource := range resources {
		group := s.group(resource.GroupVersion.Group)
		if group == nil {
			group = &servedGroup{name: resource.GroupVersion.Group, builtIn: resource.Schema == nil}
			s.groups = append(s.groups, group)
		}
		in := group.version(resource.GroupVersion.Version)
		if in == nil {
			in = &servedVersion{GroupVersion: resource.GroupVersion}
			in.openAPIV3 = sync.OnceValues(func() ([]byte, error) { return schemas.OpenAPIV3(p, endpointsOf(in.resources)) })
			group.versions = append(group.versions, in)
		}
		in.resources = append(in.resources, resource)
	}
	for _, group := range s.groups {
		slices.SortFunc(group.versions, func(a, b *servedVersion) int {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		})
	}
	return s
}

func (s *served) group(name string) *servedGroup {
	if i := slices.IndexFunc(s.groups, func(g *servedGroup) bool { return g.name == name }); i >= 0 {
		return s.groups[i]
	}
	return nil
}

// version may be called on a nil group.
func (g *servedGroup) version(name string) *servedVersion {
	if g == nil {
		return nil
	}
	if i := slices.IndexFunc(g.versions, func(v *servedVersion) bool { return v.Version == name }); i >= 0 {
		return g.versions[i]
	}
	return nil
}

// notFound answers for a path that is not served: as on a real server, with a Status only in a built-in group.
func (a *API) notFound(w http.ResponseWriter, r *http.Request, groupName string) error {
	current, err := a.current(r.Context())
	if err != nil {
		return err
	}
	if group := current.group(groupName); group == nil || !group.builtIn {
		http.NotFound(w, r)
		return nil
	}
	return wire.Failure(http.StatusNotFound, metav1.StatusReasonNotFound, "the server could not find the requested resource")
}
