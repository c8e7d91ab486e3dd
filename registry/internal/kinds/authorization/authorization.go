// Package authorization holds the kinds of authorization.k8s.io: the access reviews, which package authorizer answers.
package authorization

import (
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version := authorizationv1.SchemeGroupVersion
	local := kind.Review(version, "localsubjectaccessreviews", func(w *kind.Write, r *authorizationv1.LocalSubjectAccessReview) error {
		r.Status = decide(w.Cluster, r.Spec)
		return nil
	})
	local.Namespaced = true
	return kind.Group{Kinds: []*kind.Kind{
		local,
		kind.Review(version, "selfsubjectaccessreviews", func(w *kind.Write, r *authorizationv1.SelfSubjectAccessReview) error {
			r.Status = decide(w.Cluster, authorizationv1.SubjectAccessReviewSpec{
				User: w.User.Username, Groups: w.User.Groups,
				ResourceAttributes: r.Spec.ResourceAttributes, NonResourceAttributes: r.Spec.NonResourceAttributes,
			})
			return nil
		}),
		kind.Review(version, "selfsubjectrulesreviews", reviewRules),
		kind.Review(version, "subjectaccessreviews", func(w *kind.Write, r *authorizationv1.SubjectAccessReview) error {
			r.Status = decide(w.Cluster, r.Spec)
			return nil
		}),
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
	status.Allowed, status.Reason = authorizer.Decide(cluster, access)
	return status
}

func reviewRules(w *kind.Write, r *authorizationv1.SelfSubjectRulesReview) error {
	if r.Spec.Namespace == "" {
		return apierrors.NewBadRequest("no namespace on request")
	}
	rules, err := authorizer.Rules(w.Cluster, w.User, r.Spec.Namespace)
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
