package authentication

import (
	"fmt"
	"slices"
	"time"

	"github.com/golang-jwt/jwt/v5"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Token returns the subresource of a ServiceAccount that issues its tokens.
func Token() kind.Subresource {
	return kind.Subresource{
		Name: "token", Action: issueToken,
		Body: kind.TypeOf(authenticationv1.SchemeGroupVersion, func(request *authenticationv1.TokenRequest) {
			kind.FillPointer(&request.Spec.ExpirationSeconds, int64(time.Hour/time.Second))
		}),
	}
}

func issueToken(w *kind.Write) (runtime.Object, error) {
	request, credentials := w.Object.(*authenticationv1.TokenRequest), w.Cluster.Settings().Credentials
	account := kind.Get[corev1.ServiceAccount](w.Cluster, w.Kind.Stored(), w.Namespace, w.Name)
	switch {
	case account == nil:
		return nil, apierrors.NewNotFound(w.Kind.GroupResource(), w.Name)
	case request.Name != "" && request.Name != account.Name:
		return nil, w.Invalid(field.Invalid(field.NewPath("metadata", "name"), request.Name, "must match the service account name if specified"))
	case request.UID != "" && request.UID != account.UID &&
		w.Cluster.Settings().Profile.Enabled("TokenRequestServiceAccountUIDValidation"):
		return nil, apierrors.NewConflict(schema.GroupResource{Group: authenticationv1.GroupName, Resource: request.Kind}, w.Name,
			fmt.Errorf("the UID in the token request (%s) does not match the UID of the service account (%s)", request.UID, account.UID))
	}
	bound := boundObjects{Namespace: account.Namespace, ServiceAccount: reference{account.Name, account.UID}}
	if ref := request.Spec.BoundObjectRef; ref != nil {
		if err := bound.add(w.Cluster, ref); err != nil {
			return nil, err
		}
	}
	if len(request.Spec.Audiences) == 0 {
		request.Spec.Audiences = credentials.Audiences
	}

	now := time.Now()
	expiry := now.Add(time.Duration(*request.Spec.ExpirationSeconds) * time.Second)
	signedExpiry := expiry
	if isProjected(request.Spec, bound, credentials.Audiences) {
		bound.WarnAfter, signedExpiry = expiry.Unix(), now.Add(365*24*time.Hour)
	}
	token, err := sign(w.Context, w.Cluster, &claims{Bound: bound, RegisteredClaims: jwt.RegisteredClaims{
		Issuer: credentials.Issuer, Subject: serviceaccount.MakeUsername(account.Namespace, account.Name),
		Audience: request.Spec.Audiences, ID: string(uuid.NewUUID()),
		IssuedAt: jwt.NewNumericDate(now), NotBefore: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(signedExpiry),
	}})
	request.Name, request.UID, request.CreationTimestamp = account.Name, account.UID, metav1.NewTime(now)
	request.Status = authenticationv1.TokenRequestStatus{Token: token, ExpirationTimestamp: metav1.NewTime(expiry)}
	return request, err
}

// isProjected reports whether this is a kubelet's request for a pod's default token. Such a token lasts a year, for the
// sake of programs that never read it again.
func isProjected(spec authenticationv1.TokenRequestSpec, bound boundObjects, apiAudiences []string) bool {
	isForeign := func(audience string) bool { return !slices.Contains(apiAudiences, audience) }
	return *spec.ExpirationSeconds == 3607 && bound.Pod.Name != "" && !slices.ContainsFunc(spec.Audiences, isForeign)
}

// add binds a token to one more object.
func (b *boundObjects) add(cluster kind.Cluster, ref *authenticationv1.BoundObjectReference) (err error) {
	switch gvk := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind); gvk.GroupKind() {
	case schema.GroupKind{Kind: "Secret"}:
		_, b.Secret, err = resolve[corev1.Secret](cluster, "secrets", b.Namespace, ref)
	case schema.GroupKind{Kind: "Node"}:
		if !cluster.Settings().Profile.Enabled("ServiceAccountTokenNodeBinding") {
			return apierrors.NewBadRequest(
				`cannot bind token to a Node object as the "ServiceAccountTokenNodeBinding" feature-gate is disabled`)
		}
		_, b.Node, err = resolve[corev1.Node](cluster, "nodes", "", ref)
	case schema.GroupKind{Kind: "Pod"}:
		var pod *corev1.Pod
		if pod, b.Pod, err = resolve[corev1.Pod](cluster, "pods", b.Namespace, ref); err != nil {
			return err
		}
		if pod.Spec.ServiceAccountName != b.ServiceAccount.Name {
			return apierrors.NewBadRequest(fmt.Sprintf(
				"cannot bind token for serviceaccount %q to pod running with different serviceaccount name.", b.ServiceAccount.Name))
		}
		b.Node.Name = pod.Spec.NodeName
		if node := kind.Get[corev1.Node](cluster, "nodes", "", pod.Spec.NodeName); node != nil {
			b.Node.UID = node.UID
		}
	default:
		err = apierrors.NewBadRequest(fmt.Sprintf("cannot bind token to object of type %s", gvk))
	}
	return err
}

func resolve[T any, P kind.PointerTo[T]](
	cluster kind.Cluster, resource, namespace string, ref *authenticationv1.BoundObjectReference,
) (P, reference, error) {
	object := P(kind.Get[T](cluster, resource, namespace, ref.Name))
	if object == nil {
		return nil, reference{}, apierrors.NewNotFound(corev1.Resource(resource), ref.Name)
	}
	if ref.UID != "" && ref.UID != object.GetUID() {
		return nil, reference{}, apierrors.NewConflict(schema.GroupResource{Resource: ref.Kind}, ref.Name,
			fmt.Errorf("the UID in the bound object reference (%s) does not match the UID in record", ref.UID))
	}
	return object, reference{ref.Name, object.GetUID()}, nil
}
