// Package match decides which writes an admission webhook or policy sees, and in which version.
//
// [Criteria.Match] applies the rules and selectors. [NewRequest] then shows the write as it was asked for, and
// [Request.Meets] applies the match conditions.
package match

import (
	"errors"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

const (
	wildcard   = "*"
	namespaces = "namespaces"
)

type rule = registrationv1.NamedRuleWithOperations

// Criteria are the rules and selectors of a webhook, a policy or a binding.
type Criteria struct {
	rules, exclusions   []rule
	equivalent          bool
	namespaces, objects labels.Selector
	// invalid is why a selector could not be parsed. It fails the writes that the rules match.
	invalid error
}

// New takes resources that have their defaults. Where they have no rules, nothing matches.
func New(resources *registrationv1.MatchResources) *Criteria {
	c := &Criteria{
		rules:      resources.ResourceRules,
		exclusions: resources.ExcludeResourceRules,
		equivalent: ptr.Deref(resources.MatchPolicy, "") == registrationv1.Equivalent,
	}
	var namespacesErr, objectsErr error
	c.namespaces, namespacesErr = metav1.LabelSelectorAsSelector(resources.NamespaceSelector)
	c.objects, objectsErr = metav1.LabelSelectorAsSelector(resources.ObjectSelector)
	c.invalid = errors.Join(namespacesErr, objectsErr)
	return c
}

// Match returns the kind as which the write is to be seen, or nil if it does not match.
func (c *Criteria) Match(w *kind.Write) (*kind.Kind, error) {
	as := c.matchRules(c.rules, w)
	if as == nil {
		return nil, nil
	}
	if selected, err := c.selects(w); !selected {
		return nil, err
	}
	return as, nil
}

// Narrow reports whether a binding takes a write that its policy has matched. It needs no rules of its own.
func (c *Criteria) Narrow(w *kind.Write) (bool, error) {
	if len(c.rules) > 0 && c.matchRules(c.rules, w) == nil {
		return false, nil
	}
	return c.selects(w)
}

func (c *Criteria) selects(w *kind.Write) (bool, error) {
	switch {
	case c.matchRules(c.exclusions, w) != nil:
		return false, nil
	case c.invalid != nil:
		return false, c.invalid
	case !c.selectsObject(w.Object) && !c.selectsObject(w.Old):
		return false, nil
	default:
		return c.selectsNamespace(w)
	}
}

func (c *Criteria) matchRules(rules []rule, w *kind.Write) *kind.Kind {
	var equivalent *kind.Kind
	for i := range rules {
		switch r := &rules[i]; {
		case !coversInSomeVersion(r, w):
		case covers(w.Kind.GVK.Group, r.APIGroups...) && covers(w.Kind.GVK.Version, r.APIVersions...):
			return w.Kind
		case c.equivalent && equivalent == nil:
			equivalent = equivalentKind(r, w)
		}
	}
	return equivalent
}

// equivalentKind returns a kind in one of a rule's groups and versions that serves the write's objects, or nil.
func equivalentKind(r *rule, w *kind.Write) *kind.Kind {
	for _, group := range r.APIGroups {
		for _, version := range r.APIVersions {
			k := w.Cluster.Equivalent(w.Kind, schema.GroupVersionResource{
				Group:    strings.Replace(group, wildcard, w.Kind.GVK.Group, 1),
				Version:  strings.Replace(version, wildcard, w.Kind.GVK.Version, 1),
				Resource: w.Kind.Plural,
			})
			if k != nil && (w.Subresource == "" || k.Subresource(w.Subresource) != nil) {
				return k
			}
		}
	}
	return nil
}

func coversInSomeVersion(r *rule, w *kind.Write) bool {
	scope := registrationv1.ClusterScope
	if w.Kind.Namespaced {
		scope = registrationv1.NamespacedScope
	}
	coversResource := func(pattern string) bool {
		plural, subresource, _ := strings.Cut(pattern, "/")
		return covers(w.Kind.Plural, plural) && covers(w.Subresource, subresource)
	}
	return slices.ContainsFunc(r.Resources, coversResource) && covers(string(w.Operation), r.Operations...) &&
		covers(string(scope), ptr.Deref(r.Scope, wildcard)) &&
		(len(r.ResourceNames) == 0 || slices.Contains(r.ResourceNames, nameOf(w)))
}

func covers[S ~string](value string, patterns ...S) bool {
	return slices.Contains(patterns, wildcard) || slices.Contains(patterns, S(value))
}

func (c *Criteria) selectsObject(object kind.Object) bool {
	return c.objects.Empty() || object != nil && c.objects.Matches(labels.Set(object.GetLabels()))
}

func (c *Criteria) selectsNamespace(w *kind.Write) (bool, error) {
	switch {
	case c.namespaces.Empty():
		return true, nil
	case w.Kind.Stored() == namespaces && w.Subresource == "" && w.Object != nil:
		return c.namespaces.Matches(labels.Set(w.Object.GetLabels())), nil
	case NamespaceOf(w) == "":
		return true, nil
	}
	namespace, err := Namespace(w.Cluster, NamespaceOf(w))
	return err == nil && c.namespaces.Matches(labels.Set(namespace.Labels)), err
}

// Namespace returns a stored Namespace, or nil for an empty name.
func Namespace(cluster kind.Cluster, name string) (*corev1.Namespace, error) {
	namespace := kind.Get[corev1.Namespace](cluster, namespaces, "", name)
	if namespace == nil && name != "" {
		return nil, apierrors.NewNotFound(corev1.Resource(namespaces), name)
	}
	return namespace, nil
}

// NamespaceOf counts a Namespace as being within itself.
func NamespaceOf(w *kind.Write) string {
	if w.Kind.Stored() == namespaces {
		return w.Name
	}
	return w.Namespace
}

// nameOf returns the name that the request gave.
func nameOf(w *kind.Write) string {
	if w.OfCollection {
		return ""
	}
	return w.Name
}

// IsReview reports the kinds by which clients ask who they are and what they may do.
func IsReview(k *kind.Kind) bool {
	return k.Action != nil && (k.GVK.Group == "authentication.k8s.io" || k.GVK.Group == "authorization.k8s.io")
}
