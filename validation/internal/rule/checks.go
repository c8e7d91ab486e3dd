package rule

import (
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Immutable refuses a changed value.
func Immutable[T any](value, old T, path *field.Path) field.ErrorList {
	return apivalidation.ValidateImmutableField(value, old, path)
}

// Invalid makes a fault of each problem, as apimachinery's name checks return them.
func Invalid(path *field.Path, value any, problems ...string) (faults field.ErrorList) {
	for _, problem := range problems {
		faults = append(faults, field.Invalid(path, value, problem))
	}
	return faults
}

// Selector judges a label selector, which may be nil.
func Selector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

// Repeats refuses each item of a list whose key an earlier one has, at the item's keyField.
func Repeats[T any, K comparable](items []T, path *field.Path, keyField string, key func(T) K) (faults field.ErrorList) {
	seen := make(map[K]bool, len(items))
	for i, item := range items {
		if seen[key(item)] {
			faults = append(faults, field.Duplicate(path.Index(i).Child(keyField), key(item)))
		}
		seen[key(item)] = true
	}
	return faults
}
