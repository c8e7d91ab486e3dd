// Package groups holds the rules of the named API groups that are not about workloads or access reviews,
// a file to a group. What a schema can state is in schemas/constraints/groups.yaml. Start reading at [Rules].
package groups

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of this package's kinds.
func Rules() []rule.Set {
	return slices.Concat(admissionRules(), aggregationRules(), certificateRules(), discoveryRules(), flowControlRules(),
		migrationRules(), networkingRules(), nodeRules(), rbacRules(), resourceRules(), schedulingRules(), storageRules())
}

// frozen is [rule.Immutable] for the older fields that Kubernetes reports as Forbidden.
func frozen(value, old any, name string) field.ErrorList {
	if equality.Semantic.DeepEqual(value, old) {
		return nil
	}
	return field.ErrorList{field.Forbidden(field.NewPath(name), "updates to "+name+" are forbidden.")}
}
