package resource

import (
	"fmt"
	"reflect"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/ext"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func validateClass(w *kind.Write) (field.ErrorList, error) {
	selectors := w.Object.(*resourcev1.DeviceClass).Spec.Selectors
	if old, isUpdate := w.Old.(*resourcev1.DeviceClass); isUpdate && reflect.DeepEqual(selectors, old.Spec.Selectors) {
		return nil, nil
	}
	return validateSelectors(selectors, field.NewPath("spec")), nil
}

// validateClaim holds the rules of a ResourceClaim or a template that need CEL or the namespace.
func validateClaim(w *kind.Write) (errs field.ErrorList, _ error) {
	if w.Old != nil { // the spec is immutable
		return nil, nil
	}
	var requests []resourcev1.DeviceRequest
	path := field.NewPath("spec")
	switch object := w.Object.(type) {
	case *resourcev1.ResourceClaim:
		requests = object.Spec.Devices.Requests
	case *resourcev1.ResourceClaimTemplate:
		requests, path = object.Spec.Spec.Devices.Requests, path.Child("spec")
	}
	for i, request := range requests {
		path := path.Child("devices", "requests").Index(i)
		for j, choice := range request.FirstAvailable {
			errs = append(errs, validateSelectors(choice.Selectors, path.Child("firstAvailable").Index(j))...)
		}
		if request.Exactly == nil {
			continue
		}
		errs = append(errs, validateSelectors(request.Exactly.Selectors, path.Child("exactly"))...)
		if ptr.Deref(request.Exactly.AdminAccess, false) && !allowsAdminAccess(w) {
			errs = append(errs, field.Forbidden(path.Child("adminAccess"), fmt.Sprintf(
				"admin access to devices requires the `%s: true` label on the containing namespace",
				resourcev1.DRAAdminNamespaceLabelKey)))
		}
	}
	return errs, nil
}

func allowsAdminAccess(w *kind.Write) bool {
	namespace := kind.Get[corev1.Namespace](w.Cluster, "namespaces", "", w.Namespace)
	return namespace != nil && namespace.Labels[resourcev1.DRAAdminNamespaceLabelKey] == "true"
}

// selectorEnv leaves the device untyped, so it takes all that a cluster does, and a little more.
var selectorEnv = sync.OnceValue(func() *cel.Env {
	base := environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv()
	env, err := base.Extend(cel.Variable("device", cel.DynType), ext.Bindings())
	if err != nil {
		panic(fmt.Sprintf("the declarations for device selectors contradict each other: %v", err))
	}
	return env
})

func validateSelectors(selectors []resourcev1.DeviceSelector, parent *field.Path) (errs field.ErrorList) {
	for i, selector := range selectors {
		if selector.CEL == nil || selector.CEL.Expression == "" { // package validation reports these
			continue
		}
		text, path := selector.CEL.Expression, parent.Child("selectors").Index(i).Child("cel", "expression")
		if len(text) > resourcev1.CELSelectorExpressionMaxLength {
			errs = append(errs, field.TooLong(path, text, resourcev1.CELSelectorExpressionMaxLength))
		} else if ast, issues := selectorEnv().Compile(text); issues != nil {
			errs = append(errs, field.Invalid(path, text, "compilation failed: "+issues.String()))
		} else if got := ast.OutputType(); !got.IsExactType(cel.BoolType) && !got.IsExactType(cel.DynType) {
			errs = append(errs, field.Invalid(path, text, fmt.Sprintf("must evaluate to bool, not %v", got)))
		}
	}
	return errs
}
