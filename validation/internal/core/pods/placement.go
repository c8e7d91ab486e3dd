package pods

import (
	"fmt"
	"iter"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (c *specChecker) placement() {
	c.Add(metavalidation.ValidateLabels(c.spec.NodeSelector, c.path.Child("nodeSelector"))...)
	c.Add(Tolerations(c.spec.Tolerations, c.path.Child("tolerations"))...)
	c.spreadConstraints()
	if c.spec.Affinity == nil {
		return
	}
	if nodes := c.spec.Affinity.NodeAffinity; nodes != nil {
		path := c.path.Child("affinity", "nodeAffinity")
		c.Add(nodeselector.Validate(nodes.RequiredDuringSchedulingIgnoredDuringExecution, path.Child(requiredTerms))...)
		for i, term := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
			nodeselector.ValidateTerm(&c.Errors, term.Preference,
				path.Child(preferredTerms).Index(i).Child("preference"))
		}
	}
	for term, path := range podTerms(c.spec.Affinity, c.path) {
		c.podTerm(term, path)
	}
}

// Tolerations validates a list of tolerations.
func Tolerations(tolerations []corev1.Toleration, path *field.Path) field.ErrorList {
	var r report
	for i, toleration := range tolerations {
		operator, exists := path.Index(i).Child("operator"), toleration.Operator == corev1.TolerationOpExists
		if toleration.Key == "" && !exists {
			r.Invalid(operator, toleration.Operator, "operator must be Exists when `key` is empty")
		}
		if exists && toleration.Value != "" {
			r.Invalid(operator, toleration.Value, "value must be empty when `operator` is 'Exists'")
		} else if toleration.Value != "" {
			r.Invalid(operator, toleration.Value, content.IsLabelValue(toleration.Value)...)
		}
		if toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute {
			r.Invalid(path.Index(i).Child("effect"), toleration.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
	}
	return r.List
}

// podTerms yields every term of affinity or anti-affinity to other pods.
func podTerms(affinity *corev1.Affinity, spec *field.Path) iter.Seq2[corev1.PodAffinityTerm, *field.Path] {
	return func(yield func(corev1.PodAffinityTerm, *field.Path) bool) {
		all := func(rules corev1.PodAffinity, path *field.Path) bool {
			for i, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
				if !yield(term, path.Child(requiredTerms).Index(i)) {
					return false
				}
			}
			for i, term := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
				if !yield(term.PodAffinityTerm, path.Child(preferredTerms).Index(i).Child("podAffinityTerm")) {
					return false
				}
			}
			return true
		}
		if all(apiutil.Deref(affinity.PodAffinity), spec.Child("affinity", "podAffinity")) {
			all(corev1.PodAffinity(apiutil.Deref(affinity.PodAntiAffinity)), spec.Child("affinity", "podAntiAffinity"))
		}
	}
}

func (r *report) podTerm(term corev1.PodAffinityTerm, path *field.Path) {
	r.Add(rule.Selector(term.LabelSelector, path.Child("labelSelector"))...)
	r.Add(rule.Selector(term.NamespaceSelector, path.Child("namespaceSelector"))...)
	for _, namespace := range term.Namespaces {
		r.Invalid(path.Child("namespace"), namespace, validation.IsDNS1123Label(namespace)...)
	}
	r.labelKeys(term.MatchLabelKeys, term.LabelSelector, path)
	if len(term.MismatchLabelKeys) > 0 && term.LabelSelector == nil {
		r.Forbidden(path.Child("mismatchLabelKeys"), needsSelector)
	}
	for i, key := range term.MatchLabelKeys {
		if slices.Contains(term.MismatchLabelKeys, key) {
			r.Invalid(path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

const needsSelector = "must not be specified when labelSelector is not set"

// labelKeys refuses a key that the selector has twice: a pod's selector gets it once from matchLabelKeys itself.
func (r *report) labelKeys(keys []string, selector *metav1.LabelSelector, parent *field.Path) {
	for i, key := range keys {
		if selector == nil {
			r.Forbidden(parent.Child("matchLabelKeys"), needsSelector)
			return
		}
		_, used := selector.MatchLabels[key]
		for _, expression := range selector.MatchExpressions {
			if expression.Key == key && used {
				r.Invalid(parent.Index(i), key, "exists in both matchLabelKeys and labelSelector")
			}
			used = used || expression.Key == key
		}
	}
}

func (c *specChecker) spreadConstraints() {
	constraints := c.spec.TopologySpreadConstraints
	for i, constraint := range constraints {
		path := c.path.Child("topologySpreadConstraints").Index(i)
		if slices.ContainsFunc(constraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
			return later.TopologyKey == constraint.TopologyKey && later.WhenUnsatisfiable == constraint.WhenUnsatisfiable
		}) {
			c.Add(field.Duplicate(path.Child("{topologyKey, whenUnsatisfiable}"),
				fmt.Sprintf("{%s, %s}", constraint.TopologyKey, constraint.WhenUnsatisfiable)))
		}
		if constraint.MinDomains != nil && constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			c.Invalid(path.Child("minDomains"), *constraint.MinDomains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule")
		}
		c.Add(rule.Selector(constraint.LabelSelector, path.Child("labelSelector"))...)
		c.labelKeys(constraint.MatchLabelKeys, constraint.LabelSelector, path)
	}
}
