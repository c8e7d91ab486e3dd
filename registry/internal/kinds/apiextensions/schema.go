package apiextensions

import (
	"fmt"

	"github.com/tidwall/gjson"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// shape is a version's schema as pruning and defaulting need it. Reads need nothing more.
type shape = structuralschema.Structural

func (v *version) parseSchema() (*apiextensions.JSONSchemaProps, error) {
	var external apiextensionsv1.JSONSchemaProps
	if err := codec.Pick(v.Schema.OpenAPIV3Schema, &external); err != nil {
		return nil, err
	}
	internal := new(apiextensions.JSONSchemaProps)
	return internal, apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, internal, nil)
}

func (v *version) compileShape() (s *shape, err error) {
	parsed, err := v.parseSchema()
	if err == nil {
		s, err = structuralschema.NewStructural(parsed)
	}
	if err == nil {
		err = defaulting.PruneDefaults(s)
	}
	if err != nil {
		return nil, fmt.Errorf("the schema of %s %s: %w", v.set.key.Name, v.Name, err)
	}
	return s, nil
}

// setDefaults leaves a schema that does not compile for prune, which runs first, to report.
func (v *version) setDefaults(object kind.Object) {
	if s, err := v.shape(); err == nil {
		defaulting.Default(object.(*unstructured.Unstructured).Object, s)
	}
}

// prune is for what a client sent: metadata of the wrong type is an error.
func (v *version) prune(object *unstructured.Unstructured) (unknown []string, err error) {
	if unknown, err = pruneMetadata(object); err != nil {
		return nil, err
	}
	dropped, err := v.pruneContent(object, false)
	return append(unknown, dropped...), err
}

func pruneMetadata(object *unstructured.Unstructured) (unknown []string, err error) {
	if codec.TidyMetadata(object) {
		return nil, nil
	}
	options := objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true}
	metadata, found, unknown, err := objectmeta.GetObjectMetaWithOptions(object.Object, options)
	if err != nil || !found {
		return nil, err
	}
	return unknown, objectmeta.SetObjectMeta(object.Object, metadata)
}

// pruneContent leaves the object's own metadata alone. What is stored must stay readable whatever the schema has
// become, so there it drops embedded metadata of the wrong type.
func (v *version) pruneContent(object *unstructured.Unstructured, stored bool) (unknown []string, err error) {
	s, err := v.shape()
	if err != nil {
		return nil, err
	}
	unknown = pruning.PruneWithOptions(object.Object, s, true, structuralschema.UnknownFieldPathOptions{TrackUnknownFieldPaths: !stored})
	defaulting.PruneNonNullableNullsWithoutDefaults(object.Object, s)
	invalid, embedded := objectmeta.CoerceWithOptions(nil, object.Object, s, false,
		objectmeta.CoerceOptions{DropInvalidFields: stored, ReturnUnknownFieldPaths: !stored})
	if invalid != nil {
		return nil, invalid
	}
	return append(unknown, embedded...), nil
}

// fits reports, without decoding a value, that pruning and defaulting would leave it as it is. In doubt it says no.
func fits(value gjson.Result, s *shape, isRoot bool) bool {
	switch {
	case s == nil || s.XEmbeddedResource && !isRoot:
		return false
	case value.Type == gjson.Null:
		return s.Nullable
	case value.Type != gjson.JSON:
		return true
	case s.XPreserveUnknownFields && s.Properties == nil && s.Items == nil && s.AdditionalProperties == nil:
		return true
	}

	all, isList, defaultsPresent := true, value.IsArray(), 0
	value.ForEach(func(key, member gjson.Result) bool {
		property, declared := s.Properties[key.Str]
		if declared && property.Default.Object != nil {
			defaultsPresent++
		}
		switch {
		case isList:
			all = fits(member, s.Items, false)
		case isRoot && (key.Str == "metadata" || key.Str == "apiVersion" || key.Str == "kind"):
		case declared:
			all = fits(member, &property, false)
		case s.AdditionalProperties != nil:
			all = fits(member, s.AdditionalProperties.Structural, false)
		default:
			all = s.XPreserveUnknownFields
		}
		return all
	})
	for _, property := range s.Properties {
		if property.Default.Object != nil {
			defaultsPresent--
		}
	}
	return all && defaultsPresent == 0
}
