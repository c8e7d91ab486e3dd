package webhook

import (
	"context"
	"slices"
	"strings"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	"github.com/mini-apiserver/mini-apiserver/internal/matchconditions"
	rbac "github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const (
	wildcard   = "*"
	namespaces = "namespaces"
)

// match returns the call that a webhook gets for a write, or nil if it does not want one.
func (h *hook) match(w *kind.Write) (*call, error) {
	as := h.matchRules(w)
	if as == nil || !h.selectsObject(w.Object) && !h.selectsObject(w.Old) {
		return nil, nil
	}
	if selected, err := h.selectsNamespace(w); !selected {
		return nil, err
	}
	c, err := newCall(h, w, as)
	if err != nil {
		return nil, apierrors.NewInternalError(err)
	}
	met, err := c.meetsConditions()
	if err != nil && w.Context.Err() != nil {
		return nil, apierrors.NewInternalError(err) // the request ran out of time, which says nothing about the condition
	}
	if err != nil && !h.ignoresFailure() {
		return nil, w.Forbidden(err)
	}
	if !met {
		return nil, nil
	}
	return c, nil
}

func (c *call) meetsConditions() (bool, error) {
	if len(c.hook.conditions) == 0 {
		return true, nil
	}
	return matchconditions.Match(c.write.Context, c.hook.conditions, matchconditions.Input{
		Request: *c.request, Object: c.object, Old: c.old, Authorizer: authorizer.AuthorizerFunc(c.authorize),
	})
}

// authorize answers a match condition's access check.
func (c *call) authorize(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	allowed, reason := rbac.Decide(c.write.Cluster, kind.Access{
		User: authenticationv1.UserInfo{Username: asked.GetUser().GetName(), Groups: asked.GetUser().GetGroups()},
		Verb: asked.GetVerb(), Group: asked.GetAPIGroup(), Resource: asked.GetResource(), Subresource: asked.GetSubresource(),
		Namespace: asked.GetNamespace(), Name: asked.GetName(), Path: asked.GetPath(),
	})
	if allowed {
		return authorizer.DecisionAllow, reason, nil
	}
	return authorizer.DecisionNoOpinion, reason, nil
}

// matchRules returns the kind as which the webhook wants to see the write, or nil.
func (h *hook) matchRules(w *kind.Write) *kind.Kind {
	for _, rule := range h.Rules {
		if ruleCovers(rule, w, w.Kind.Resource()) {
			return w.Kind
		}
	}
	if *h.MatchPolicy != admissionregistrationv1.Equivalent {
		return nil
	}
	for _, rule := range h.Rules {
		for _, resource := range otherViews(rule, w.Kind) {
			if !ruleCovers(rule, w, resource) {
				continue
			}
			if k := w.Cluster.Equivalent(w.Kind, resource); k != nil && (w.Subresource == "" || k.Subresource(w.Subresource) != nil) {
				return k
			}
		}
	}
	return nil
}

// otherViews returns where a rule's groups and versions might serve a kind's objects.
func otherViews(rule admissionregistrationv1.RuleWithOperations, k *kind.Kind) []schema.GroupVersionResource {
	var resources []schema.GroupVersionResource
	for _, group := range rule.APIGroups {
		for _, version := range rule.APIVersions {
			resources = append(resources, schema.GroupVersionResource{
				Group:    strings.Replace(group, wildcard, k.GVK.Group, 1),
				Version:  strings.Replace(version, wildcard, k.GVK.Version, 1),
				Resource: k.Plural,
			})
		}
	}
	return resources
}

func ruleCovers(rule admissionregistrationv1.RuleWithOperations, w *kind.Write, resource schema.GroupVersionResource) bool {
	scope := admissionregistrationv1.ClusterScope
	if w.Kind.Namespaced {
		scope = admissionregistrationv1.NamespacedScope
	}
	return covers(string(scope), *rule.Scope) && covers(string(w.Operation), rule.Operations...) &&
		covers(resource.Group, rule.APIGroups...) && covers(resource.Version, rule.APIVersions...) &&
		slices.ContainsFunc(rule.Resources, func(pattern string) bool {
			plural, subresource, _ := strings.Cut(pattern, "/")
			return covers(resource.Resource, plural) && covers(w.Subresource, subresource)
		})
}

func covers[S ~string](value string, patterns ...S) bool {
	return slices.Contains(patterns, wildcard) || slices.Contains(patterns, S(value))
}

func (h *hook) selectsObject(object kind.Object) bool {
	return h.objects.Empty() || object != nil && h.objects.Matches(labels.Set(object.GetLabels()))
}

func (h *hook) selectsNamespace(w *kind.Write) (bool, error) {
	name := namespaceOf(w)
	switch {
	case h.namespaces.Empty():
		return true, nil
	case w.Kind.Stored() == namespaces && w.Subresource == "" && w.Object != nil:
		return h.namespaces.Matches(labels.Set(w.Object.GetLabels())), nil
	case name == "":
		return true, nil
	}
	namespace := kind.Get[corev1.Namespace](w.Cluster, namespaces, "", name)
	if namespace == nil {
		return false, apierrors.NewNotFound(corev1.Resource(namespaces), name)
	}
	return h.namespaces.Matches(labels.Set(namespace.Labels)), nil
}

// namespaceOf counts a Namespace as being within itself.
func namespaceOf(w *kind.Write) string {
	if w.Kind.Stored() == namespaces {
		return w.Name
	}
	return w.Namespace
}
