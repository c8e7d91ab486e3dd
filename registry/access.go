package registry

import (
	"context"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kinds/authentication"
)

// Access is something that a user wants to do: to a Path that is no resource, or else to a resource.
type Access = kind.Access

// Authenticate returns whose a bearer token is, or a 401.
func (r *Registry) Authenticate(ctx context.Context, token string) (authenticationv1.UserInfo, error) {
	var user authenticationv1.UserInfo
	err := r.confirmRefusal(ctx, func() (err error) {
		if user, _, err = authentication.Authenticate(r.engine.Cluster(), token, nil); err != nil {
			return apierrors.NewUnauthorized("Unauthorized")
		}
		return nil
	})
	return user, err
}

// JWK is a public key in the form of RFC 7517.
type JWK = authentication.JWK

// TokenIssuer returns the issuer of service account tokens.
func (r *Registry) TokenIssuer() string { return r.engine.Cluster().Settings().Credentials.Issuer }

// TokenKey returns the key that verifies those tokens.
func (r *Registry) TokenKey(ctx context.Context) (JWK, error) {
	return authentication.PublicKey(ctx, r.engine.Cluster())
}

// SignSecretToken returns a token for a Secret of an account. It is valid for as long as that Secret holds it.
func (r *Registry) SignSecretToken(ctx context.Context, account *corev1.ServiceAccount, secret string) (string, error) {
	return authentication.SignSecretToken(ctx, r.engine.Cluster(), account, secret)
}

// HasSigned reports whether a token bears this cluster's signature, be it valid or not.
func (r *Registry) HasSigned(token string) bool {
	return authentication.HasSigned(r.engine.Cluster(), token)
}

// Authorize returns a 403 unless an access is allowed. The other methods leave this to their caller. They check
// only what depends on the object: that an update may create it, and that a role grants nothing new.
func (r *Registry) Authorize(ctx context.Context, wanted Access) error {
	return r.confirmRefusal(ctx, func() error { return r.engine.Cluster().Authorize(wanted) })
}

// Allows is [Registry.Authorize] for a caller that filters many objects: it never waits for the backend.
func (r *Registry) Allows(wanted Access) bool {
	allowed, _ := authorizer.Decide(r.engine.Cluster(), wanted)
	return allowed
}

// confirmRefusal repeats a failed check if the store was behind, since another replica may just have granted
// what it lacks. A check that passes costs no trip to the backend.
func (r *Registry) confirmRefusal(ctx context.Context, check func() error) error {
	before := r.Store().Revision()
	refusal := check()
	if refusal != nil && r.Store().Sync(ctx) == nil && r.Store().Revision() > before {
		return check()
	}
	return refusal
}
