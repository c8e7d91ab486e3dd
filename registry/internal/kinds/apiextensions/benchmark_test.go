package apiextensions_test

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

func open(b testing.TB) *registry.Registry {
	r, err := registry.Open(b.Context(), registry.Options{})
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = r.Close() })
	return r
}

func create(b testing.TB, r *registry.Registry, group, resource, body string) {
	request := registry.Request{Resource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, Manager: "m"}
	if _, err := r.Create(b.Context(), request, registry.Body{Data: []byte(body)}, metav1.CreateOptions{}); err != nil {
		b.Fatal(err)
	}
}

func createCRD(b testing.TB, r *registry.Registry, group, spec string) {
	create(b, r, "apiextensions.k8s.io", "customresourcedefinitions", fmt.Sprintf(`{"metadata":{"name":"widgets.%s"},
"spec":{"group":%[1]q,"scope":"Cluster","names":{"plural":"widgets","kind":"Widget"},"versions":[{"name":"v1","served":true,
"storage":true,"subresources":{"status":{}},"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":%s}}}}]}}`, group, spec))
}

const ruledSpec = `{"type":"object","required":["least","most"],
"x-kubernetes-validations":[{"rule":"self.least <= self.most"},{"rule":"self.ports.all(p, p.port != 22)"}],
"properties":{"least":{"type":"integer","minimum":0},"most":{"type":"integer"},
"mode":{"type":"string","enum":["fast","safe"],"default":"safe"},
"ports":{"type":"array","maxItems":16,"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],
"items":{"type":"object","required":["name"],"properties":{"name":{"type":"string","maxLength":63},"port":{"type":"integer"}}}}}}`

func BenchmarkCreateWithRules(b *testing.B) {
	r := open(b)
	createCRD(b, r, "example.test", ruledSpec)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		create(b, r, "example.test", "widgets", fmt.Sprintf(`{"apiVersion":"example.test/v1","kind":"Widget",
"metadata":{"name":"w%d","labels":{"app":"worker"}},
"spec":{"least":0,"most":%[1]d,"ports":[{"name":"http","port":80},{"name":"https","port":443}]}}`, i))
	}
}

// BenchmarkCreateLargeCRD makes one of several hundred KB, many levels deep, as large operators have.
func BenchmarkCreateLargeCRD(b *testing.B) {
	description := `"description":"` + strings.Repeat("What this field is for. ", 8) + `"`
	spec := `{"type":"string",` + description + "}"
	for range 6 {
		spec = fmt.Sprintf(`{"type":"object",%s,"properties":{"a":%s,"b":%[2]s,"c":{"type":"array","items":%[2]s}}}`, description, spec)
	}
	spec = fmt.Sprintf(`{"type":"object","properties":{"a":%s,"b":%[1]s,"ruled":%s}}`, spec, ruledSpec)
	r := open(b)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		createCRD(b, r, fmt.Sprintf("g%d.example.test", i), spec)
	}
}
