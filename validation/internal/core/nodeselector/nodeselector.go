// Package nodeselector validates the node selectors of pods, PersistentVolumes and other kinds, and warns of
// deprecated node labels.
package nodeselector

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Validate validates a node selector, which may be nil.
func Validate(selector *corev1.NodeSelector, path *field.Path) field.ErrorList {
	var r rule.Errors
	for i, term := range apiutil.Deref(selector).NodeSelectorTerms {
		ValidateTerm(&r, term, path.Child("nodeSelectorTerms").Index(i))
	}
	return r.List
}

// ValidateValues refuses the values that no label can have, if the profile does. The selector may be nil.
func ValidateValues(p profile.Profile, selector *corev1.NodeSelector, path *field.Path) field.ErrorList {
	if selector == nil || !p.Enabled("NodeAffinityValueValidation") {
		return nil
	}
	var r rule.Errors
	for i, term := range selector.NodeSelectorTerms {
		for j, wanted := range term.MatchExpressions {
			values := path.Child("nodeSelectorTerms").Index(i).Child("matchExpressions").Index(j).Child("values")
			for k, value := range wanted.Values {
				r.Invalid(values.Index(k), value, content.IsLabelValue(value)...)
			}
		}
	}
	return r.List
}

// ValidateTerm validates one term, but for [ValidateValues].
func ValidateTerm(r *rule.Errors, term corev1.NodeSelectorTerm, path *field.Path) {
	for i, wanted := range term.MatchExpressions {
		path := path.Child("matchExpressions").Index(i)
		r.Invalid(path.Child("key"), wanted.Key, content.IsLabelKey(wanted.Key)...)
		validateOperands(r, wanted, path)
	}
	for i, wanted := range term.MatchFields {
		path := path.Child("matchFields").Index(i)
		if wanted.Operator != corev1.NodeSelectorOpIn && wanted.Operator != corev1.NodeSelectorOpNotIn {
			r.Invalid(path.Child("operator"), wanted.Operator, "not a valid selector operator")
		} else if len(wanted.Values) != 1 {
			r.Required(path.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector")
		}
		if wanted.Key != metav1.ObjectNameField {
			r.Invalid(path.Child("key"), wanted.Key, "not a valid field selector key")
			continue
		}
		for j, value := range wanted.Values {
			r.Invalid(path.Child("values").Index(j), value, validation.IsDNS1123Subdomain(value)...)
		}
	}
}

func validateOperands(r *rule.Errors, wanted corev1.NodeSelectorRequirement, path *field.Path) {
	switch count := len(wanted.Values); wanted.Operator {
	case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
		if count == 0 {
			r.Required(path.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
		}
	case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
		if count > 0 {
			r.Forbidden(path.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		}
	case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
		if count != 1 {
			r.Required(path.Child("values"), "must be specified single value when `operator` is 'Lt' or 'Gt'")
		}
	default:
		r.Invalid(path.Child("operator"), wanted.Operator, "not a valid selector operator")
	}
}

// Successor returns the node label that has replaced a deprecated one, or nothing.
func Successor(label string) string {
	switch label {
	case "beta.kubernetes.io/arch":
		return corev1.LabelArchStable
	case "beta.kubernetes.io/os":
		return corev1.LabelOSStable
	case corev1.LabelInstanceType:
		return corev1.LabelInstanceTypeStable
	case corev1.LabelFailureDomainBetaRegion:
		return corev1.LabelTopologyRegion
	case corev1.LabelFailureDomainBetaZone:
		return corev1.LabelTopologyZone
	}
	return ""
}

// WarnAboutLabel says what has replaced a node label, if it is deprecated.
func WarnAboutLabel(a *rule.Warnings, label string, path *field.Path) {
	successor := Successor(label)
	if label == "node-role.kubernetes.io/master" {
		successor = "node-role.kubernetes.io/control-plane"
	}
	if successor != "" {
		a.Add(path, "%s is deprecated; use %q instead", label, successor)
	}
}

// WarnAboutTerm warns of deprecated labels.
func WarnAboutTerm(a *rule.Warnings, term corev1.NodeSelectorTerm, path *field.Path) {
	for i, wanted := range term.MatchExpressions {
		at := path.Child("matchExpressions").Index(i)
		WarnAboutLabel(a, wanted.Key, at.Child("key"))
	}
}

// Warn warns of each term of a selector, which may be nil.
func Warn(a *rule.Warnings, selector *corev1.NodeSelector, path *field.Path) {
	for i, term := range apiutil.Deref(selector).NodeSelectorTerms {
		WarnAboutTerm(a, term, path.Child("nodeSelectorTerms").Index(i))
	}
}

// WarnAboutValues warns of the values that no label can have.
func WarnAboutValues(a *rule.Warnings, term corev1.NodeSelectorTerm, path *field.Path) {
	for i, wanted := range term.MatchExpressions {
		for j, value := range wanted.Values {
			if len(content.IsLabelValue(value)) > 0 {
				a.Add(path.Child("matchExpressions").Index(i).Child("values").Index(j),
					"no label can have the value %q", value)
			}
		}
	}
}
