package schemacheck

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// errors words the failure at a place. The library's own messages are never
// used: they quote the value.
func (at place) errors() field.ErrorList {
	if at.required && at.isUnset() {
		return field.ErrorList{field.Required(at.path, "")}
	}
	s := at.schema
	switch at.keyword {
	case "":
		return field.ErrorList{field.Forbidden(at.path, "may not be set")}
	case "required":
		return at.missing()
	case "dependencies":
		return field.ErrorList{field.Required(at.path.Child(at.needed), s.Description)}
	case "enum":
		return at.notSupported(s.Enum)
	case "const":
		return at.notSupported(s.Constant)
	case "maxLength":
		return field.ErrorList{field.TooLong(at.path, nil, s.MaxLength)}
	case "maxItems":
		return field.ErrorList{field.TooMany(at.path, size(at.value), s.MaxItems)}
	case "maxProperties":
		return field.ErrorList{field.TooMany(at.path, size(at.value), s.MaxProperties)}
	case "uniqueItems":
		return at.duplicates()
	case "minLength", "minItems", "minProperties":
		if size(at.value) == 0 {
			return field.ErrorList{field.Required(at.path, s.Description)}
		}
	case "format":
		if s.Description == "" {
			return at.invalid(schemas.FormatProblems(s.Format, at.value)...)
		}
	}
	return at.invalid(cmp.Or(s.Description, at.demand()))
}

// demand says what the failed keyword asks for.
func (at place) demand() string {
	s := at.schema
	bound := func(relation string, limit *big.Rat) string { return "must be " + relation + " " + limit.RatString() }
	switch at.keyword {
	case "minimum", "maximum":
		if s.Minimum == nil {
			return bound("less than or equal to", s.Maximum)
		}
		if s.Maximum == nil {
			return bound("greater than or equal to", s.Minimum)
		}
		return fmt.Sprintf("must be between %s and %s, inclusive", s.Minimum.RatString(), s.Maximum.RatString())
	case "exclusiveMinimum":
		return bound("greater than", s.ExclusiveMinimum)
	case "exclusiveMaximum":
		return bound("less than", s.ExclusiveMaximum)
	case "multipleOf":
		return bound("a multiple of", s.MultipleOf)
	case "pattern":
		return fmt.Sprintf("must match the regular expression '%s'", s.Pattern)
	case "minLength":
		return fmt.Sprintf("must be at least %d characters long", s.MinLength)
	case "minItems", "minProperties":
		return fmt.Sprintf("must have at least %d items", max(s.MinItems, s.MinProperties))
	case "type":
		return "must be of type " + strings.Join(s.Types, " or ")
	case "oneOf":
		return "must have exactly one of the allowed forms"
	}
	return "does not have an allowed form"
}

// isUnset reports whether the value is what a field that was not set is encoded as.
func (at place) isUnset() bool {
	switch value := at.value.(type) {
	case nil:
		return true
	case int64:
		// The generator gives a default to the numbers that are 0 when unset.
		return value == 0 && at.schema.Default != nil
	case map[string]any:
		// An empty struct is set, and its own fields say what it lacks.
		return len(value) == 0 && at.keyword == "minProperties"
	}
	return size(at.value) == 0
}

// size is the length of a string, list or map, and -1 for other values.
func size(value any) int {
	switch value := value.(type) {
	case string:
		return len(value)
	case []any:
		return len(value)
	case map[string]any:
		return len(value)
	}
	return -1
}

// shown is the value as an error may quote it. Whole lists and objects would only bury the cause.
func (at place) shown() any {
	switch at.value.(type) {
	case string, int64, float64, json.Number, bool:
		if !at.hidden {
			return at.value
		}
	}
	return field.OmitValueType{}
}

func (at place) invalid(problems ...string) (errs field.ErrorList) {
	for _, problem := range problems {
		errs = append(errs, field.Invalid(at.path, at.shown(), problem))
	}
	return errs
}

func (at place) missing() (errs field.ErrorList) {
	object, _ := at.value.(map[string]any)
	for _, name := range at.schema.Required {
		if _, ok := object[name]; !ok {
			errs = append(errs, field.Required(at.path.Child(name), ""))
		}
	}
	return errs
}

func (at place) notSupported(values []any) field.ErrorList {
	supported := make([]string, len(values))
	for i, value := range values {
		supported[i] = fmt.Sprint(value)
	}
	return field.ErrorList{field.NotSupported(at.path, at.shown(), supported)}
}

// duplicates reports every repeat, where the library stops at the first.
func (at place) duplicates() (errs field.ErrorList) {
	seen := map[string]bool{}
	for i, item := range at.value.([]any) {
		// The library has walked the item, so it is JSON.
		encoded, _ := json.Marshal(item)
		if seen[string(encoded)] {
			errs = append(errs, field.Duplicate(at.path.Index(i), place{value: item, hidden: at.hidden}.shown()))
		}
		seen[string(encoded)] = true
	}
	return errs
}
