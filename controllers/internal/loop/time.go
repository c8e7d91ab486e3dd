package loop

import "time"

// Seconds makes a duration of a field in seconds. It stops at about a century, well short of an overflow.
func Seconds[N int32 | int64](n N) time.Duration {
	return time.Duration(min(int64(n), 1<<32)) * time.Second
}
