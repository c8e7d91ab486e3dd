package loop

import (
	"context"
	"time"
)

// Seconds makes a duration of a field in seconds. It stops at about a century, well short of an overflow.
func Seconds[N int32 | int64](n N) time.Duration {
	return time.Duration(min(int64(n), 1<<32)) * time.Second
}

// Sleep waits for a time, and reports whether ctx lasted.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
