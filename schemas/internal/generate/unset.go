package main

import (
	"maps"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// canBeNull reports whether a field is encoded as null when it is unset.
func (w *ruleWriter) canBeNull(field *catalog.Shape) bool {
	f, target := w.factsOf(field), w.target(field)
	if f.pointer || field.Items != nil || field.AdditionalProperties != nil || field.Format == "byte" {
		return !f.omitEmpty
	}
	return target.Format == "date-time" || field.Ref == catalog.RawExtension
}

// refuseUnset makes the rule of a required field fail on what an unset field
// is encoded as, since such a field can be present all the same.
func (w *ruleWriter) refuseUnset(field *catalog.Shape, rule fragment) fragment {
	f, refusal := w.factsOf(field), fragment{}
	if w.canBeNull(field) {
		refusal["type"] = []string{"array", "boolean", "number", "object", "string"}
	}
	switch {
	case f.omitEmpty && !f.pointer:
		// Left out when unset.
	case field.Type == "string":
		refusal["minLength"] = 1
	case field.Items != nil:
		refusal["minItems"] = 1
	case field.AdditionalProperties != nil:
		refusal["minProperties"] = 1
	case field.Type == "integer" && !f.pointer && len(rule) > 0:
		// 0 may be meant. This tells the check to call it missing if the rule refuses it.
		refusal["default"] = 0
	}
	if len(refusal) > 0 && rule["$ref"] != nil {
		rule = fragment{"allOf": []any{rule}}
	}
	maps.Copy(refusal, rule)
	return refusal
}

// allowUnset makes the rule of an optional field pass what an unset field is encoded as.
func (w *ruleWriter) allowUnset(field *catalog.Shape, rule fragment) fragment {
	f := w.factsOf(field)
	switch {
	case rule["enum"] == nil && rule["format"] == nil && rule["pattern"] == nil:
		return rule
	case w.canBeNull(field):
		return fragment{"if": fragment{"type": "null"}, "else": rule}
	case field.Type == "string" && !f.pointer && !f.omitEmpty:
		return fragment{"if": fragment{"minLength": 1}, "then": rule}
	}
	return rule
}
