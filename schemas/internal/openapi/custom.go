package openapi

import (
	"fmt"
	"slices"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	downconvert "k8s.io/apiextensions-apiserver/pkg/controller/openapi/v2"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// defineCustom adds the definitions of a custom kind and of its list.
func (d *document) defineCustom(endpoint Endpoint) {
	structural, err := parseStructural(endpoint.Custom)
	if err != nil {
		d.errs = append(d.errs, fmt.Errorf("schema of %s: %w", endpoint.Resource.GroupResource(), err))
		return
	}
	name := d.addCustom(endpoint.Kind, d.customSchema(structural))

	list := &spec.Schema{}
	list.Typed("object", "").WithRequired("items").WithDescription("A list of " + endpoint.Kind.Kind + " objects.")
	list.SetProperty("items", *spec.ArrayProperty(spec.RefSchema(d.pointerTo(name))))
	d.addStandardFields(list, "meta.v1.ListMeta")
	d.addCustom(endpoint.listKind(), list)
}

func (d *document) addCustom(gvk schema.GroupVersionKind, definition *spec.Schema) (name string) {
	name = util.ToRESTFriendlyName(gvk.Group + "/" + gvk.Version + "/" + gvk.Kind)
	definition.AddExtension(gvkExtension, []catalog.Kind{catalog.Kind(gvk)})
	d.definitions[name], d.custom[gvk] = definition, name
	return name
}

func parseStructural(text []byte) (*structuralschema.Structural, error) {
	var external apiextensionsv1.JSONSchemaProps
	if err := codec.Pick(text, &external); err != nil {
		return nil, err
	}
	var internal apiextensions.JSONSchemaProps
	if err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(&external, &internal, nil); err != nil {
		return nil, err
	}
	structural, err := structuralschema.NewStructural(&internal)
	return structural.Unfold(), err
}

func (d *document) customSchema(structural *structuralschema.Structural) *spec.Schema {
	if d.v2 {
		if structural.XPreserveUnknownFields {
			// A client of version 2 refuses unknown fields as soon as any is listed.
			return new(spec.Schema).Typed("object", "")
		}
		structural = downconvert.ToStructuralOpenAPIV2(structural)
		dropDefaults := structuralschema.Visitor{Structural: func(s *structuralschema.Structural) (changed bool) {
			s.Default = structuralschema.JSON{}
			return true
		}}
		dropDefaults.Visit(structural)
	}
	root := structural.ToKubeOpenAPI()
	d.completeEmbedded(root)
	d.addStandardFields(root, "meta.v1.ObjectMeta")
	return root
}

// completeEmbedded gives the embedded resources in s the fields that a definition need not list.
func (d *document) completeEmbedded(s *spec.Schema) {
	if s == nil {
		return
	}
	for name, property := range s.Properties {
		d.completeEmbedded(&property)
		s.Properties[name] = property
	}
	if s.Items != nil {
		d.completeEmbedded(s.Items.Schema)
	}
	if s.AdditionalProperties != nil {
		d.completeEmbedded(s.AdditionalProperties.Schema)
	}
	embedded, _ := s.Extensions.GetBool("x-kubernetes-embedded-resource")
	open, _ := s.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	if !embedded || open && d.v2 {
		return
	}
	d.addStandardFields(s, "meta.v1.ObjectMeta")
	for _, name := range []string{"kind", "apiVersion"} {
		if !slices.Contains(s.Required, name) {
			s.Required = append(s.Required, name)
		}
	}
}

func (d *document) addStandardFields(s *spec.Schema, metadataType string) {
	descriptions := descriptionsOf("meta.v1.PartialObjectMetadata")
	for _, name := range []string{"apiVersion", "kind"} {
		s.SetProperty(name, *spec.StringProperty().WithDescription(descriptions[name]))
	}
	metadata := spec.RefSchema(d.define(metadataType))
	if !d.v2 {
		metadata = new(spec.Schema).WithAllOf(*metadata)
	}
	s.SetProperty("metadata", *metadata.WithDescription(descriptions["metadata"]))
}
