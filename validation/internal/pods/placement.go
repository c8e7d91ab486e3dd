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
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const (
	requiredTerms  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredTerms = "preferredDuringSchedulingIgnoredDuringExecution"
)

func (c *specCheck) placement() {
	c.add(metavalidation.ValidateLabels(c.spec.NodeSelector, c.path.Child("nodeSelector"))...)
	c.add(Tolerations(c.spec.Tolerations, c.path.Child("tolerations"))...)
	c.spreadConstraints()
	if c.spec.Affinity == nil {
		return
	}
	if nodes := c.spec.Affinity.NodeAffinity; nodes != nil {
		path := c.path.Child("affinity", "nodeAffinity")
		c.add(NodeSelector(nodes.RequiredDuringSchedulingIgnoredDuringExecution, path.Child(requiredTerms))...)
		for i, term := range nodes.PreferredDuringSchedulingIgnoredDuringExecution {
			c.nodeTerm(term.Preference, false, path.Child(preferredTerms).Index(i).Child("preference"))
		}
	}
	for term, path := range podTerms(c.spec.Affinity, c.path) {
		c.podTerm(term, path)
	}
}

// Tolerations judges a list of tolerations.
func Tolerations(tolerations []corev1.Toleration, path *field.Path) field.ErrorList {
	var r report
	for i, toleration := range tolerations {
		operator, exists := path.Index(i).Child("operator"), toleration.Operator == corev1.TolerationOpExists
		if toleration.Key == "" && !exists {
			r.invalid(operator, toleration.Operator, "operator must be Exists when `key` is empty")
		}
		if exists && toleration.Value != "" {
			r.invalid(operator, toleration.Value, "value must be empty when `operator` is 'Exists'")
		} else if toleration.Value != "" {
			r.invalid(operator, toleration.Value, content.IsLabelValue(toleration.Value)...)
		}
		if toleration.TolerationSeconds != nil && toleration.Effect != corev1.TaintEffectNoExecute {
			r.invalid(path.Index(i).Child("effect"), toleration.Effect, "effect must be 'NoExecute' when `tolerationSeconds` is set")
		}
	}
	return r.errs
}

// NodeSelector judges a node selector, which may be nil.
func NodeSelector(selector *corev1.NodeSelector, path *field.Path) field.ErrorList {
	var r report
	for i, term := range apiutil.Deref(selector).NodeSelectorTerms {
		r.nodeTerm(term, true, path.Child("nodeSelectorTerms").Index(i))
	}
	return r.errs
}

// nodeTerm lets a term that is only a preference have values that no label can.
func (r *report) nodeTerm(term corev1.NodeSelectorTerm, binding bool, path *field.Path) {
	for i, wanted := range term.MatchExpressions {
		path := path.Child("matchExpressions").Index(i)
		r.invalid(path.Child("key"), wanted.Key, content.IsLabelKey(wanted.Key)...)
		r.operands(wanted, path)
		for j, value := range wanted.Values {
			if binding {
				r.invalid(path.Child("values").Index(j), value, content.IsLabelValue(value)...)
			}
		}
	}
	for i, wanted := range term.MatchFields {
		path := path.Child("matchFields").Index(i)
		if wanted.Operator != corev1.NodeSelectorOpIn && wanted.Operator != corev1.NodeSelectorOpNotIn {
			r.invalid(path.Child("operator"), wanted.Operator, "not a valid selector operator")
		} else if len(wanted.Values) != 1 {
			r.required(path.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
		}
		if wanted.Key != metav1.ObjectNameField {
			r.invalid(path.Child("key"), wanted.Key, "not a valid field selector key")
			continue
		}
		for j, value := range wanted.Values {
			r.invalid(path.Child("values").Index(j), value, validation.IsDNS1123Subdomain(value)...)
		}
	}
}

func (r *report) operands(wanted corev1.NodeSelectorRequirement, path *field.Path) {
	switch count := len(wanted.Values); wanted.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if count == 0 {
			r.required(path.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if count > 0 {
			r.forbidden(path.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if count != 1 {
			r.required(path.Child("values"), "must be specified single value when `operator` is 'Lt' or 'Gt'")
		}
	default:
		r.invalid(path.Child("operator"), wanted.Operator, "not a valid selector operator")
	}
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
	r.add(rule.Selector(term.LabelSelector, path.Child("labelSelector"))...)
	r.add(rule.Selector(term.NamespaceSelector, path.Child("namespaceSelector"))...)
	for _, namespace := range term.Namespaces {
		r.invalid(path.Child("namespace"), namespace, validation.IsDNS1123Label(namespace)...)
	}
	r.labelKeys(term.MatchLabelKeys, term.LabelSelector, path)
	if len(term.MismatchLabelKeys) > 0 && term.LabelSelector == nil {
		r.forbidden(path.Child("mismatchLabelKeys"), needsSelector)
	}
	for i, key := range term.MatchLabelKeys {
		if slices.Contains(term.MismatchLabelKeys, key) {
			r.invalid(path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
		}
	}
}

const needsSelector = "must not be specified when labelSelector is not set"

// labelKeys refuses a key that the selector has twice: a pod's selector gets it once from matchLabelKeys itself.
func (r *report) labelKeys(keys []string, selector *metav1.LabelSelector, parent *field.Path) {
	for i, key := range keys {
		if selector == nil {
			r.forbidden(parent.Child("matchLabelKeys"), needsSelector)
			return
		}
		_, used := selector.MatchLabels[key]
		for _, expression := range selector.MatchExpressions {
			if expression.Key == key && used {
				r.invalid(parent.Index(i), key, "exists in both matchLabelKeys and labelSelector")
			}
			used = used || expression.Key == key
		}
	}
}

func (c *specCheck) spreadConstraints() {
	constraints := c.spec.TopologySpreadConstraints
	for i, constraint := range constraints {
		path := c.path.Child("topologySpreadConstraints").Index(i)
		if slices.ContainsFunc(constraints[i+1:], func(later corev1.TopologySpreadConstraint) bool {
			return later.TopologyKey == constraint.TopologyKey && later.WhenUnsatisfiable == constraint.WhenUnsatisfiable
		}) {
			c.add(field.Duplicate(path.Child("{topologyKey, whenUnsatisfiable}"),
				fmt.Sprintf("{%s, %s}", constraint.TopologyKey, constraint.WhenUnsatisfiable)))
		}
		if constraint.MinDomains != nil && constraint.WhenUnsatisfiable != corev1.DoNotSchedule {
			c.invalid(path.Child("minDomains"), *constraint.MinDomains, "can only use minDomains if whenUnsatisfiable=DoNotSchedule")
		}
		c.add(rule.Selector(constraint.LabelSelector, path.Child("labelSelector"))...)
		c.labelKeys(constraint.MatchLabelKeys, constraint.LabelSelector, path)
	}
}
