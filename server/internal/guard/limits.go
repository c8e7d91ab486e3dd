package guard

import (
	"context"
	"fmt"
	"net/http"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
	"github.com/mini-apiserver/mini-apiserver/server/internal/wire"
)

const longestRequest = time.Minute

// Deadline bounds the time of a request that is not a stream, by its timeout parameter or by a minute.
func Deadline(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		rt := route.Of(r)
		if rt.IsLongRunning() {
			next.ServeHTTP(w, r)
			return
		}
		limit := longestRequest
		if text := rt.Query.Get("timeout"); text != "" {
			asked, err := time.ParseDuration(text)
			if err != nil {
				wire.WriteError(w, r, apierrors.NewBadRequest(fmt.Sprintf("invalid timeout specified in the request URL: %v", err)))
				return
			}
			if asked > 0 {
				limit = min(limit, asked)
			}
		}
		ctx, cancel := context.WithTimeout(r.Context(), limit)
		defer cancel()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}
