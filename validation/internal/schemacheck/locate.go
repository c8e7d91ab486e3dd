package schemacheck

import (
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v5"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// place is where a check failed, in the schema and in the object.
type place struct {
	schema  *jsonschema.Schema
	keyword string // empty where the schema is "false"
	needed  string // for the dependencies keyword: the missing field

	path     *field.Path
	value    any
	required bool // the value's parent requires it
	isKey    bool // the value is a key of the map at path
	hidden   bool // the value must not be shown
}

// pointer holds the steps of a JSON pointer that are yet to be taken.
type pointer []string

func parsePointer(text string) *pointer {
	steps := pointer(strings.Split(text, "/")[1:])
	for i, step := range steps {
		// The library escaped it, so this cannot fail.
		step, _ = url.PathUnescape(step)
		steps[i] = strings.ReplaceAll(strings.ReplaceAll(step, "~1", "/"), "~0", "~")
	}
	return &steps
}

func (p *pointer) next() (step string) {
	if len(*p) > 0 {
		step, *p = (*p)[0], (*p)[1:]
	}
	return step
}

func (p *pointer) nextIndex() int {
	index, _ := strconv.Atoi(p.next())
	return index
}

// nextKey takes a key of object. The library gives the empty key no step.
func (p *pointer) nextKey(object map[string]any) string {
	if len(*p) > 0 {
		if _, ok := object[(*p)[0]]; ok {
			return p.next()
		}
	}
	return ""
}

// locate follows a failure through the schema and the object together: only the
// schema can tell a field from a map's entry.
func locate(root *jsonschema.Schema, tree map[string]any, failure *jsonschema.ValidationError) place {
	keywords, instance := parsePointer(failure.KeywordLocation), parsePointer(failure.InstanceLocation)
	at := place{schema: root, value: tree}
	for len(*keywords) > 0 {
		if keyword := keywords.next(); !at.descend(keyword, keywords, instance) {
			at.keyword = keyword
			break
		}
	}
	return at
}

// descend moves to the subschema under keyword, if it has one.
func (at *place) descend(keyword string, keywords, instance *pointer) bool {
	s := at.schema
	object, _ := at.value.(map[string]any)
	switch keyword {
	case "$ref":
		at.schema = s.Ref
	case "allOf":
		at.schema = s.AllOf[keywords.nextIndex()]
	case "then":
		at.schema = s.Then
	case "else":
		at.schema = s.Else
	case "properties":
		name := instance.next()
		at.schema, at.path, at.value = s.Properties[keywords.next()], at.path.Child(name), object[name]
		at.required = slices.Contains(s.Required, name)
	case "items":
		index := instance.nextIndex()
		at.schema, at.path, at.value, at.required = s.Items.(*jsonschema.Schema), at.path.Index(index), at.value.([]any)[index], false
	case "propertyNames":
		at.schema, at.value, at.required, at.isKey = s.PropertyNames, instance.nextKey(object), false, true
	case "additionalProperties":
		values, ok := s.AdditionalProperties.(*jsonschema.Schema)
		if !ok {
			return false
		}
		at.enterEntry(values, instance.nextKey(object))
	case "patternProperties":
		at.enterEntry(byPattern(s.PatternProperties, keywords.next()), instance.nextKey(object))
	case "dependencies":
		switch dependency := s.Dependencies[keywords.next()].(type) {
		case *jsonschema.Schema:
			at.schema = dependency
		case []string:
			at.needed = dependency[keywords.nextIndex()]
			return false
		}
	default:
		return false
	}
	return true
}

func (at *place) enterEntry(values *jsonschema.Schema, key string) {
	*at = place{schema: values, path: at.path.Key(key), value: at.value.(map[string]any)[key]}
}

func byPattern(schemas map[*regexp.Regexp]*jsonschema.Schema, pattern string) *jsonschema.Schema {
	for compiled, schema := range schemas {
		if compiled.String() == pattern {
			return schema
		}
	}
	return nil
}
