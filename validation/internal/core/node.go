package core

import (
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func nodeRules(p profile.Profile) rule.Set {
	return rule.For[*corev1.Node]{
		Object: func(node *corev1.Node) field.ErrorList {
			errs := validateNode(node)
			// Kubernetes takes any amount of swap through the status subresource.
			if swap := node.Status.NodeInfo.Swap; swap != nil && ptr.Deref(swap.Capacity, 1) <= 0 {
				errs = append(errs, field.Invalid(rule.Status("nodeInfo", "swap", "capacity"), *swap.Capacity, "must be greater than zero"))
			}
			return errs
		},
		Update: validateNodeUpdate,
		Gated:  func(node *corev1.Node) field.ErrorList { return podCIDRs(node).Validate(p) },
		Subresources: map[string]func(_, _ *corev1.Node) field.ErrorList{
			"status": func(node, old *corev1.Node) field.ErrorList {
				return append(validateNode(node), validateNodeUpdate(node, old)...)
			},
		},
		Warnings: func(node, _ *corev1.Node, subresource string) (warnings []string) {
			if subresource != "" {
				return nil
			}
			if node.Spec.DoNotUseExternalID != "" {
				warnings = append(warnings, "spec.externalID: this field is deprecated, and is unused by Kubernetes")
			}
			return append(warnings, podCIDRs(node).Warnings(p)...)
		},
	}
}

func podCIDRs(node *corev1.Node) (addresses rule.Addresses) {
	for i, cidr := range node.Spec.PodCIDRs {
		addresses.AddCIDR(rule.Spec("podCIDRs").Index(i), cidr)
	}
	return addresses
}

func validateNode(node *corev1.Node) field.ErrorList {
	errs := slices.Concat(
		uniqueTaints(rule.Spec("taints"), node.Spec.Taints),
		validateTaintsAnnotation(node.Annotations[corev1.TaintsAnnotationKey]),
		validateAvoidPodsAnnotation(node.Annotations[corev1.PreferAvoidPodsAnnotationKey]),
		wholeAmounts(rule.Status("capacity"), node.Status.Capacity),
		wholeAmounts(rule.Status("allocatable"), node.Status.Allocatable),
	)
	if cidrs := node.Spec.PodCIDRs; len(cidrs) > 1 {
		if isDual, _ := netutils.IsDualStackCIDRStrings(cidrs); !isDual || len(cidrs) > 2 {
			errs = append(errs, field.Invalid(rule.Spec("podCIDRs"), cidrs, "may specify no more than one CIDR for each IP family"))
		}
	}
	return errs
}

func wholeAmounts(path *field.Path, amounts corev1.ResourceList) (errs field.ErrorList) {
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		if amount := amounts[name]; isCountable(name) && rule.IsFractional(amount) {
			errs = append(errs, field.Invalid(path.Key(string(name)), amount.String(), "must be an integer"))
		}
	}
	return errs
}

func uniqueTaints(path *field.Path, taints []corev1.Taint) (errs field.ErrorList) {
	seen := map[corev1.Taint]bool{}
	for i, taint := range taints {
		identity := corev1.Taint{Key: taint.Key, Effect: taint.Effect}
		if seen[identity] {
			err := field.Duplicate(path.Index(i), taint.ToString())
			err.Detail = "taints must be unique by key and effect pair"
			errs = append(errs, err)
		}
		seen[identity] = true
	}
	return errs
}

// validateTaintsAnnotation validates the form that taints had before they were a field. No schema sees into it.
func validateTaintsAnnotation(text string) field.ErrorList {
	if text == "" {
		return nil
	}
	path := rule.Annotations().Key(corev1.TaintsAnnotationKey)
	var taints []corev1.Taint
	if err := json.Unmarshal([]byte(text), &taints); err != nil {
		return field.ErrorList{field.Invalid(path, text, err.Error())}
	}
	errs := uniqueTaints(path, taints)
	effects := []corev1.TaintEffect{corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute}
	for i, taint := range taints {
		errs = append(errs, rule.Invalid(path.Index(i).Child("key"), taint.Key, content.IsLabelKey(taint.Key)...)...)
		errs = append(errs, rule.Invalid(path.Index(i).Child("value"), taint.Value, content.IsLabelValue(taint.Value)...)...)
		if !slices.Contains(effects, taint.Effect) {
			errs = append(errs, field.NotSupported(path.Index(i).Child("effect"), taint.Effect, effects))
		}
	}
	return errs
}

func validateAvoidPodsAnnotation(text string) (errs field.ErrorList) {
	if text == "" {
		return nil
	}
	path := rule.Annotations().Key(corev1.PreferAvoidPodsAnnotationKey)
	var avoid corev1.AvoidPods
	if err := json.Unmarshal([]byte(text), &avoid); err != nil {
		return field.ErrorList{field.Invalid(path, text, err.Error())}
	}
	for i, entry := range avoid.PreferAvoidPods {
		if owner := entry.PodSignature.PodController; owner == nil || !ptr.Deref(owner.Controller, false) {
			errs = append(errs, field.Invalid(path.Index(i).Child("podSignature"), field.OmitValueType{}, "must point to a controller"))
		}
	}
	return errs
}

func validateNodeUpdate(node, old *corev1.Node) (errs field.ErrorList) {
	seen := map[corev1.NodeAddress]bool{}
	for i, address := range node.Status.Addresses {
		if seen[address] {
			errs = append(errs, field.Duplicate(rule.Status("addresses").Index(i), address))
		}
		seen[address] = true
	}
	spec := rule.Spec()
	if len(old.Spec.PodCIDRs) > 0 && !slices.Equal(node.Spec.PodCIDRs, old.Spec.PodCIDRs) {
		errs = append(errs, field.Forbidden(spec.Child("podCIDRs"), `node updates may not change podCIDR except from "" to valid`))
	}
	if old.Spec.ProviderID != "" && node.Spec.ProviderID != old.Spec.ProviderID {
		errs = append(errs, field.Forbidden(spec.Child("providerID"), `node updates may not change providerID except from "" to valid`))
	}
	if node.Spec.DoNotUseExternalID != old.Spec.DoNotUseExternalID {
		errs = append(errs, field.Forbidden(spec.Child("externalID"), "may not be updated"))
	}
	return errs
}
