// Package core holds the rules of core/v1's kinds that are not about pods, and of both Event APIs.
// What single fields may hold is in schemas/constraints/core.yaml. Start reading at [Rules].
package core

import "github.com/mini-apiserver/mini-apiserver/validation/internal/rule"

// Rules returns the rules of this package's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		configMapRules(), coreEventRules(), endpointsRules(), groupEventRules(), limitRangeRules(), namespaceRules(),
		nodeRules(), quotaRules(), secretRules(), serviceAccountRules(), serviceRules(),
	}
}
