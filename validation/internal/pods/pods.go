// Package pods holds rules.
package pods

import "github.com/mini-apiserver/mini-apiserver/validation/internal/rule"

// Rules returns the rules of this package's kinds.
func Rules() []rule.Set { return nil }
