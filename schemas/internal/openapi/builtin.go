package openapi

import (
	"slices"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

func (d *document) shape(name string) *catalog.Shape {
	shape, err := d.catalog.Shape(name)
	if err != nil {
		d.errs = append(d.errs, err)
		return &catalog.Shape{}
	}
	return shape
}

func (d *document) builtInRef(name string) object { return object{"$ref": d.define(name)} }

// define sees that the document defines a built-in type, and returns the pointer to it.
func (d *document) define(name string) string {
	shape := d.shape(name)
	if _, defined := d.definitions[shape.Model]; !defined && !d.onlyCustom {
		// The place is taken first, since a type may contain itself.
		d.definitions[shape.Model] = nil
		descriptions := descriptionsOf(name)
		d.definitions[shape.Model] = d.render(shape, descriptions[""], descriptions)
	}
	return d.pointerTo(shape.Model)
}

// render returns a shape as the document's version of OpenAPI spells it.
func (d *document) render(shape *catalog.Shape, description string, fieldDescriptions map[string]string) *schemaObject {
	out := &schemaObject{Shape: *shape, Description: description}
	out.ID, out.Model, out.Ref = "", "", ""
	if shape.Ref != "" {
		out.Ref = d.define(shape.Ref)
	}
	if shape.Items != nil {
		out.Items = d.render(shape.Items, "", nil)
	}
	if shape.AdditionalProperties != nil {
		out.AdditionalProperties = d.render(shape.AdditionalProperties, "", nil)
	}
	out.Properties = make(map[string]*schemaObject, len(shape.Properties))
	isUnknown := func(name string) bool { return !d.profile.Knows(shape.ID, name) }
	out.Required = slices.DeleteFunc(slices.Clone(shape.Required), isUnknown)
	for name, property := range shape.Properties {
		if isUnknown(name) {
			continue
		}
		out.Properties[name] = d.render(property, fieldDescriptions[name], nil)
		out.Properties[name].Enum = slices.DeleteFunc(slices.Clone(property.Enum), func(value string) bool {
			return !d.profile.Enabled("OpenAPIEnums") || isUnknown(name+"="+value)
		})
		if !d.v2 {
			out.Properties[name].wrapRef()
		}
	}
	if d.v2 {
		out.Default = nil
		if shape.OneOf != nil {
			// Version 2 has no choice of types, and its clients take numbers for strings.
			out.Type, out.OneOf = "string", nil
		}
	}
	return out
}

// schemaObject is a shape with descriptions. Its fields hide the shape's of the same name.
type schemaObject struct {
	catalog.Shape
	Description          string                   `json:"description,omitempty"`
	AllOf                []object                 `json:"allOf,omitempty"`
	Properties           map[string]*schemaObject `json:"properties,omitempty"`
	AdditionalProperties *schemaObject            `json:"additionalProperties,omitempty"`
	Items                *schemaObject            `json:"items,omitempty"`
}

// wrapRef moves a reference under allOf: version 3 ignores what stands beside one.
func (s *schemaObject) wrapRef() {
	if s.Ref != "" {
		s.AllOf, s.Ref = []object{{"$ref": s.Ref}}, ""
	}
}
