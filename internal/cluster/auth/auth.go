// Package auth finds out who sent a request, and lets it pass only if that user may do what it asks.
// It reads connections and headers; tokens and rights are checked by the registry.
//
// Start reading at [Gate.Identify] and [Gate.Authorize].
package auth

import (
	"context"
	"crypto/x509"
	"net/http"
	"slices"
	"strings"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/wire"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Admin names the user that a server makes for its owner.
const Admin = "admin"

// Registry is the part of [registry.Registry] that checks tokens and rights.
type Registry interface {
	Authenticate(ctx context.Context, token string) (authenticationv1.UserInfo, error)
	Authorize(ctx context.Context, wanted registry.Access) error
}

// Gate stands before every route of one server.
type Gate struct {
	Registry Registry
	// ClientCAs vouch for client certificates. Without them the server speaks plain HTTP,
	// and whoever shows no credentials is [Admin].
	ClientCAs *x509.CertPool
	// IgnoreTokens is for a server on which all may do all, so that a client's placeholder for a token does no harm.
	IgnoreTokens bool
	// IgnoreUnknownTokens ignores only those tokens that are no service account's.
	IgnoreUnknownTokens bool
	// RefuseAnonymous answers 401 to a caller without credentials, except for health and the version.
	RefuseAnonymous bool
}

// Identify is the middleware that sets the User of a request's route, or answers 401, or 403 to an impersonation.
func (g *Gate) Identify(next http.Handler) http.Handler {
	return passIf(g.identify, next, wire.WriteError)
}

// Authorize returns the middleware that hands a 403 to refuse if that user may not do what the request asks.
func (g *Gate) Authorize(refuse func(http.ResponseWriter, *http.Request, error)) func(http.Handler) http.Handler {
	return func(next http.Handler) http.Handler { return passIf(g.authorize, next, refuse) }
}

func passIf(
	check func(*http.Request, *route.Route) error, next http.Handler, refuse func(http.ResponseWriter, *http.Request, error),
) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := check(r, route.Of(r)); err != nil {
			refuse(w, r, err)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}

func (g *Gate) identify(r *http.Request, rt *route.Route) error {
	caller, err := g.authenticate(r)
	if err != nil {
		return err
	}
	rt.User, err = g.impersonate(r, caller)
	return err
}

func (g *Gate) authorize(r *http.Request, rt *route.Route) error {
	if !rt.IsResource() {
		// The method, since the route's verb is a resource's even if the path has an empty segment in its place.
		return g.Registry.Authorize(r.Context(), registry.Access{User: rt.User, Verb: strings.ToLower(r.Method), Path: r.URL.Path})
	}
	access := registry.Access{
		User: rt.User, Verb: rt.Verb, Group: rt.Resource.Group, Resource: rt.Resource.Resource, Subresource: rt.Subresource,
		Namespace: rt.Namespace, Name: rt.SelectedName(),
	}
	if access.Resource == "namespaces" && access.Namespace == "" {
		access.Namespace = rt.Name // a binding within a namespace can give rights to the namespace itself
	}
	return g.Registry.Authorize(r.Context(), access)
}

// RequireAdmin is for paths that give away or destroy all data. RBAC is not enough for those:
// roles for monitoring often grant every non-resource URL.
func RequireAdmin(r *http.Request, action string) error {
	if slices.Contains(route.Of(r).User.Groups, user.SystemPrivilegedGroup) {
		return nil
	}
	return wire.Failure(http.StatusForbidden, metav1.StatusReasonForbidden, "only the group "+user.SystemPrivilegedGroup+" may "+action)
}

func (g *Gate) authenticate(r *http.Request) (authenticationv1.UserInfo, error) {
	showsCertificate := r.TLS != nil && len(r.TLS.PeerCertificates) > 0
	if showsCertificate {
		if holder, ok := g.certificateHolder(r); ok {
			return holder, nil
		}
	}
	if token := bearerToken(r); token != "" && !g.IgnoreTokens {
		holder, err := g.Registry.Authenticate(r.Context(), token)
		if err == nil || !g.IgnoreUnknownTokens || mayBeServiceAccountToken(token) {
			return holder, err
		}
	}
	switch {
	case g.ClientCAs == nil:
		return authenticationv1.UserInfo{Username: Admin, Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}}, nil
	case showsCertificate, g.RefuseAnonymous && !isPublic(r.URL.Path):
		return authenticationv1.UserInfo{}, apierrors.NewUnauthorized("Unauthorized")
	default:
		return authenticationv1.UserInfo{Username: user.Anonymous, Groups: []string{user.AllUnauthenticated}}, nil
	}
}

func bearerToken(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	_, token := route.WebSocketProtocols(r)
	return token
}

// mayBeServiceAccountToken also holds for one that has expired or was cut short, whose sender must not become the admin.
func mayBeServiceAccountToken(token string) bool {
	var claims jwt.RegisteredClaims
	if _, _, err := jwt.NewParser().ParseUnverified(strings.TrimSpace(token), &claims); err != nil {
		return strings.Contains(token, "eyJ") // how every JWT begins
	}
	return strings.HasPrefix(claims.Subject, serviceaccount.ServiceAccountUsernamePrefix)
}

func isPublic(path string) bool {
	return slices.Contains([]string{"/healthz", "/livez", "/readyz", "/version"}, strings.TrimSuffix(path, "/"))
}

func withGroup(groups []string, group string) []string {
	if slices.Contains(groups, group) {
		return groups
	}
	return append(slices.Clip(groups), group)
}
