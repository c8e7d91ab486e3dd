package groups

import (
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// flowControlRules holds the metadata to the rules of built-in kinds. The rest is left to the schema.
func flowControlRules() []rule.Set {
	return []rule.Set{rule.For[*flowcontrolv1.FlowSchema]{Name: anySegment}, rule.For[*flowcontrolv1.PriorityLevelConfiguration]{Name: anySegment}}
}
