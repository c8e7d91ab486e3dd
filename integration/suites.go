//go:build suites

package integration

// With what they import, these are the packages whose own tests "make envtest-suites" runs.
// Naming them keeps what those tests need in go.mod and go.sum.
import (
	_ "sigs.k8s.io/controller-runtime/pkg/builder"
	_ "sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	_ "sigs.k8s.io/controller-runtime/pkg/metrics/filters"
)
