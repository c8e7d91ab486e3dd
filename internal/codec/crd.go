package codec

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// A CRD's schemas nest through two types that encode themselves, each with a new pass over all that lies below it.
// These functions go past them.

// nestedSchema returns the one schema that such a value stands for, or nil.
func nestedSchema(pointer any) *apiextensionsv1.JSONSchemaProps {
	switch wrapper := pointer.(type) {
	case *apiextensionsv1.JSONSchemaPropsOrArray:
		if len(wrapper.JSONSchemas) == 0 {
			return wrapper.Schema
		}
	case *apiextensionsv1.JSONSchemaPropsOrBool:
		return wrapper.Schema
	}
	return nil
}

// newNestedSchema makes such a value stand for an empty schema, and returns that. It returns nil for other types.
func newNestedSchema(pointer any) *apiextensionsv1.JSONSchemaProps {
	switch wrapper := pointer.(type) {
	case *apiextensionsv1.JSONSchemaPropsOrArray:
		wrapper.Schema = new(apiextensionsv1.JSONSchemaProps)
	case *apiextensionsv1.JSONSchemaPropsOrBool:
		wrapper.Schema, wrapper.Allows = new(apiextensionsv1.JSONSchemaProps), true
	}
	return nestedSchema(pointer)
}
