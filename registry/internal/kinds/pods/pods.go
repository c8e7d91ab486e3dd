// Package pods holds kinds.
package pods

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

// Group returns this package's kinds.
func Group() kind.Group { return kind.Group{} }
