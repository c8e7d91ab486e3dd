// Package autoscaling holds the kinds of autoscaling: HorizontalPodAutoscaler, stored as v2 and also served as v1.
package autoscaling

import "github.com/mini-apiserver/mini-apiserver/registry/internal/kind"

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{autoscalers(), autoscalersV1()}}
}
