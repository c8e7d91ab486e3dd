// Package yamltest lets a row of a table-driven test state an API object in one line.
package yamltest

import (
	"testing"

	"sigs.k8s.io/yaml"
)

// Parse reads the inside of a YAML mapping, such as "spec: {replicas: 1}". An unknown field fails the test.
func Parse[T any](t testing.TB, fields string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), object); err != nil {
		t.Fatalf("%s: %v", fields, err)
	}
	return object
}
