package rule

import (
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

// Immutable refuses a changed value.
func Immutable[T any](value, old T, path *field.Path) field.ErrorList {
	return apivalidation.ValidateImmutableField(value, old, path)
}

// Invalid makes an error of each problem, as apimachinery's name checks return them.
func Invalid(path *field.Path, value any, problems ...string) (errs field.ErrorList) {
	for _, problem := range problems {
		errs = append(errs, field.Invalid(path, value, problem))
	}
	return errs
}

// Selector validates a label selector, which may be nil.
func Selector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

// Repeats refuses each item of a list whose key an earlier one has, at the item's keyField.
func Repeats[T any, K comparable](items []T, path *field.Path, keyField string, key func(T) K) (errs field.ErrorList) {
	seen := make(map[K]bool, len(items))
	for i, item := range items {
		if seen[key(item)] {
			errs = append(errs, field.Duplicate(path.Index(i).Child(keyField), key(item)))
		}
		seen[key(item)] = true
	}
	return errs
}

// FinalizerDomain refuses a finalizer that has no domain, unless it is one of Kubernetes' own.
func FinalizerDomain(path *field.Path, name string) field.ErrorList {
	if strings.Contains(name, "/") || name == "kubernetes" ||
		name == metav1.FinalizerOrphanDependents || name == metav1.FinalizerDeleteDependents {
		return nil
	}
	return Invalid(path, name, "name is neither a standard finalizer name nor is it fully qualified")
}

// ReachableIP refuses the addresses that mean something else on every host. It passes text that is no address.
func ReachableIP(path *field.Path, text string) field.ErrorList {
	switch ip := netutils.ParseIPSloppy(text); {
	case ip.IsUnspecified():
		return Invalid(path, text, "may not be unspecified ("+text+")")
	case ip.IsLoopback():
		return Invalid(path, text, "may not be in the loopback range (127.0.0.0/8, ::1/128)")
	case ip.IsLinkLocalUnicast():
		return Invalid(path, text, "may not be in the link-local range (169.254.0.0/16, fe80::/10)")
	case ip.IsLinkLocalMulticast():
		return Invalid(path, text, "may not be in the link-local multicast range (224.0.0.0/24, ff02::/10)")
	}
	return nil
}

// AnySegment is the [For.Name] of the kinds whose names need only fit into a path.
func AnySegment(name string, isPrefix bool) []string {
	if isPrefix {
		return content.IsPathSegmentPrefix(name)
	}
	return content.IsPathSegmentName(name)
}

// ForbidUpdate is [Immutable] for the older fields that Kubernetes reports as Forbidden. To those, an empty map
// differs from none.
func ForbidUpdate(value, old any, name string) field.ErrorList {
	if reflect.DeepEqual(value, old) {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath(name), "updates to "+name+" are forbidden.")}
}
