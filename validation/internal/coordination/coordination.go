// Package coordination validates Leases, as far as schemas/constraints/coordination.yaml cannot.
package coordination

import (
	"strings"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{rule.For[*coordinationv1.Lease]{AnyFinalizer: true, Object: validateLease}}
}

func validateLease(lease *coordinationv1.Lease) (errs field.ErrorList) {
	strategy := string(apiutil.Deref(lease.Spec.Strategy))
	switch path := rule.Spec("strategy"); {
	case lease.Spec.Strategy == nil, strategy == string(coordinationv1.OldestEmulationVersion):
	case strings.Contains(strategy, "/"):
		errs = rule.Invalid(path, strategy, content.IsLabelKey(strategy)...)
	default:
		errs = append(errs, field.NotSupported(path, strategy, []string{string(coordinationv1.OldestEmulationVersion)}))
	}
	if strategy == "" && apiutil.Deref(lease.Spec.PreferredHolder) != "" {
		errs = append(errs, field.Forbidden(rule.Spec("preferredHolder"),
			"may only be specified if `strategy` is defined"))
	}
	return errs
}
