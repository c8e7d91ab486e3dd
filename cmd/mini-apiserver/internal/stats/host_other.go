//go:build !linux

package stats

import (
	"context"

	statsv1 "k8s.io/kubelet/pkg/apis/stats/v1alpha1"
)

// readKernel has nothing to add: process limits and pressure stall information are Linux's.
func readKernel(context.Context, *statsv1.NodeStats) error { return nil }
