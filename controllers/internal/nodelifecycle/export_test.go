package nodelifecycle

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// DelayTicks makes a tick late for each pause that is sent, as stopping the process does.
func DelayTicks(mgr *loop.Manager, pauses <-chan time.Duration) {
	loop.Shared(mgr, newUptime).sleep = func(ctx context.Context, interval time.Duration) bool {
		select {
		case pause := <-pauses:
			return sysutil.Sleep(ctx, pause)
		default:
			return sysutil.Sleep(ctx, interval)
		}
	}
}

// LimitTerminatedPods is the part of [PodGC] that goes by number, with another limit.
func LimitTerminatedPods(mgr *loop.Manager, limit int) {
	gc := &podGC{pods: loop.Watch[*corev1.Pod](mgr)}
	gc.limitTerminatedPods(mgr, limit)
}
