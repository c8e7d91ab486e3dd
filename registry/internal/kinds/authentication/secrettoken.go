package authentication

import (
	"context"
	"fmt"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// legacyIssuer is the issuer of the tokens in Secrets, whatever the server's own is.
const legacyIssuer = "kubernetes/serviceaccount"

// legacyClaims are those of a token in a Secret, which has neither an expiry nor an audience.
type legacyClaims struct {
	Namespace   string    `json:"kubernetes.io/serviceaccount/namespace,omitempty"`
	SecretName  string    `json:"kubernetes.io/serviceaccount/secret.name,omitempty"`
	AccountName string    `json:"kubernetes.io/serviceaccount/service-account.name,omitempty"`
	AccountUID  types.UID `json:"kubernetes.io/serviceaccount/service-account.uid,omitempty"`
}

// SignSecretToken returns a token for a Secret of an account. It is valid for as long as that Secret holds it.
func SignSecretToken(ctx context.Context, cluster kind.Cluster, account *corev1.ServiceAccount, secret string) (string, error) {
	return sign(ctx, cluster, &claims{
		RegisteredClaims: jwt.RegisteredClaims{
			Issuer:  legacyIssuer,
			Subject: serviceaccount.MakeUsername(account.Namespace, account.Name),
		},
		legacyClaims: legacyClaims{account.Namespace, secret, account.Name, account.UID},
	})
}

// HasSigned reports whether a token bears this cluster's signature.
func HasSigned(cluster kind.Cluster, token string) bool {
	s, err := currentSigner(cluster)
	return err == nil && s.read(token) != nil
}

// verifySecretToken returns the claims in the form that other tokens have.
func verifySecretToken(cluster kind.Cluster, token string, c legacyClaims) (*claims, error) {
	secret := kind.Get[corev1.Secret](cluster, "secrets", c.Namespace, c.SecretName)
	account := kind.Get[corev1.ServiceAccount](cluster, "serviceaccounts", c.Namespace, c.AccountName)
	switch {
	case secret == nil || secret.DeletionTimestamp != nil:
		return nil, fmt.Errorf("[%w, Token has been invalidated]", errInvalidToken)
	case string(secret.Data[corev1.ServiceAccountTokenKey]) != token:
		return nil, fmt.Errorf("[%w, Token does not match server's copy]", errInvalidToken)
	case account == nil || account.DeletionTimestamp != nil || account.UID != c.AccountUID:
		return nil, fmt.Errorf("[%w, ServiceAccount %s/%s has been deleted]", errInvalidToken, c.Namespace, c.AccountName)
	}
	return &claims{
		RegisteredClaims: jwt.RegisteredClaims{Audience: cluster.Settings().Credentials.Audiences},
		Bound:            boundObjects{Namespace: c.Namespace, ServiceAccount: reference{c.AccountName, c.AccountUID}},
	}, nil
}
