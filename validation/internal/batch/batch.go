// Package batch validates the kinds of batch, as far as schemas/constraints/batch.yaml cannot.
package batch

import (
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{cronJobRules(p), jobRules(p)}
}
