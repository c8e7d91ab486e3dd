// Package core validates the kinds of core/v1, as far as schemas/constraints/core/core.yaml cannot. Each kind has a file
// of its name, or a package below: pods, services and volumes.
package core

import (
	"slices"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/pods"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/services"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/volumes"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return slices.Concat(pods.Rules(p), services.Rules(p), volumes.Rules(p), []rule.Set{
		configMapRules(), coreEventRules(), endpointsRules(p), limitRangeRules(), namespaceRules(), nodeRules(p),
		quotaRules(p), replicationControllerRules(p), secretRules(), serviceAccountRules(p),
	})
}
