package nodelifecycle

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestAJumpOfTheClockRestartsATimeout(t *testing.T) {
	for jump, want := range map[time.Duration]time.Duration{
		time.Second: 20 * time.Second, time.Hour: 50 * time.Second, -time.Hour: 50 * time.Second,
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now().Add(-30 * time.Second)
			u := &uptime{since: start, lastTick: time.Now().Add(-jump)}
			if got := u.remaining(start, 50*time.Second); got != want {
				t.Errorf("after a jump of %v, %v remain; want %v", jump, got, want)
			}
		})
	}
}
