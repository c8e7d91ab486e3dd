package engine

import (
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/ownership"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// fieldManager keeps metadata.managedFields for one call. It is also the scheme that apimachinery's
// FieldManager asks for, reduced to the versions of one kind.
type fieldManager struct {
	call *call
	form form
}

func (c *call) fieldManager(f form) fieldManager { return fieldManager{c, f} }

// track returns object with the fields in which it differs from live given to the manager.
func (m fieldManager) track(live, object kind.Object, manager string) kind.Object {
	if m.call.Cluster.Settings().NoFieldTracking {
		return object
	}
	if manager == "" {
		manager = m.call.request.Manager
	}
	if writer, ok := m.writer(manager); ok {
		if entries, ok := writer.Update(live, object); ok {
			codec.SetManagedFields(object, entries)
			return object
		}
	}
	library, err := m.library(live)
	if err == nil {
		var tracked runtime.Object
		if tracked, err = library.Update(live, object, manager); err == nil {
			return tracked.(kind.Object)
		}
	}
	// An object that does not fit its schema is validation's to refuse, with a better message.
	object.SetManagedFields(nil)
	if m.call.Cluster.Settings().Profile.Enabled("KeepManagedFieldsOnError") {
		object.SetManagedFields(live.GetManagedFields())
	}
	return object
}

// apply merges an applied configuration into live.
func (m fieldManager) apply(live kind.Object, applied *unstructured.Unstructured, manager string, force bool) (kind.Object, error) {
	if object := m.applyQuickly(live, applied, manager, force); object != nil {
		return object, nil
	}
	library, err := m.library(live)
	if err != nil {
		return nil, err
	}
	merged, err := library.Apply(live, applied, manager, force)
	if err != nil {
		return nil, err
	}
	return merged.(kind.Object), nil
}

// applyQuickly returns nil if the apply is one for the library.
func (m fieldManager) applyQuickly(live kind.Object, applied *unstructured.Unstructured, manager string, force bool) kind.Object {
	writer, ok := m.writer(manager)
	if !ok {
		return nil
	}
	if len(codec.ManagedFields(live)) == 0 && live.GetUID() != "" {
		first := writer
		first.Manager = "before-first-apply" // gets the fields that are there already
		live = live.DeepCopyObject().(kind.Object)
		entries, _ := first.Update(m.form.empty(), live) // without any, the apply is declined
		live.SetManagedFields(entries)
	}
	merged, entries, changed := writer.Apply(live, applied, force)
	if merged == nil {
		return nil
	}
	object, err := m.ConvertToVersion(merged, m.form.GVK.GroupVersion())
	if err != nil {
		return nil
	} else if changed {
		m.Default(object)
	}
	codec.SetManagedFields(object.(kind.Object), entries)
	return object.(kind.Object)
}

// writer returns the fast path beside the library.
func (m fieldManager) writer(manager string) (_ ownership.Writer, ok bool) {
	types, err := m.types()
	empty := &unstructured.Unstructured{}
	empty.SetGroupVersionKind(m.form.GVK)
	return ownership.Writer{
		Manager: manager, Subresource: m.call.Subresource, Ownable: m.ownable(), Empty: empty, Types: types, Cache: m.call.engine.fieldSets,
	}, err == nil
}

func (m fieldManager) types() (managedfields.TypeConverter, error) {
	if m.form.custom == nil {
		return schemas.TypeConverter(), nil
	}
	return m.form.custom.Types()
}

var allButStatus = sync.OnceValue(func() fieldpath.Filter {
	return fieldpath.NewExcludeSetFilter(fieldpath.NewSet(fieldpath.MakePathOrDie("status")))
})

// ownable returns the filter on the fields that this call's writer can come to manage, or nil.
func (m fieldManager) ownable() fieldpath.Filter {
	switch sub := m.call.sub; {
	case sub != nil && sub.Part != nil:
		return sub.Part.Owns
	case sub == nil && m.call.Kind.Subresource("status") != nil:
		return allButStatus()
	default:
		return nil
	}
}

func (m fieldManager) library(live kind.Object) (*managedfields.FieldManager, error) {
	gvk := m.form.GVK
	var filters map[fieldpath.APIVersion]fieldpath.Filter
	if filter := m.ownable(); filter != nil {
		filters = map[fieldpath.APIVersion]fieldpath.Filter{fieldpath.APIVersion(gvk.GroupVersion().String()): filter}
		for _, entry := range live.GetManagedFields() {
			filters[fieldpath.APIVersion(entry.APIVersion)] = filter
		}
	}
	types, err := m.types()
	if err != nil {
		return nil, err
	}
	if m.form.custom == nil {
		return managedfields.NewDefaultFieldManager(types, m, m, m, gvk, gvk.GroupVersion(), m.call.Subresource, filters)
	}
	return managedfields.NewDefaultCRDFieldManager(types, m, m, m, gvk, gvk.GroupVersion(), m.call.Subresource, filters)
}

// New implements runtime.ObjectCreater.
func (m fieldManager) New(schema.GroupVersionKind) (runtime.Object, error) {
	return m.form.empty(), nil
}

// Default implements runtime.ObjectDefaulter.
func (m fieldManager) Default(object runtime.Object) {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		// Only the metadata is tidied. The merge has refused unknown fields, and validation is to refuse nulls.
		head := &unstructured.Unstructured{Object: map[string]any{"metadata": custom.Object["metadata"]}}
		if _, err := m.form.custom.Prune(head); err == nil {
			custom.Object["metadata"] = head.Object["metadata"]
		}
	}
	m.form.setDefaults(object.(kind.Object))
}

// ConvertToVersion implements runtime.ObjectConvertor.
func (m fieldManager) ConvertToVersion(in runtime.Object, target runtime.GroupVersioner) (runtime.Object, error) {
	gvk := in.GetObjectKind().GroupVersionKind()
	version, _ := target.(schema.GroupVersion)
	from, to := m.version(gvk.GroupVersion()), m.version(version)
	if to == nil && m.form.custom != nil {
		// With the error below, the library would forget the managers of a version that the CRD has lost.
		return nil, fmt.Errorf("request to convert CR to an invalid group/version: %s", version)
	}
	if from == nil || to == nil {
		return nil, runtime.NewNotRegisteredErrForTarget("served versions", nil, target)
	}
	object := in.(kind.Object)
	if tree, ok := in.(*unstructured.Unstructured); ok && from.Custom == nil {
		object = from.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Object, object); err != nil {
			return nil, err
		}
	}
	if from.GVK == to.GVK {
		return object, nil
	}
	return m.call.engine.convert(m.call.Context, object, from, to)
}

// version returns the kind that shows the same objects in a group version, or nil.
func (m fieldManager) version(version schema.GroupVersion) *kind.Kind {
	own := m.call.Kind
	if m.form.GVK != own.GVK {
		own = &kind.Kind{Type: m.form.Type}
	}
	if version == own.GVK.GroupVersion() {
		return own
	}
	return m.call.Cluster.Equivalent(own, version.WithResource(own.Plural))
}

// Convert implements runtime.ObjectConvertor. The library never calls it.
func (fieldManager) Convert(_, _, _ any) error { return errors.ErrUnsupported }

// ConvertFieldLabel implements runtime.ObjectConvertor. The library never calls it.
func (fieldManager) ConvertFieldLabel(schema.GroupVersionKind, string, string) (string, string, error) {
	return "", "", errors.ErrUnsupported
}
