// Package access holds bearer tokens, and the kinds by which a client asks who somebody is and what they may do.
// None of those is stored. The decisions themselves are package rbac's.
//
// Start reading at [Group] for the reviews, and at [Authenticate] for tokens.
package access

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/rbac"
)

// Group returns this package's kinds.
func Group() kind.Group {
	authentication, authorization := authenticationv1.SchemeGroupVersion, authorizationv1.SchemeGroupVersion
	local := review(authorization, "localsubjectaccessreviews", func(w *kind.Write, r *authorizationv1.LocalSubjectAccessReview) error {
		r.Status = decide(w.Cluster, r.Spec)
		return nil
	})
	local.Namespaced = true
	return kind.Group{Kinds: []*kind.Kind{
		review(authentication, "selfsubjectreviews", func(w *kind.Write, r *authenticationv1.SelfSubjectReview) error {
			r.ObjectMeta, r.Status.UserInfo = metav1.ObjectMeta{CreationTimestamp: metav1.Now()}, w.User
			return nil
		}),
		review(authentication, "tokenreviews", reviewToken),
		local,
		review(authorization, "selfsubjectaccessreviews", func(w *kind.Write, r *authorizationv1.SelfSubjectAccessReview) error {
			r.Status = decide(w.Cluster, authorizationv1.SubjectAccessReviewSpec{
				User: w.User.Username, Groups: w.User.Groups,
				ResourceAttributes: r.Spec.ResourceAttributes, NonResourceAttributes: r.Spec.NonResourceAttributes,
			})
			return nil
		}),
		review(authorization, "selfsubjectrulesreviews", reviewRules),
		review(authorization, "subjectaccessreviews", func(w *kind.Write, r *authorizationv1.SubjectAccessReview) error {
			r.Status = decide(w.Cluster, r.Spec)
			return nil
		}),
	}}
}

// review returns a kind whose answer is the request, filled in.
func review[T any, P kind.PointerTo[T]](version schema.GroupVersion, plural string, fill func(*kind.Write, P) error) *kind.Kind {
	return &kind.Kind{Type: kind.TypeOf[T, P](version, nil), Plural: plural, Action: func(w *kind.Write) (runtime.Object, error) {
		return w.Object, fill(w, w.Object.(P))
	}}
}

func decide(cluster kind.Cluster, spec authorizationv1.SubjectAccessReviewSpec) (status authorizationv1.SubjectAccessReviewStatus) {
	var access kind.Access
	if a := spec.ResourceAttributes; a != nil {
		access = kind.Access{
			Verb: a.Verb, Group: a.Group, Resource: a.Resource, Subresource: a.Subresource, Namespace: a.Namespace, Name: a.Name,
		}
	} else {
		access = kind.Access{Verb: spec.NonResourceAttributes.Verb, Path: spec.NonResourceAttributes.Path}
	}
	access.User = authenticationv1.UserInfo{Username: spec.User, Groups: spec.Groups}
	status.Allowed, status.Reason = rbac.Decide(cluster, access)
	return status
}

func reviewRules(w *kind.Write, r *authorizationv1.SelfSubjectRulesReview) error {
	if r.Spec.Namespace == "" {
		return apierrors.NewBadRequest("no namespace on request")
	}
	rules, err := rbac.Rules(w.Cluster, w.User, r.Spec.Namespace)
	status := authorizationv1.SubjectRulesReviewStatus{
		ResourceRules: []authorizationv1.ResourceRule{}, NonResourceRules: []authorizationv1.NonResourceRule{},
	}
	if err != nil {
		status.EvaluationError = err.Error()
	}
	for _, rule := range rules {
		if len(rule.NonResourceURLs) > 0 {
			status.NonResourceRules = append(status.NonResourceRules, authorizationv1.NonResourceRule{Verbs: rule.Verbs, NonResourceURLs: rule.NonResourceURLs})
		} else {
			status.ResourceRules = append(status.ResourceRules, authorizationv1.ResourceRule{
				Verbs: rule.Verbs, APIGroups: rule.APIGroups, Resources: rule.Resources, ResourceNames: rule.ResourceNames,
			})
		}
	}
	*r = authorizationv1.SelfSubjectRulesReview{TypeMeta: r.TypeMeta, Status: status}
	return nil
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
