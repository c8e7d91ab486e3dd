// Package authentication holds the kinds of authentication.k8s.io: TokenReview, SelfSubjectReview and TokenRequest. It
// also issues and verifies bearer tokens: start reading at [Authenticate].
package authentication

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version := authenticationv1.SchemeGroupVersion
	return kind.Group{Seed: publishAuthorities, Run: keepAuthoritiesPublished, Kinds: []*kind.Kind{
		kind.Review(version, "selfsubjectreviews", func(w *kind.Write, r *authenticationv1.SelfSubjectReview) error {
			r.ObjectMeta, r.Status.UserInfo = metav1.ObjectMeta{CreationTimestamp: metav1.Now()}, w.User
			return nil
		}),
		kind.Review(version, "tokenreviews", reviewToken),
	}}
}

func reviewToken(w *kind.Write, r *authenticationv1.TokenReview) error {
	if r.Spec.Token == "" {
		return apierrors.NewBadRequest("token is required for TokenReview in authentication")
	}
	who, audiences, err := Authenticate(w.Cluster, r.Spec.Token, r.Spec.Audiences)
	r.Status = authenticationv1.TokenReviewStatus{Authenticated: err == nil, User: who, Audiences: audiences}
	if err != nil {
		r.Status.Error = err.Error()
	}
	return nil
}
