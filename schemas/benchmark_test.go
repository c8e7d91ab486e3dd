package schemas

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/catalog"
	"github.com/mini-apiserver/mini-apiserver/schemas/internal/mergetypes"
)

// BenchmarkFirstUse measures what a kind costs a process that has used no other.
func BenchmarkFirstUse(b *testing.B) {
	for _, kind := range []string{"Namespace", "Service", "Node", "Pod"} {
		b.Run("validator/"+kind, func(b *testing.B) {
			for b.Loop() {
				if _, err := catalog.New(generated).Rules("core.v1." + kind); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run("merge type/"+kind, func(b *testing.B) {
			for b.Loop() {
				if _, err := mergetypes.New(catalog.New(generated)).Type("core.v1." + kind); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkOpenAPIV2(b *testing.B) {
	endpoints := servedEndpoints()
	for b.Loop() {
		if _, err := new(OpenAPIV2).Document(profile.Profile{}, endpoints, true); err != nil {
			b.Fatal(err)
		}
	}
}

// BenchmarkOpenAPIV2AfterAChange reports how many times cheaper the document is after one of 500 CRDs has changed.
func BenchmarkOpenAPIV2AfterAChange(b *testing.B) {
	endpoints := servedEndpoints()
	for i := range 500 {
		widgets := endpointOf(schema.GroupVersionKind{Group: fmt.Sprint("shop", i, ".example.com"), Version: "v1", Kind: "Widget"})
		widgets.Custom = endpoints[2].Custom
		endpoints = append(endpoints, widgets)
	}
	var v2 OpenAPIV2
	build := func() {
		endpoints[2].Custom = append(slices.Clip(endpoints[2].Custom), ' ')
		if _, err := v2.Document(profile.Profile{}, endpoints, true); err != nil {
			b.Fatal(err)
		}
	}
	began := time.Now()
	build()
	first := time.Since(began)
	for b.Loop() {
		build()
	}
	b.ReportMetric(first.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "times-cheaper")
}
