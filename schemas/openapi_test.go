package schemas

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	openapiv2 "github.com/google/gnostic-models/openapiv2"
	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/kube-openapi/pkg/spec3"
	openapiproto "k8s.io/kube-openapi/pkg/util/proto"
	protovalidation "k8s.io/kube-openapi/pkg/util/proto/validation"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

func endpointOf(gvk schema.GroupVersionKind) Endpoint {
	resource, _ := meta.UnsafeGuessKindToResource(gvk)
	return Endpoint{Resource: resource, Kind: gvk, Namespaced: true, Verbs: strings.Fields("create delete deletecollection get list patch update watch")}
}

// servedEndpoints has every built-in kind that can be listed, and a custom one with its subresources.
func servedEndpoints() []Endpoint {
	widgets := endpointOf(schema.GroupVersionKind{Group: "shop.example.com", Version: "v1", Kind: "Widget"})
	status := Endpoint{Resource: widgets.Resource, Subresource: "status", Kind: widgets.Kind, Namespaced: true, Verbs: []string{"get", "patch"}}
	scale := status
	scale.Subresource, scale.Kind = "scale", schema.GroupVersionKind{Group: "autoscaling", Version: "v1", Kind: "Scale"}
	widgets.Custom = []byte(`{"type": "object", "properties": {"spec": {"type": "object", "required": ["size", "note"], "properties": {
		"size": {"type": "integer", "default": 1, "maximum": 1e30, "description": "YAML has no \u007f"},
		"note": {"type": "string", "nullable": true},
		"port": {"x-kubernetes-int-or-string": true},
		"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"known": {"type": "string"}}},
		"held": {"type": "object", "x-kubernetes-embedded-resource": true, "properties": {"spec": {"type": "string"}}}}}}}`)
	endpoints := []Endpoint{status, scale, widgets}
	for _, gvk := range stableKinds() {
		if scheme.Scheme.Recognizes(gvk.GroupVersion().WithKind(gvk.Kind + "List")) {
			endpoints = append(endpoints, endpointOf(gvk))
		}
	}
	return endpoints
}

func parsedV3(t *testing.T) *spec3.OpenAPI {
	t.Helper()
	text, err := OpenAPIV3(profile.Profile{}, servedEndpoints())
	if err != nil {
		t.Fatal(err)
	}
	if again, _ := OpenAPIV3(profile.Profile{}, servedEndpoints()); !bytes.Equal(text, again) {
		t.Error("the same endpoints gave two documents")
	}
	document := &spec3.OpenAPI{}
	if err := json.Unmarshal(text, document); err != nil {
		t.Fatal(err)
	}
	return document
}

func modelsV2(t *testing.T) openapiproto.Models {
	t.Helper()
	encoded, err := new(OpenAPIV2).Document(profile.Profile{}, servedEndpoints(), true)
	if err != nil {
		t.Fatal(err)
	}
	document := &openapiv2.Document{}
	if err := proto.Unmarshal(encoded, document); err != nil {
		t.Fatal(err)
	}
	models, err := openapiproto.NewOpenAPIData(document)
	if err != nil {
		t.Fatal(err)
	}
	return models
}

func TestClientsMergeByOpenAPIAsTheServerDoes(t *testing.T) {
	published, err := managedfields.NewTypeConverter(parsedV3(t).Components.Schemas, false)
	if err != nil {
		t.Fatal(err)
	}
	for _, endpoint := range servedEndpoints()[3:] {
		want, _ := outlineKind(TypeConverter(), endpoint.Kind)
		got, err := outlineKind(published, endpoint.Kind)
		for i := range got {
			// Clients let a number-or-string hold anything, as they do with the real server's document.
			if path, ok := strings.CutSuffix(got[i], " anything "); ok {
				got[i] = path + " untyped"
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-server +client):\n%s", endpoint.Kind, err, diff)
		}
	}
}

func TestPatchOperationsOfferWhatKubectlLooksFor(t *testing.T) {
	paths := parsedV3(t).Paths.Paths
	for path, strategic := range map[string]bool{
		"/api/v1/namespaces/{namespace}/pods/{name}":                             true,
		"/apis/shop.example.com/v1/namespaces/{namespace}/widgets/{name}":        false,
		"/apis/shop.example.com/v1/namespaces/{namespace}/widgets/{name}/status": false,
		"/apis/shop.example.com/v1/namespaces/{namespace}/widgets/{name}/scale":  false,
	} {
		patch := paths[path].Patch
		if _, got := patch.RequestBody.Content["application/strategic-merge-patch+json"]; got != strategic {
			t.Errorf("%s: offers strategic merge = %t", path, got)
		}
		var names []string
		for _, parameter := range patch.Parameters {
			names = append(names, parameter.Name)
		}
		if got := strings.Join(names, " "); got != "dryRun fieldManager fieldValidation force" {
			t.Errorf("%s: parameters are %s", path, got)
		}
	}
}

func TestDescriptionsComeFromTheGoTypes(t *testing.T) {
	definitions := parsedV3(t).Components.Schemas
	deployment := definitions["io.k8s.api.apps.v1.Deployment"]
	if want := (appsv1.Deployment{}).SwaggerDoc(); deployment.Description != want[""] || deployment.Properties["spec"].Description != want["spec"] {
		t.Errorf("Deployment is described as %q, its spec as %q", deployment.Description, deployment.Properties["spec"].Description)
	}
	for definition, field := range map[string]string{
		"io.k8s.api.core.v1.Volume":      "emptyDir",
		"io.k8s.api.core.v1.ServiceSpec": "deprecatedPublicIPs",
		"com.example.shop.v1.Widget":     "kind",
	} {
		if definitions[definition].Properties[field].Description == "" {
			t.Errorf("%s.%s has no description", definition, field)
		}
	}
}

func TestBothVersionsGiveTheGoTypesStrategicMergePatch(t *testing.T) {
	const name = "io.k8s.api.apps.v1.Deployment"
	before := []byte(`{"metadata": {"finalizers": ["a", "b"]}, "spec": {"strategy": {"type": "RollingUpdate", "rollingUpdate": {}},
		"template": {"spec": {"containers": [{"name": "a", "ports": [{"containerPort": 1}]}, {"name": "b"}]}}}}`)
	after := []byte(`{"metadata": {"finalizers": ["a"]}, "spec": {"strategy": {"type": "Recreate"},
		"template": {"spec": {"containers": [{"name": "a", "ports": [{"containerPort": 2}]}]}}}}`)
	want, err := strategicpatch.CreateTwoWayMergePatch(before, after, appsv1.Deployment{})
	if err != nil {
		t.Fatal(err)
	}
	definitions := parsedV3(t).Components.Schemas
	for version, patchMeta := range map[string]strategicpatch.LookupPatchMeta{
		"v2": strategicpatch.NewPatchMetaFromOpenAPI(modelsV2(t).LookupModel(name)),
		"v3": strategicpatch.PatchMetaFromOpenAPIV3{SchemaList: definitions, Schema: definitions[name]},
	} {
		if got, err := strategicpatch.CreateTwoWayMergePatchUsingLookupPatchMeta(before, after, patchMeta); !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, %v; want %s", version, got, err, want)
		}
	}
}

func TestV2LetsKubectlValidate(t *testing.T) {
	models := modelsV2(t)
	const service, widget = "io.k8s.api.core.v1.Service", "com.example.shop.v1.Widget"
	for _, test := range []struct {
		model, object string
		valid         bool
	}{
		{service, `{"spec": {"deprecatedPublicIPs": ["192.0.2.1"], "ports": [{"port": 1, "targetPort": 2}]}}`, true},
		{service, `{"spec": {"ports": [{}]}}`, false},
		{service, `{"spec": {"prots": []}}`, false},
		{widget, `{"metadata": {"name": "a"}, "spec": {"size": 1, "note": null, "port": "a", "free": {"other": 1}}}`, true},
		{widget, `{"spec": {"size": 1, "held": {"apiVersion": "v1", "kind": "Pod", "metadata": {}}}}`, true},
		{widget, `{"spec": {"size": 1, "held": {}}}`, false},
		{widget, `{"spec": {"size": "large"}}`, false},
	} {
		var object any
		if err := json.Unmarshal([]byte(test.object), &object); err != nil {
			t.Fatal(err)
		}
		if errs := protovalidation.ValidateModel(object, models.LookupModel(test.model), "object"); (len(errs) == 0) != test.valid {
			t.Errorf("%s: got %v, want valid = %t", test.object, errs, test.valid)
		}
	}
}

func TestV2FollowsAChangedCRD(t *testing.T) {
	var v2 OpenAPIV2
	endpoints := servedEndpoints()[:4]
	for _, field := range []string{"colour", "weight"} {
		endpoints[2].Custom = []byte(`{"type": "object", "properties": {"` + field + `": {"type": "string"}}}`)
		text, err := v2.Document(profile.Profile{}, endpoints, false)
		var document struct {
			Definitions map[string]struct{ Properties map[string]any }
		}
		if err := errors.Join(err, json.Unmarshal(text, &document)); err != nil {
			t.Fatal(err)
		}
		if fields := document.Definitions["com.example.shop.v1.Widget"].Properties; fields[field] == nil || len(fields) != 4 {
			t.Errorf("with %s, the fields are %v", field, fields)
		}
	}
}

func TestAnUnknownKindIsAnError(t *testing.T) {
	_, err := OpenAPIV3(profile.Profile{}, []Endpoint{endpointOf(appsv1.SchemeGroupVersion.WithKind("DeploymentSpec"))})
	if err == nil || !strings.Contains(err.Error(), "DeploymentSpec is not a built-in kind") {
		t.Errorf("got %v", err)
	}
}
