package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func limitRangeRules() rule.Set {
	return rule.For[*corev1.LimitRange]{Object: func(limitRange *corev1.LimitRange) (errs field.ErrorList) {
		seen := map[corev1.LimitType]bool{}
		for i, item := range limitRange.Spec.Limits {
			path := rule.Spec("limits").Index(i)
			if seen[item.Type] {
				errs = append(errs, field.Duplicate(path.Child("type"), item.Type))
			}
			seen[item.Type] = true
			errs = slices.Concat(errs, validateLimitType(path, item), validateLimitNames(path, item), validateLimitOrder(path, item))
		}
		return errs
	}}
}

func validateLimitType(path *field.Path, item corev1.LimitRangeItem) (errs field.ErrorList) {
	switch item.Type {
	case corev1.LimitTypeContainer:
	case corev1.LimitTypePod:
		if len(item.Default) > 0 {
			errs = append(errs, field.Forbidden(path.Child("default"), "may not be specified when `type` is 'Pod'"))
		}
		if len(item.DefaultRequest) > 0 {
			errs = append(errs, field.Forbidden(path.Child("defaultRequest"), "may not be specified when `type` is 'Pod'"))
		}
	case corev1.LimitTypePersistentVolumeClaim:
		_, hasMin := item.Min[corev1.ResourceStorage]
		if _, hasMax := item.Max[corev1.ResourceStorage]; !hasMin && !hasMax {
			errs = append(errs, field.Required(path.Child("limits"), "either minimum or maximum storage value is required"))
		}
	default:
		problems := content.IsLabelKey(string(item.Type))
		if len(problems) == 0 && !strings.Contains(string(item.Type), "/") {
			problems = []string{"must be a standard limit type or fully qualified"}
		}
		errs = rule.Invalid(path.Child("type"), item.Type, problems...)
	}
	return errs
}

// bound is one of the lists of a LimitRangeItem.
type bound struct {
	name    string
	amounts corev1.ResourceList
}

// boundsOf returns the lists whose amounts must rise in this order.
func boundsOf(item corev1.LimitRangeItem) []bound {
	return []bound{{"min", item.Min}, {"defaultRequest", item.DefaultRequest}, {"default", item.Default}, {"max", item.Max}}
}

func validateLimitNames(path *field.Path, item corev1.LimitRangeItem) (errs field.ErrorList) {
	nameProblems := resourceNameProblems
	if item.Type == corev1.LimitTypePod || item.Type == corev1.LimitTypeContainer {
		nameProblems = containerResourceProblems
	}
	for _, b := range append(boundsOf(item), bound{"maxLimitRequestRatio", item.MaxLimitRequestRatio}) {
		for _, name := range slices.Sorted(maps.Keys(b.amounts)) {
			errs = append(errs, rule.Invalid(path.Child(b.name).Key(string(name)), name, nameProblems(name)...)...)
		}
	}
	return errs
}

func validateLimitOrder(path *field.Path, item corev1.LimitRangeItem) (errs field.ErrorList) {
	refuse := func(list string, name corev1.ResourceName, amount resource.Quantity, format string, args ...any) {
		errs = append(errs, field.Invalid(path.Child(list).Key(string(name)), amount.String(), fmt.Sprintf(format, args...)))
	}
	bounds := boundsOf(item)
	for i, low := range bounds {
		for _, high := range bounds[i+1:] {
			// A default is at fault rather than a minimum or maximum.
			blamed := low
			if low.name == "min" && high.name != "max" {
				blamed = high
			}
			for _, name := range slices.Sorted(maps.Keys(low.amounts)) {
				lower := low.amounts[name]
				if higher, ok := high.amounts[name]; ok && lower.Cmp(higher) > 0 {
					refuse(blamed.name, name, blamed.amounts[name], "%s value %s is greater than %s value %s", low.name, &lower, high.name, &higher)
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.MaxLimitRequestRatio)) {
		ratio, least, most := item.MaxLimitRequestRatio[name], item.Min[name], item.Max[name]
		_, hasMin := item.Min[name]
		_, hasMax := item.Max[name]
		widest := most.AsApproximateFloat64() / least.AsApproximateFloat64()
		if ratio.CmpInt64(1) < 0 {
			refuse("maxLimitRequestRatio", name, ratio, "ratio %s is less than 1", &ratio)
		} else if hasMin && hasMax && ratio.AsApproximateFloat64() > widest*(1+1e-14) { // floats round
			refuse("maxLimitRequestRatio", name, ratio, "ratio %s is greater than max/min = %f", &ratio, widest)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(item.DefaultRequest)) {
		request := item.DefaultRequest[name]
		if limit, ok := item.Default[name]; ok && !canOvercommit(name) && !request.Equal(limit) {
			refuse("defaultRequest", name, request, "must equal the default %s, since %s cannot be overcommitted", &limit, name)
		}
	}
	return errs
}
