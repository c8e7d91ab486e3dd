package authentication

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// leeway allows for clocks that differ, and lets a pod use its token while it shuts down.
const leeway = time.Minute

var errInvalidToken = errors.New("invalid bearer token")

// claims are those of a service account's token.
type claims struct {
	jwt.RegisteredClaims
	legacyClaims
	Bound boundObjects `json:"kubernetes.io,omitzero"`
}

// boundObjects are those whose deletion invalidates a token. A pod's node is only recorded.
type boundObjects struct {
	Namespace      string    `json:"namespace"`
	Node           reference `json:"node,omitzero"`
	Pod            reference `json:"pod,omitzero"`
	Secret         reference `json:"secret,omitzero"`
	ServiceAccount reference `json:"serviceaccount"`
	// WarnAfter is the expiry that was asked for, in a token that lasts longer.
	WarnAfter int64 `json:"warnafter,omitempty"`
}

type reference struct {
	Name string    `json:"name"`
	UID  types.UID `json:"uid,omitempty"`
}

// Authenticate returns whose a token is, and for which of the wanted audiences. By default the server's own are wanted.
func Authenticate(cluster kind.Cluster, token string, wanted []string) (who authenticationv1.UserInfo, audiences []string, err error) {
	credentials := &cluster.Settings().Credentials
	if len(wanted) == 0 {
		wanted = credentials.Audiences
	}
	holder, isStatic := credentials.Tokens[token]
	meantFor := credentials.Audiences
	if !isStatic {
		c, err := verify(cluster, token)
		if err != nil {
			return who, nil, err
		}
		holder, meantFor = c.user(), c.Audience
	}
	audiences = slices.DeleteFunc(slices.Clone(wanted), func(audience string) bool { return !slices.Contains(meantFor, audience) })
	if len(audiences) == 0 {
		return who, nil, fmt.Errorf("[%w, token audiences %q is invalid for the target audiences %q]", errInvalidToken, meantFor, wanted)
	}
	if !slices.Contains(holder.Groups, user.AllAuthenticated) {
		holder.Groups = append(slices.Clip(holder.Groups), user.AllAuthenticated)
	}
	return holder, audiences, nil
}

// verify returns the claims, which are shared, of a service account's token that still holds.
func verify(cluster kind.Cluster, token string) (*claims, error) {
	s, err := currentSigner(cluster)
	if err != nil {
		return nil, err
	}
	c := s.read(token)
	if c != nil && c.Issuer == legacyIssuer && c.SecretName != "" {
		return verifySecretToken(cluster, token, c.legacyClaims)
	}
	if c == nil || c.Issuer != cluster.Settings().Credentials.Issuer {
		return nil, errInvalidToken
	}
	switch err := jwt.NewValidator(jwt.WithLeeway(leeway), jwt.WithExpirationRequired()).Validate(c); {
	case errors.Is(err, jwt.ErrTokenExpired):
		return nil, fmt.Errorf("[%w, service account token has expired]", errInvalidToken)
	case err != nil:
		return nil, fmt.Errorf("[%w, %w]", errInvalidToken, err)
	case !c.Bound.exist(cluster):
		return nil, fmt.Errorf("[%w, service account token has been invalidated]", errInvalidToken)
	}
	return c, nil
}

func (b boundObjects) exist(cluster kind.Cluster) bool {
	return exists[corev1.ServiceAccount](cluster, "serviceaccounts", b.Namespace, b.ServiceAccount) &&
		(b.Secret.Name == "" || exists[corev1.Secret](cluster, "secrets", b.Namespace, b.Secret)) &&
		(b.Pod.Name == "" || exists[corev1.Pod](cluster, "pods", b.Namespace, b.Pod)) &&
		(b.Node.Name == "" || b.Pod.Name != "" || exists[corev1.Node](cluster, "nodes", "", b.Node))
}

func exists[T any, P kind.PointerTo[T]](cluster kind.Cluster, resource, namespace string, ref reference) bool {
	object := P(kind.Get[T](cluster, resource, namespace, ref.Name))
	if object == nil || object.GetUID() != ref.UID {
		return false
	}
	deleted := object.GetDeletionTimestamp()
	return deleted == nil || time.Since(deleted.Time) <= leeway
}

func (c *claims) user() authenticationv1.UserInfo {
	b := c.Bound
	who := authenticationv1.UserInfo{
		Username: serviceaccount.MakeUsername(b.Namespace, b.ServiceAccount.Name), UID: string(b.ServiceAccount.UID),
		Groups: serviceaccount.MakeGroupNames(b.Namespace), Extra: map[string]authenticationv1.ExtraValue{},
	}
	add := func(key, prefix, value string) {
		if value != "" {
			who.Extra[key] = []string{prefix + value}
		}
	}
	add(user.CredentialIDKey, "JTI=", c.ID)
	add(serviceaccount.PodNameKey, "", b.Pod.Name)
	add(serviceaccount.PodUIDKey, "", string(b.Pod.UID))
	add(serviceaccount.NodeNameKey, "", b.Node.Name)
	add(serviceaccount.NodeUIDKey, "", string(b.Node.UID))
	return who
}
