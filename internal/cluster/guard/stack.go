package guard

import "net/http"

// GrowStack gives a request the stack that it will need, while that is cheap. Each HTTP/2 request has a new
// goroutine, whose stack would otherwise be copied again and again, and from deep inside a decoder.
func GrowStack(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			reserve[[8 << 10]byte](nil)
		} else {
			reserve[[24 << 10]byte](nil)
		}
		next.ServeHTTP(w, r)
	})
}

// reserve has room for a T in its frame. Given nil, it does not touch that room.
//
//go:noinline
func reserve[T any](use func(T)) {
	if use != nil {
		var room T
		use(room)
	}
}
