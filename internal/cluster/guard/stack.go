package guard

import (
	"net/http"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// GrowStack gives a request the stack that it will need. Each HTTP/2 request has a new goroutine.
func GrowStack(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			sysutil.GrowStack[[8 << 10]byte]()
		} else {
			sysutil.GrowStack[[24 << 10]byte]()
		}
		next.ServeHTTP(w, r)
	})
}
