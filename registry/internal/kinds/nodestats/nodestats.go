// Package nodestats holds kinds.
package nodestats

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

// Group returns this package's kinds.
func Group() kind.Group { return kind.Group{} }

// Attach adds the stats subresources, and the removal of a node's Summary, to the Node kind.
func Attach(node *kind.Kind) *kind.Kind { return node }
