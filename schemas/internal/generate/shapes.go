package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/kube-openapi/pkg/util"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// typeSet holds the shapes of all kinds and of the types that they use.
type typeSet struct {
	*source
	shapes map[string]*catalog.Shape // the definitions, by name
	facts  map[*catalog.Shape]*facts
	// named holds every type that a constraint can name: the definitions, and
	// the types that are written out where they are used.
	named map[string]*catalog.Shape
}

// facts is what rules need to know about a shape and the shape does not say.
type facts struct {
	typeNames []string // the named Go types that it stands for, embedded ones included
	constants []string // declared for its string type
	markers   markers  // of its field
	declarer  string   // the type that declares its field
	pointer   bool
	omitEmpty bool
}

func loadTypes() (*typeSet, error) {
	src, err := newSource()
	if err != nil {
		return nil, err
	}
	t := &typeSet{source: src, shapes: map[string]*catalog.Shape{}, named: map[string]*catalog.Shape{}, facts: map[*catalog.Shape]*facts{}}
	for _, api := range catalog.Packages() {
		if err := t.addKinds(api); err != nil {
			return nil, err
		}
	}
	// OpenAPI has these, although they are no kinds.
	for _, extra := range [][2]string{
		{catalog.MetaImport, "Patch"}, {catalog.MetaImport, "WatchEvent"}, {"k8s.io/apimachinery/pkg/version", "Info"},
	} {
		pkg, err := t.load(extra[0])
		if err == nil {
			_, err = t.define(pkg.types[extra[1]])
		}
		if err != nil {
			return nil, err
		}
	}
	// See schemas.Service.
	publicIPs := &catalog.Shape{Type: "array", Items: &catalog.Shape{Type: "string"}, ListType: "atomic"}
	t.factsOf(publicIPs).omitEmpty = true
	t.shapes["core.v1.ServiceSpec"].Properties["deprecatedPublicIPs"] = publicIPs
	// Kubernetes 1.30 has this field, which k8s.io/api has dropped. It is published, and never stored.
	const claimSource = "core.v1.ClaimSource"
	t.shapes[claimSource] = &catalog.Shape{ID: claimSource, Model: "io.k8s.api." + claimSource, Type: "object",
		Properties: map[string]*catalog.Shape{"resourceClaimName": primitive("string"), "resourceClaimTemplateName": primitive("string")}}
	t.shapes["core.v1.PodResourceClaim"].Properties["source"] = &catalog.Shape{Ref: claimSource}
	return t, nil
}

func (t *typeSet) addKinds(api catalog.Package) error {
	pkg, err := t.load(api.Import)
	if err != nil {
		return err
	}
	for _, name := range sortedKeys(pkg.types) {
		if !ast.IsExported(name) || !embedsTypeMeta(pkg.types[name].expr) {
			continue
		}
		shape, err := t.define(pkg.types[name])
		if err != nil {
			return err
		}
		shape.Kinds = append(shape.Kinds, catalog.Kind{Group: api.Group, Version: api.Version(), Kind: name})
	}
	return nil
}

func embedsTypeMeta(expr ast.Expr) bool {
	structure, ok := expr.(*ast.StructType)
	return ok && slices.ContainsFunc(structure.Fields.List, func(field *ast.Field) bool {
		embedded := field.Type
		if qualified, ok := embedded.(*ast.SelectorExpr); ok {
			embedded = qualified.Sel
		}
		return field.Names == nil && fmt.Sprint(embedded) == "TypeMeta"
	})
}

func (t *typeSet) factsOf(shape *catalog.Shape) *facts {
	if t.facts[shape] == nil {
		t.facts[shape] = &facts{}
	}
	return t.facts[shape]
}

// target is the definition that shape refers to, or else shape itself.
func (t *typeSet) target(shape *catalog.Shape) *catalog.Shape {
	return cmp.Or(t.shapes[shape.Ref], shape)
}

// selfEncoded returns the shape of a type that has its own MarshalJSON, or nil.
func selfEncoded(name string) *catalog.Shape {
	switch name {
	case "meta.v1.Time", "meta.v1.MicroTime":
		return &catalog.Shape{Type: "string", Format: "date-time"}
	case "meta.v1.Duration":
		return &catalog.Shape{Type: "string"}
	case "meta.v1.FieldsV1", catalog.RawExtension:
		return &catalog.Shape{Type: "object"}
	case "api.resource.Quantity":
		return &catalog.Shape{OneOf: []*catalog.Shape{{Type: "string"}, {Type: "number"}}}
	case "util.intstr.IntOrString":
		return &catalog.Shape{Format: "int-or-string", OneOf: []*catalog.Shape{{Type: "integer"}, {Type: "string"}}}
	case "apiextensions.v1.JSON", "apiextensions.v1.JSONSchemaPropsOrArray",
		"apiextensions.v1.JSONSchemaPropsOrBool", "apiextensions.v1.JSONSchemaPropsOrStringArray":
		return &catalog.Shape{}
	}
	return nil
}

func primitive(goType string) *catalog.Shape {
	switch goType {
	case "string":
		return &catalog.Shape{Type: "string"}
	case "bool":
		return &catalog.Shape{Type: "boolean"}
	case "int32", "int64":
		return &catalog.Shape{Type: "integer", Format: goType}
	case "float64":
		return &catalog.Shape{Type: "number", Format: "double"}
	case "any":
		return &catalog.Shape{Type: "object"}
	}
	return nil
}

// define returns the definition of a struct type, making it on first use.
func (t *typeSet) define(d declaration) (*catalog.Shape, error) {
	name := catalog.Name(d.pkg.importPath, d.name)
	if shape := t.shapes[name]; shape != nil {
		return shape, nil
	}
	shape, fields := selfEncoded(name), []*ast.Field(nil)
	if shape == nil {
		shape = &catalog.Shape{Type: "object", MapType: d.markers.value("structType"), Properties: map[string]*catalog.Shape{}}
		fields = d.expr.(*ast.StructType).Fields.List
	}
	shape.ID, shape.Model = name, util.ToRESTFriendlyName(d.pkg.importPath+"."+d.name)
	t.shapes[name], t.named[name] = shape, shape
	t.factsOf(shape).typeNames = []string{name}
	for _, field := range fields {
		if err := t.addField(shape, d, field); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return shape, nil
}

func (t *typeSet) addField(parent *catalog.Shape, d declaration, field *ast.Field) error {
	var tag reflect.StructTag
	if field.Tag != nil {
		tag = reflect.StructTag(strings.Trim(field.Tag.Value, "`"))
	}
	name, options, _ := strings.Cut(tag.Get("json"), ",")
	if name == "-" || field.Names != nil && !field.Names[0].IsExported() {
		return nil
	}
	shape, err := t.shapeOf(d, field.Type)
	if err != nil {
		return err
	}
	if name == "" && field.Names == nil {
		embedded := t.target(shape)
		maps.Copy(parent.Properties, embedded.Properties)
		parent.Required = append(parent.Required, embedded.Required...)
		t.factsOf(parent).typeNames = append(t.factsOf(parent).typeNames, t.factsOf(embedded).typeNames...)
		return nil
	}
	if name == "" {
		name = field.Names[0].Name
	}
	f := t.factsOf(shape)
	f.markers, f.declarer, f.omitEmpty = markersOf(field.Doc), parent.ID, strings.Contains(options, "omitempty")
	applyMergeMarkers(shape, f.markers)
	shape.PatchStrategy, shape.PatchMergeKey = tag.Get("patchStrategy"), tag.Get("patchMergeKey")
	parent.Properties[name] = shape
	if f.markers.has("required") || !f.omitEmpty && !f.markers.has("optional") {
		parent.Required = append(parent.Required, name)
	}
	shape.Default, err = t.defaultOf(d, shape)
	return err
}

func applyMergeMarkers(shape *catalog.Shape, m markers) {
	shape.MapType = cmp.Or(m.value("mapType"), m.value("structType"), shape.MapType)
	if shape.Type == "array" && m.has("listType") {
		shape.ListType, shape.ListMapKeys = m.value("listType"), m["listMapKey"]
	}
}

// defaultOf gives a field's marked default, or else the zero value that it is
// encoded with when unset. Server-side apply completes list keys with these.
func (t *typeSet) defaultOf(d declaration, shape *catalog.Shape) (value any, err error) {
	f := t.factsOf(shape)
	marked := f.markers.value("default")
	if constant, ok := strings.CutPrefix(marked, "ref("); ok {
		return t.text(d, ast.NewIdent(strings.TrimSuffix(constant, ")")))
	}
	switch {
	case marked != "":
		err = json.Unmarshal([]byte(marked), &value)
		return value, err
	case f.pointer:
		return nil, nil
	case shape.Ref != "" && selfEncoded(shape.Ref) == nil:
		return map[string]any{}, nil
	case f.omitEmpty || shape.Format == "byte":
		return nil, nil
	}
	return map[string]any{"string": "", "boolean": false, "integer": 0, "number": 0}[shape.Type], nil
}

// shapeOf returns a new shape for a type expression in d.
func (t *typeSet) shapeOf(d declaration, expr ast.Expr) (*catalog.Shape, error) {
	switch expr := expr.(type) {
	case *ast.StarExpr:
		shape, err := t.shapeOf(d, expr.X)
		t.factsOf(shape).pointer = true
		return shape, err
	case *ast.ArrayType:
		if fmt.Sprint(expr.Elt) == "byte" {
			return &catalog.Shape{Type: "string", Format: "byte"}, nil
		}
		items, err := t.shapeOf(d, expr.Elt)
		return &catalog.Shape{Type: "array", Items: items}, err
	case *ast.MapType:
		values, err := t.shapeOf(d, expr.Value)
		return &catalog.Shape{Type: "object", AdditionalProperties: values}, err
	case *ast.InterfaceType:
		return primitive("any"), nil
	}
	pkg, name, err := t.resolve(d, expr)
	if err != nil {
		return nil, err
	}
	if named, ok := pkg.types[name]; ok {
		return t.shapeOfNamed(named)
	}
	if shape := primitive(name); shape != nil {
		return shape, nil
	}
	return nil, fmt.Errorf("unsupported type %s in %s", name, pkg.importPath)
}

// shapeOfNamed refers to a struct type, and writes any other type out.
func (t *typeSet) shapeOfNamed(d declaration) (*catalog.Shape, error) {
	name := catalog.Name(d.pkg.importPath, d.name)
	if _, isStruct := d.expr.(*ast.StructType); isStruct {
		_, err := t.define(d)
		return &catalog.Shape{Ref: name}, err
	}
	shape, err := t.shapeOf(d, d.expr)
	if err != nil {
		return nil, err
	}
	t.named[name] = shape
	f := t.factsOf(shape)
	f.typeNames = append(f.typeNames, name)
	if shape.Type == "string" {
		f.constants, err = t.constantsOf(d)
	}
	if d.markers.has("enum", "k8s:enum") {
		shape.Enum = f.constants
	}
	return shape, err
}
