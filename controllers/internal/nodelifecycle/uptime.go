package nodelifecycle

import (
	"context"
	"sync"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	tickInterval = time.Second
	// maxTickGap is the longest time between two ticks that still counts as running.
	maxTickGap = 5 * time.Second
)

// uptime knows since when the server has run without an interruption: a restart, a SIGSTOP, a laptop's sleep or a jump
// of the wall clock. No node can be heard during one, so every timeout starts again after it.
//
// It finds interruptions as gaps between ticks. It ticks only while a timeout runs, so that an idle server stays idle.
type uptime struct {
	sleep func(context.Context, time.Duration) bool
	wake  chan struct{}

	mu        sync.Mutex
	since     time.Time
	lastTick  time.Time
	tickUntil time.Time
}

func newUptime(mgr *loop.Manager) *uptime {
	u := &uptime{sleep: sysutil.Sleep, wake: make(chan struct{}, 1)}
	mgr.Go(u.run)
	return u
}

func (u *uptime) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-u.wake:
		}
		for ticking := true; ticking && u.sleep(ctx, tickInterval); {
			u.mu.Lock()
			ticking = u.tick().Before(u.tickUntil)
			u.mu.Unlock()
		}
	}
}

// tick returns the time, and records an interruption if it is not just after the last tick. It needs the lock.
func (u *uptime) tick() time.Time {
	now := time.Now()
	// The monotonic clock stands still while the machine sleeps, so the wall clock is compared too.
	wallGap := now.Round(0).Sub(u.lastTick)
	if now.Sub(u.lastTick) > maxTickGap || wallGap.Abs() > maxTickGap {
		u.since = now
	}
	u.lastTick = now
	return now
}

// remaining returns what is left of a timeout that began at start, or zero if it has expired.
func (u *uptime) remaining(start time.Time, timeout time.Duration) time.Duration {
	u.mu.Lock()
	defer u.mu.Unlock()
	now := u.tick()
	elapsed := max(min(now.Sub(start), now.Sub(u.since)), 0)
	if elapsed >= timeout {
		return 0
	}
	if deadline := now.Add(timeout - elapsed); deadline.After(u.tickUntil) {
		u.tickUntil = deadline
	}
	select {
	case u.wake <- struct{}{}:
	default: // it has been woken already
	}
	return timeout - elapsed
}
