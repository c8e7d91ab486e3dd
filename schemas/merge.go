package schemas

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"sigs.k8s.io/structured-merge-diff/v6/typed"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/mergetypes"
)

var mergeTypes = sync.OnceValue(func() *mergetypes.Set { return mergetypes.New(builtIn()) })

func mergeTypeOf(gvk schema.GroupVersionKind) (typed.ParseableType, error) {
	name, err := builtIn().NameOf(gvk)
	if err != nil {
		return typed.ParseableType{}, err
	}
	return mergeTypes().Type(name)
}

// TypeConverter serves server-side apply for all built-in kinds. It takes typed
// and unstructured objects, which must have their apiVersion and kind set.
func TypeConverter() managedfields.TypeConverter { return typeConverter{} }

type typeConverter struct{}

func (typeConverter) ObjectToTyped(object runtime.Object, options ...typed.ValidationOptions) (*typed.TypedValue, error) {
	mergeType, err := mergeTypeOf(object.GetObjectKind().GroupVersionKind())
	if err != nil {
		return nil, err
	}
	if tree, ok := object.(runtime.Unstructured); ok {
		return mergeType.FromUnstructured(tree.UnstructuredContent(), options...)
	}
	return mergeType.FromStructured(object, options...)
}

func (typeConverter) TypedToObject(value *typed.TypedValue) (runtime.Object, error) {
	content := value.AsValue().Unstructured()
	tree, ok := content.(map[string]any)
	if !ok {
		return nil, fmt.Errorf("a %T is not an object", content)
	}
	return &unstructured.Unstructured{Object: tree}, nil
}
