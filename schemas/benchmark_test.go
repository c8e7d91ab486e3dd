package schemas

import (
	"testing"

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
		if _, _, err := OpenAPIV2(profile.Profile{}, endpoints); err != nil {
			b.Fatal(err)
		}
	}
}
