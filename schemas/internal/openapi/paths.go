package openapi

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
)

// verb says how one of discovery's verbs is asked for.
type verb struct {
	method, action string
	operation      string // the first word of its operationId
	options        string // the type whose fields are its query parameters
	onCollection   bool
}

// verbNamed leaves out watch, which is a parameter of list.
func verbNamed(name string) (verb, bool) {
	switch name {
	case "list":
		return verb{"get", "list", "list", "ListOptions", true}, true
	case "create":
		return verb{"post", "post", "create", "CreateOptions", true}, true
	case "deletecollection":
		return verb{"delete", "deletecollection", "deleteCollection", "ListOptions", true}, true
	case "get":
		return verb{"get", "get", "read", "GetOptions", false}, true
	case "update":
		return verb{"put", "put", "replace", "UpdateOptions", false}, true
	case "patch":
		return verb{"patch", "patch", "patch", "PatchOptions", false}, true
	case "delete":
		return verb{"delete", "delete", "delete", "DeleteOptions", false}, true
	}
	return verb{}, false
}

func rootOf(groupVersion schema.GroupVersion) string {
	if groupVersion.Group == "" {
		return "/api/" + groupVersion.Version
	}
	return "/apis/" + groupVersion.String()
}

func (d *document) addPaths(e Endpoint, custom bool) {
	root := rootOf(e.Resource.GroupVersion())
	collection, scope := path.Join(root, e.Resource.Resource), ""
	if e.Namespaced {
		collection, scope = path.Join(root, "namespaces/{namespace}", e.Resource.Resource), "Namespaced"
	}
	for _, name := range e.Verbs {
		v, ok := verbNamed(name)
		if !ok {
			continue
		}
		at := collection
		if !v.onCollection || e.Subresource != "" {
			at = path.Join(collection, "{name}", e.Subresource)
		}
		d.addOperation(at, e, v, custom, scope)
		if name == "list" && e.Namespaced {
			d.addOperation(path.Join(root, e.Resource.Resource), e, v, custom, "AllNamespaces")
		}
	}
}

func (d *document) addOperation(at string, e Endpoint, v verb, custom bool, scope string) {
	operation := object{
		"operationId":         v.operation + camelCase(cmp.Or(e.Resource.Group, "core"), e.Resource.Version, scope, e.Resource.Resource, e.Subresource),
		"parameters":          d.queryParameters(v.options),
		"x-kubernetes-action": v.action,
		gvkExtension:          catalog.Kind(e.Kind),
	}
	formats := []string{runtime.ContentTypeJSON, runtime.ContentTypeYAML}
	patches := []string{string(types.JSONPatchType), string(types.MergePatchType), string(types.ApplyYAMLPatchType)}
	if !custom {
		// kubectl apply sends a strategic merge patch wherever one is offered.
		formats, patches = append(formats, runtime.ContentTypeProtobuf), append(patches, string(types.StrategicMergePatchType))
	}
	response := d.responseOf(e, v)
	switch v.method {
	case "post", "put":
		d.setBody(operation, formats, response, true)
	case "patch":
		d.setBody(operation, patches, d.builtInRef("meta.v1.Patch"), true)
	case "delete":
		d.setBody(operation, formats, d.builtInRef("meta.v1.DeleteOptions"), false)
	}
	d.setResponses(operation, v, formats, response)

	if d.paths[at] == nil {
		d.paths[at] = object{}
		if parameters := d.pathParameters(at); parameters != nil {
			d.paths[at]["parameters"] = parameters
		}
	}
	d.paths[at][v.method] = operation
}

func (d *document) responseOf(e Endpoint, v verb) object {
	kind := e.Kind
	switch {
	case v.method == "delete":
		return d.builtInRef("meta.v1.Status")
	case e.Subresource != "" && strings.HasSuffix(kind.Kind, "Options"): // a stream, as of exec
		return object{"type": "string"}
	case v.action == "list":
		kind = e.listKind()
	}
	ref, err := d.kindRef(kind)
	if err == nil {
		return ref
	}
	// A subresource may serve what is no kind at all, such as a node's stats.
	if e.Subresource == "" {
		d.errs = append(d.errs, err)
	}
	return object{"type": "object"}
}

func (d *document) setBody(operation object, mediaTypes []string, schema object, required bool) {
	if !d.v2 {
		operation["requestBody"] = object{"required": required, "content": content(mediaTypes, schema)}
		return
	}
	operation["consumes"] = mediaTypes
	operation["parameters"] = append(operation["parameters"].([]object), object{"name": "body", "in": "body", "required": required, "schema": schema})
}

func (d *document) setResponses(operation object, v verb, mediaTypes []string, schema object) {
	response := func(description string) object {
		if d.v2 {
			return object{"description": description, "schema": schema}
		}
		return object{"description": description, "content": content(mediaTypes, schema)}
	}
	responses := object{"200": response("OK")}
	if v.method != "get" && v.method != "delete" {
		responses["201"] = response("Created")
	}
	operation["responses"] = responses
	if d.v2 {
		operation["produces"] = mediaTypes
	}
}

func content(mediaTypes []string, schema object) object {
	byType := object{}
	for _, mediaType := range mediaTypes {
		byType[mediaType] = object{"schema": schema}
	}
	return byType
}

// queryParameters lists the fields of an options type. kubectl looks for
// fieldValidation among those of a patch before it leaves validation to the server.
func (d *document) queryParameters(options string) []object {
	fields := d.shape(catalog.Name(catalog.MetaImport, options)).Properties
	var parameters []object
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		field := cmp.Or(fields[name].Items, fields[name])
		if name != "kind" && name != "apiVersion" && field.Ref == "" {
			parameters = append(parameters, d.parameter(name, "query", field.Type))
		}
	}
	return parameters
}

func (d *document) pathParameters(at string) (parameters []object) {
	for _, name := range []string{"name", "namespace"} {
		if strings.Contains(at, "{"+name+"}") {
			parameter := d.parameter(name, "path", "string")
			parameter["required"] = true
			parameters = append(parameters, parameter)
		}
	}
	return parameters
}

func (d *document) parameter(name, in, typ string) object {
	if d.v2 {
		return object{"name": name, "in": in, "type": typ}
	}
	return object{"name": name, "in": in, "schema": object{"type": typ}}
}

func camelCase(phrases ...string) string {
	var joined strings.Builder
	for word := range strings.FieldsFuncSeq(strings.Join(phrases, "."), func(r rune) bool { return strings.ContainsRune("./-", r) }) {
		joined.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	return joined.String()
}
