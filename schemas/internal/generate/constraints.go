package main

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// fragment is a part of a JSON Schema.
type fragment = map[string]any

// constraints is the content of the hand-written files.
type constraints struct {
	byType   map[string]fragment
	enforced map[string]bool // the packages and types whose markers are enforced
}

func readConstraints(files fs.FS, types *typeSet) (*constraints, error) {
	paths, err := fs.Glob(files, "*.yaml")
	if err != nil {
		return nil, err
	}
	nested, err := fs.Glob(files, "*/*.yaml")
	if err != nil {
		return nil, err
	}
	c := &constraints{byType: map[string]fragment{}, enforced: map[string]bool{}}
	var errs []error
	for _, path := range append(paths, nested...) {
		entries, err := readEntries(files, path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		for _, name := range sortedKeys(entries) {
			if err := c.add(types, name, entries[name]); err != nil {
				errs = append(errs, fmt.Errorf("%s: %s: %w", path, name, err))
			}
		}
	}
	return c, errors.Join(errs...)
}

func readEntries(files fs.FS, path string) (entries map[string]any, err error) {
	data, err := fs.ReadFile(files, path)
	if err != nil {
		return nil, err
	}
	// Strict, so that a type written twice does not lose its first entry.
	err = yaml.UnmarshalStrict(data, &entries)
	maps.DeleteFunc(entries, func(name string, _ any) bool { return strings.HasPrefix(name, "x-") })
	return entries, err
}

func (c *constraints) add(types *typeSet, name string, entry any) error {
	written, ok := entry.(fragment)
	if !ok {
		return errors.New("must be a mapping")
	}
	if enforce, ok := written["enforce"]; ok {
		if enforce != "markers" {
			return errors.New(`enforce must be "markers"`)
		}
		c.enforced[name] = true
		delete(written, "enforce")
	}
	if types.named[name] == nil {
		isPackage := slices.ContainsFunc(catalog.Packages(), func(pkg catalog.Package) bool { return catalog.Name(pkg.Import, "") == name+"." })
		if isPackage && len(written) == 0 {
			return nil
		}
		return errors.New("no kind uses such a type")
	}
	merged, err := merge(c.byType[name], written, false)
	c.byType[name] = merged
	return err
}

// merge returns the constraints of both fragments, changing neither. Where they
// give one keyword different values, that is an error unless b overrides.
func merge(a, b fragment, overrides bool) (fragment, error) {
	merged := fragment{}
	maps.Copy(merged, a)
	for _, key := range sortedKeys(b) {
		left, taken := merged[key]
		right := b[key]
		leftMap, leftIsMap := left.(fragment)
		rightMap, rightIsMap := right.(fragment)
		var err error
		switch {
		case !taken || reflect.DeepEqual(left, right):
			merged[key] = right
		case key == "properties" && leftIsMap && rightIsMap:
			merged[key], err = mergeProperties(leftMap, rightMap, overrides)
		case leftIsMap && rightIsMap && slices.Contains([]string{"items", "additionalProperties", "propertyNames"}, key):
			merged[key], err = merge(leftMap, rightMap, overrides)
		case key == "required" || key == "optional" || key == "allOf":
			merged[key] = slices.Concat(listOf(left), listOf(right))
		case overrides:
			merged[key] = right
		default:
			err = fmt.Errorf("given twice, as %v and %v (allOf holds both)", left, right)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
	}
	return merged, nil
}

func mergeProperties(a, b fragment, overrides bool) (fragment, error) {
	merged := maps.Clone(a)
	for name, right := range b {
		leftMap, leftIsMap := merged[name].(fragment)
		rightMap, rightIsMap := right.(fragment)
		if !leftIsMap || !rightIsMap {
			merged[name] = right
			continue
		}
		var err error
		if merged[name], err = merge(leftMap, rightMap, overrides); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return merged, nil
}

// listOf returns a list as it is, and a lone value as a list of one.
func listOf(value any) []any {
	if list, ok := value.([]any); ok || value == nil {
		return list
	}
	return []any{value}
}

// fromMarkers states what the markers of a definition's fields say, for the
// fields whose type or package opted in.
func (c *constraints) fromMarkers(types *typeSet, definition *catalog.Shape) fragment {
	var required []any
	properties := fragment{}
	for name, property := range definition.Properties {
		f := types.factsOf(property)
		pkg, _ := catalog.SplitName(f.declarer)
		if !c.enforced[pkg] && !c.enforced[f.declarer] && !c.enforced[definition.ID] {
			continue
		}
		if f.markers.has("k8s:required") || slices.Contains(definition.Required, name) && !f.markers.has("k8s:optional") {
			required = append(required, name)
		}
		properties[name] = markedLimits(property, f.markers)
	}
	if len(properties) == 0 {
		return nil
	}
	return fragment{"required": required, "properties": properties}
}

func markedLimits(shape *catalog.Shape, m markers) fragment {
	limits := fragment{}
	for marker, keyword := range map[string]string{
		"k8s:minimum": "minimum", "k8s:maximum": "maximum", "k8s:maxItems": "maxItems",
		"k8s:minItems": "minItems", "k8s:maxLength": "maxLength", "k8s:maxBytes": "maxLength",
	} {
		if limit, err := strconv.Atoi(m.value(marker)); err == nil {
			limits[keyword] = limit
		}
	}
	if m.has("k8s:format") {
		limits["format"] = strings.Trim(m.value("k8s:format"), `"`)
	}
	if shape.Enum != nil {
		limits["enum"] = "marked"
	}
	if m.value("k8s:listType") == "set" || m.value("k8s:unique") == "set" {
		limits["uniqueItems"] = true
	}
	nested := func(marker string) markers { return parseMarkers(strings.Join(m[marker], "\n")) }
	if shape.Items != nil {
		limits["items"] = markedLimits(shape.Items, nested("k8s:eachVal"))
	}
	if shape.AdditionalProperties != nil {
		limits["additionalProperties"] = markedLimits(shape.AdditionalProperties, nested("k8s:eachVal"))
		limits["propertyNames"] = markedLimits(primitive("string"), nested("k8s:eachKey"))
	}
	return limits
}
