// Package crd holds kinds.
package crd

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns this package's kinds.
func Group() kind.Group { return kind.Group{} }

// Served returns the kind that a definition serves at a resource, or nil.
func Served(cluster kind.Cluster, resource schema.GroupVersionResource) *kind.Kind { return nil }

// AllServed returns every kind that the definitions serve.
func AllServed(cluster kind.Cluster) []*kind.Kind { return nil }
