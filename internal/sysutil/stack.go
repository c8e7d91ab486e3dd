package sysutil

// GrowStack gives a new goroutine's stack room for a T, while that is cheap. The stack would otherwise be copied
// again and again, and from deep inside a decoder.
func GrowStack[T any]() { reserve[T](nil) }

// reserve has room for a T in its frame. Given nil, it does not touch that room.
//
//go:noinline
func reserve[T any](use func(T)) {
	if use != nil {
		var room T
		use(room)
	}
}
