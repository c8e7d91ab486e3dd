package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/formats"
)

// ruleWriter turns constraints into the schemas that are enforced. These hold
// nothing that typed decoding guarantees, and no path that leads to no constraint.
type ruleWriter struct {
	*typeSet
	written     *constraints
	constrained map[string]bool // the definitions known to have rules
	errs        []error
}

// role says what a schema is for.
type role int

const (
	// whole is a value's main schema, which also brings in the rules of its type.
	whole role = iota
	// addition is a further schema for the same value, as under allOf.
	addition
	// condition is a test, under if or not, which an unset string must not pass.
	condition
)

func deriveRules(types *typeSet, written *constraints) (map[string]fragment, error) {
	w := &ruleWriter{typeSet: types, written: written, constrained: map[string]bool{}}
	// A definition has rules if one that it refers to has: repeat until no more are found.
	for {
		rules, known := map[string]fragment{}, len(w.constrained)
		for _, name := range sortedKeys(types.shapes) {
			shape := types.shapes[name]
			rule := w.rule(name, shape, nil, whole)
			if len(rule) > 0 {
				w.constrained[name] = true
			}
			if len(rule) > 0 || shape.Kinds != nil {
				rule["$id"] = name
				rules[name] = rule
			}
		}
		if len(w.errs) > 0 || len(w.constrained) == known {
			return rules, errors.Join(w.errs...)
		}
	}
}

func (w *ruleWriter) failf(at, format string, args ...any) {
	w.errs = append(w.errs, fmt.Errorf("%s: %s", at, fmt.Sprintf(format, args...)))
}

// rule returns the schema for a value of the given shape. at names it in errors.
func (w *ruleWriter) rule(at string, shape *catalog.Shape, written fragment, r role) fragment {
	if r == whole {
		written = w.withTypeConstraints(at, shape, written)
	}
	target := w.target(shape)
	rule := fragment{}
	for _, keyword := range sortedKeys(written) {
		w.addKeyword(rule, at, target, keyword, written[keyword], r)
	}
	// What lies below a reference gets its type's rules through the reference.
	below := r
	if r == whole && shape.Ref != "" {
		below = addition
	}
	w.addProperties(rule, at, target, written, below)
	for keyword, element := range map[string]*catalog.Shape{"items": target.Items, "additionalProperties": target.AdditionalProperties} {
		if element != nil {
			put(rule, keyword, w.subschema(at+"[]", element, written[keyword], below))
		}
	}
	if r != whole || !w.constrained[shape.Ref] {
		return rule
	}
	reference := fragment{"$ref": shape.Ref}
	if len(rule) == 0 {
		return reference
	}
	// Draft 7 ignores whatever stands beside a reference.
	rule["allOf"] = append(listOf(rule["allOf"]), reference)
	return rule
}

// withTypeConstraints lays what is written for a field over what is written
// for its type, and that over what is written for embedded types and in markers.
func (w *ruleWriter) withTypeConstraints(at string, shape *catalog.Shape, written fragment) fragment {
	var layers []fragment
	for _, name := range slices.Backward(w.factsOf(shape).typeNames) {
		layers = append(layers, w.written.byType[name])
	}
	merged := w.written.fromMarkers(w.typeSet, shape)
	for _, layer := range append(layers, written) {
		var err error
		if merged, err = merge(merged, layer, true); err != nil {
			w.failf(at, "%v", err)
		}
	}
	return merged
}

// subschema is rule for a schema that may also be absent or a boolean.
func (w *ruleWriter) subschema(at string, shape *catalog.Shape, written any, r role) any {
	switch written := written.(type) {
	case nil:
		if r != whole {
			return fragment{}
		}
		return w.rule(at, shape, nil, r)
	case fragment:
		return w.rule(at, shape, written, r)
	case bool:
		return written
	}
	w.failf(at, "%v is not a schema", written)
	return fragment{}
}

// put sets a subschema unless it is empty.
func put(parent fragment, key string, schema any) {
	if rule, ok := schema.(fragment); !ok || len(rule) > 0 {
		parent[key] = schema
	}
}

// fits reports whether a keyword is known and can have any effect on a shape.
func fits(keyword string, shape *catalog.Shape) bool {
	is := func(types ...string) bool { return shape.Type == "" || slices.Contains(types, shape.Type) }
	switch keyword {
	case "type", "const", "description", "$comment", "allOf", "anyOf", "oneOf", "not", "if", "then", "else":
		return true
	case "enum":
		return is("string", "integer", "boolean")
	case "format":
		return is("string", "integer")
	case "pattern", "minLength", "maxLength":
		return is("string")
	case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf":
		return is("integer", "number")
	case "items", "contains", "minItems", "maxItems", "uniqueItems":
		return shape.Items != nil
	case "additionalProperties", "patternProperties", "propertyNames":
		return shape.AdditionalProperties != nil
	case "properties", "required", "optional", "dependencies", "minProperties", "maxProperties":
		return shape.Type == "object"
	}
	return false
}

func (w *ruleWriter) addKeyword(rule fragment, at string, shape *catalog.Shape, keyword string, value any, r role) {
	if !fits(keyword, shape) {
		w.failf(at, "%s is not a keyword for a value of type %q", keyword, shape.Type)
		return
	}
	further := max(r, addition)
	switch keyword {
	case "properties", "required", "optional", "items", "additionalProperties":
		// These are written together with the rules of the types below.
	case "propertyNames":
		put(rule, keyword, w.subschema(at+" key", primitive("string"), value, further))
	case "contains":
		rule[keyword] = w.subschema(at+"[]", shape.Items, value, condition)
	case "if", "not":
		rule[keyword] = w.subschema(at, shape, value, condition)
	case "then", "else":
		rule[keyword] = w.subschema(at, shape, value, further)
	case "allOf", "anyOf", "oneOf":
		var parts []any
		for _, part := range listOf(value) {
			parts = append(parts, w.subschema(at, shape, part, further))
		}
		rule[keyword] = parts
	default:
		rule[keyword] = w.checkedValue(at, shape, keyword, value)
	}
}

func (w *ruleWriter) checkedValue(at string, shape *catalog.Shape, keyword string, value any) any {
	text := fmt.Sprint(value)
	switch {
	case keyword == "enum" && text == "marked":
		constants := w.factsOf(shape).constants
		if constants == nil {
			w.failf(at, "its Go type has no constants")
		}
		return constants
	case keyword == "format" && formats.All()[text] == nil:
		w.failf(at, "unknown format %q", text)
	case keyword == "pattern":
		if _, err := regexp.Compile(text); err != nil {
			w.failf(at, "%v", err)
		}
	case keyword == "dependencies":
		dependencies, _ := value.(fragment)
		for name, needs := range dependencies {
			w.fieldNames(at, shape, name)
			if _, isSchema := needs.(fragment); !isSchema {
				w.fieldNames(at, shape, needs)
			}
		}
	}
	return value
}

// fieldNames checks that shape has the listed fields, and returns them sorted.
func (w *ruleWriter) fieldNames(at string, shape *catalog.Shape, list any) []string {
	var names []string
	for _, item := range listOf(list) {
		if name := fmt.Sprint(item); fieldOf(shape, name) != nil {
			names = append(names, name)
		} else {
			w.failf(at, "no field %q", name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func fieldOf(shape *catalog.Shape, name string) *catalog.Shape {
	if shape.AdditionalProperties != nil {
		return shape.AdditionalProperties
	}
	return shape.Properties[name]
}

func (w *ruleWriter) addProperties(rule fragment, at string, shape *catalog.Shape, written fragment, r role) {
	optional := w.fieldNames(at, shape, written["optional"])
	required := slices.DeleteFunc(w.fieldNames(at, shape, written["required"]), func(name string) bool { return slices.Contains(optional, name) })
	if len(required) > 0 {
		rule["required"] = required
	}
	writtenProperties, ok := written["properties"].(fragment)
	if !ok && written["properties"] != nil {
		w.failf(at, "properties must be a mapping")
	}
	var names []any
	for _, name := range slices.Concat(sortedKeys(shape.Properties), sortedKeys(writtenProperties)) {
		names = append(names, name)
	}
	properties := fragment{}
	for _, name := range w.fieldNames(at, shape, names) {
		field := fieldOf(shape, name)
		property := w.subschema(at+"."+name, field, writtenProperties[name], r)
		if fieldRule, ok := property.(fragment); ok && slices.Contains(required, name) {
			property = w.refuseUnset(field, fieldRule)
		} else if ok && r != condition {
			property = w.allowUnset(field, fieldRule)
		}
		put(properties, name, property)
	}
	put(rule, "properties", properties)
}
