package apiextensions

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	kubeversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// versionSet is the kinds of one CRD, one for each version. It depends on nothing but the spec and the accepted
// names, and is shared by all servers of the process. Making one compiles nothing.
type versionSet struct {
	key      storage.Key
	versions []*version
	storage  *version
	// webhook is nil if versions differ only in name.
	webhook *apiextensionsv1.WebhookConversion
}

type version struct {
	apiextensionsv1.CustomResourceDefinitionVersion
	// Schema hides the field of that name above, so that the schema stays text until it is needed.
	Schema struct {
		OpenAPIV3Schema json.RawMessage `json:"openAPIV3Schema"`
	} `json:"schema"`

	set   *versionSet
	kind  *kind.Kind
	shape func() (*shape, error)
	// validators maps a profile.Key to a function that compiles the validator once.
	validators sync.Map
}

func newVersionSet(key storage.Key, content []byte) *versionSet {
	var outline struct {
		Spec struct {
			apiextensionsv1.CustomResourceDefinitionSpec
			Versions []*version `json:"versions"`
		} `json:"spec"`
		Names apiextensionsv1.CustomResourceDefinitionNames `json:"acceptedNames"`
	}
	mustDecode(content, &outline)
	names := outline.Names

	f := &versionSet{key: key, versions: outline.Spec.Versions, webhook: outline.Spec.Conversion.Webhook}
	mergeTypes := sync.OnceValues(f.compileMergeTypes)
	for _, v := range f.versions {
		if v.Storage {
			f.storage = v
		}
		if v.Subresources == nil {
			v.Subresources = &apiextensionsv1.CustomResourceSubresources{}
		}
		v.set, v.shape = f, sync.OnceValues(v.compileShape)
		v.kind = &kind.Kind{
			Type: kind.Type{
				GVK:     schema.GroupVersionKind{Group: outline.Spec.Group, Version: v.Name, Kind: names.Kind},
				New:     func() kind.Object { return &unstructured.Unstructured{} },
				Default: v.setDefaults,
			},
			Plural:     outline.Spec.Names.Plural,
			Singular:   names.Singular,
			ListKind:   names.ListKind,
			ShortNames: names.ShortNames,
			Categories: names.Categories,
			Namespaced: outline.Spec.Scope == apiextensionsv1.NamespaceScoped,
			Strategy: kind.Strategy{
				Prepare:              f.refuseIfTerminating,
				Validate:             v.validate,
				AfterValidate:        warnOfBareFinalizers,
				Committed:            f.releaseIfEmpty,
				NewGeneration:        v.contentChanged,
				NeedsResourceVersion: true,
			},
			Fields: v.selectableFields(),
			Table:  v.table(),
			View:   v.view(),
			Custom: &kind.Custom{
				CRD:      key,
				Schema:   func() []byte { return v.Schema.OpenAPIV3Schema },
				Types:    mergeTypes,
				Prune:    v.prune,
				Version:  f.kindOf,
				IsStored: v.Storage,
				Convert:  v.convert,
			},
		}
	}
	// These look at the other versions.
	for _, v := range f.versions {
		v.kind.Deprecation, v.kind.Subresources = v.deprecation(), v.subresources()
	}
	return f
}

func (f *versionSet) version(name string) *version {
	for _, v := range f.versions {
		if v.Name == name {
			return v
		}
	}
	return nil
}

func (f *versionSet) kindOf(name string) *kind.Kind {
	if v := f.version(name); v != nil {
		return v.kind
	}
	return nil
}

func (v *version) apiVersion() string { return v.kind.GVK.GroupVersion().String() }

// compileMergeTypes takes the merge rules from the published schemas, which have ObjectMeta filled in.
func (f *versionSet) compileMergeTypes() (managedfields.TypeConverter, error) {
	var document struct {
		Components struct{ Schemas map[string]*spec.Schema }
	}
	for _, v := range f.versions {
		text, err := schemas.OpenAPIV3(profile.Profile{}, []schemas.Endpoint{{
			Resource: v.kind.Resource(), Kind: v.kind.GVK, ListKind: v.kind.ListKind, Custom: v.Schema.OpenAPIV3Schema,
		}})
		if err != nil {
			return nil, err
		}
		// Each version adds its schemas to the same map.
		if err := json.Unmarshal(text, &document); err != nil {
			return nil, err
		}
	}
	return managedfields.NewTypeConverter(document.Components.Schemas, false)
}

func (v *version) contentChanged(object, old kind.Object) bool {
	content := func(o kind.Object) map[string]any {
		fields := maps.Clone(o.(*unstructured.Unstructured).Object)
		delete(fields, "metadata")
		if v.Subresources.Status != nil {
			delete(fields, "status")
		}
		return fields
	}
	return !equality.Semantic.DeepEqual(content(object), content(old))
}

func (v *version) deprecation() string {
	if !v.Deprecated {
		return ""
	}
	if v.DeprecationWarning != nil {
		return *v.DeprecationWarning
	}
	successor := v
	for _, other := range v.set.versions {
		if other.Served && !other.Deprecated && kubeversion.CompareKubeAwareVersionStrings(other.Name, successor.Name) > 0 {
			successor = other
		}
	}
	warning := fmt.Sprintf("%s %s is deprecated", v.apiVersion(), v.kind.GVK.Kind)
	if successor != v {
		warning += fmt.Sprintf("; use %s %s", successor.apiVersion(), v.kind.GVK.Kind)
	}
	return warning
}

func (v *version) subresources() []kind.Subresource {
	var subresources []kind.Subresource
	if v.Subresources.Status != nil {
		subresources = append(subresources, kind.Status(kind.Typed(keepMetadata)))
	}
	if v.Subresources.Scale != nil {
		subresources = append(subresources, v.scale())
	}
	return subresources
}

// keepMetadata is where a custom resource's status differs from a built-in kind's: it cannot change labels and the like.
func keepMetadata(_ *kind.Write, object, old *unstructured.Unstructured) error {
	metadata := maps.Clone(old.Object["metadata"].(map[string]any))
	delete(metadata, "managedFields")
	metadata = runtime.DeepCopyJSON(metadata)
	if managers, found, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields"); found {
		metadata["managedFields"] = managers
	}
	object.Object["metadata"] = metadata
	return nil
}

// pathSteps splits a path such as ".spec.replicas".
func pathSteps(jsonPath string) []string {
	return strings.Split(strings.TrimPrefix(jsonPath, "."), ".")
}

func (v *version) selectableFields() []kind.Field {
	var fields []kind.Field
	for _, selectable := range v.SelectableFields {
		steps := pathSteps(selectable.JSONPath)
		name := strings.Join(steps, ".")
		for i, step := range steps {
			steps[i] = gjson.Escape(step)
		}
		fields = append(fields, kind.Field{Name: name, Paths: []string{strings.Join(steps, ".")}})
	}
	return fields
}
