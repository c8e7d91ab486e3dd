package ui

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// kind is a resource that can be listed, in the one version in which the page shows it.
type kind struct {
	// Resource has the group, as in "deployments.apps". It is also the resource's name in storage.
	Resource   string `json:"resource"`
	Kind       string `json:"kind"`
	Group      string `json:"group"`
	Namespaced bool   `json:"namespaced"`
	Custom     bool   `json:"custom"`

	served schema.GroupVersionResource
	// isComputed marks a resource of which nothing is stored, such as those of metrics.k8s.io.
	isComputed bool
}

// ref names an object, for a link. Without a name it stands for the list of its resource.
type ref struct {
	Resource  string `json:"resource"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r ref) key() storage.Key {
	return storage.Key{Resource: r.Resource, Namespace: r.Namespace, Name: r.Name}
}

func refOf(key storage.Key, object []byte) ref {
	return ref{key.Resource, gjson.GetBytes(object, "kind").Str, key.Namespace, key.Name}
}

func (p *Page) servedKinds() []kind {
	chosen := map[string]kind{}
	for _, r := range p.registry.Resources() {
		served := r.GroupVersion.WithResource(r.Name)
		name := served.GroupResource().String()
		isAlias := r.Stored != "" && r.Stored != name // as events.k8s.io is of the core group's Events
		if isAlias || !slices.Contains(r.Verbs, "list") {
			continue
		}
		if other, has := chosen[name]; !has || p.prefers(name, served.Version, other.served.Version) {
			chosen[name] = kind{name, r.Kind, served.Group, r.Namespaced, r.Schema != nil, served, r.Stored == ""}
		}
	}
	kinds := make([]kind, 0, len(chosen))
	for _, k := range chosen {
		kinds = append(kinds, k)
	}
	slices.SortFunc(kinds, func(a, b kind) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Kind, b.Kind))
	})
	return kinds
}

type storageVersionSlot struct{}

// prefers reports whether one version is better to show than another.
// A CRD's storage version is best, since reading it needs no conversion webhook.
func (p *Page) prefers(resource, one, other string) bool {
	var stored string
	key := storage.Key{Resource: "customresourcedefinitions.apiextensions.k8s.io", Name: resource}
	if crd := p.registry.Store().Get(key); crd != nil {
		stored, _ = storage.Derive(crd, storageVersionSlot{}, nil, func() (string, error) {
			return strings.Clone(gjson.GetBytes(crd.Value, "spec.versions.#(storage==true).name").Str), nil
		})
	}
	return one == stored || other != stored && version.CompareKubeAwareVersionStrings(one, other) > 0
}

// kindOf finds a served resource.
func (v *viewer) kindOf(resource string) (kind, error) {
	if i := slices.IndexFunc(v.kinds(), func(k kind) bool { return k.Resource == resource }); i >= 0 {
		return v.kinds()[i], nil
	}
	return kind{}, apierrors.NewNotFound(schema.GroupResource{Resource: "resource"}, resource)
}

// request returns a request that is past authorization: the caller must check what it shows of the response.
func (v *viewer) request(k kind, namespace, name string) registry.Request {
	return registry.Request{Resource: k.served, Namespace: namespace, Name: name, User: v.user}
}

type countedKind struct {
	kind
	// Count is -1 if it is not known.
	Count int `json:"count"`
}

// namespaces returns those that the viewer may list, or in which the viewer may list anything.
func (v *viewer) namespaces() []string {
	names := []string{}
	for record := range v.registry.Store().View(storage.Range{Resource: "namespaces"}).All() {
		mayListIn := func(k kind) bool {
			return k.Namespaced && v.mayList(k.Resource, record.Name) && v.holds(k, record.Name)
		}
		if v.mayList("namespaces", "") || slices.ContainsFunc(v.kinds(), mayListIn) {
			names = append(names, record.Name)
		}
	}
	return names
}

// holds keeps a right to list a resource everywhere from giving away namespaces that have none of it.
func (v *viewer) holds(k kind, namespace string) bool {
	return !v.mayList(k.Resource, "") || v.registry.Store().Count(k.Resource, namespace) > 0
}

// readableKinds returns the kinds that the viewer may list in any of some namespaces, with their numbers there.
func (v *viewer) readableKinds(namespaces []string) []countedKind {
	store, counted := v.registry.Store(), []countedKind{}
	for _, k := range v.kinds() {
		readable, count := v.mayList(k.Resource, ""), 0
		if !k.Namespaced && readable {
			count = store.Count(k.Resource, "")
		}
		for _, namespace := range namespaces {
			if k.Namespaced && (v.mayList(k.Resource, "") || v.mayList(k.Resource, namespace)) {
				readable = true
				count += store.Count(k.Resource, namespace)
			}
		}
		if k.isComputed {
			count = -1
		}
		if readable {
			counted = append(counted, countedKind{k, count})
		}
	}
	return counted
}
