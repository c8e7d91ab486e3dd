package admissionregistration

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/jsonpath"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const (
	maxMatchConditions      = 64
	maxAuditAnnotations     = 20
	maxValueExpressionBytes = 5 << 10
)

func validatingPolicy(policy *registrationv1.ValidatingAdmissionPolicy) field.ErrorList {
	spec := &policy.Spec
	errs := slices.Concat(
		matchResources(spec.MatchConstraints, rule.Spec("matchConstraints")),
		paramKind(spec.ParamKind),
		policyConditions(spec.MatchConditions),
		variables(spec.Variables),
		auditAnnotations(policy.Name, spec.AuditAnnotations))
	if len(spec.Validations)+len(spec.AuditAnnotations) == 0 {
		const detail = "validations or auditAnnotations must contain at least one item"
		errs = append(errs, field.Required(rule.Spec("validations"), detail), field.Required(rule.Spec("auditAnnotations"), detail))
	}
	for i, v := range spec.Validations {
		errs = append(errs, policyValidation(v, rule.Spec("validations").Index(i))...)
	}
	return errs
}

func policyValidation(v registrationv1.Validation, path *field.Path) field.ErrorList {
	errs := notBlank(v.Expression, path.Child("expression"))
	for name, text := range map[string]string{"message": v.Message, "messageExpression": v.MessageExpression} {
		if text != "" && strings.TrimSpace(text) == "" {
			errs = append(errs, field.Invalid(path.Child(name), text, "must be non-empty if specified"))
		}
	}
	if strings.ContainsAny(strings.TrimSpace(v.Message), "\r\n") {
		errs = append(errs, field.Invalid(path.Child("message"), v.Message, "must not contain line breaks"))
	}
	reasons := []metav1.StatusReason{metav1.StatusReasonForbidden, metav1.StatusReasonInvalid, metav1.StatusReasonRequestEntityTooLarge}
	if v.Reason != nil && !slices.Contains(reasons, *v.Reason) {
		errs = append(errs, field.NotSupported(path.Child("reason"), *v.Reason, reasons))
	}
	return errs
}

func auditAnnotations(policyName string, annotations []registrationv1.AuditAnnotation) field.ErrorList {
	list := rule.Spec("auditAnnotations")
	errs := rule.Repeats(annotations, list, "key", func(a registrationv1.AuditAnnotation) string { return a.Key })
	if len(annotations) > maxAuditAnnotations {
		errs = append(errs, field.Invalid(list, len(annotations), "must not have more than 20 auditAnnotations"))
	}
	for i, annotation := range annotations {
		key, value := list.Index(i).Child("key"), list.Index(i).Child("valueExpression")
		for _, problem := range validation.IsQualifiedName(policyName + "/" + annotation.Key) {
			errs = append(errs, field.Invalid(key, annotation.Key, problem))
		}
		errs = append(errs, notBlank(annotation.ValueExpression, value)...)
		if len(strings.TrimSpace(annotation.ValueExpression)) > maxValueExpressionBytes {
			errs = append(errs, field.Required(value, "must not exceed 5120 bytes in length"))
		}
	}
	return errs
}

func paramKind(named *registrationv1.ParamKind) field.ErrorList {
	if named == nil {
		return nil
	}
	if group, _, found := strings.Cut(named.APIVersion, "/"); found && group != "" && validation.IsDNS1123Subdomain(group) != nil {
		return rule.Invalid(rule.Spec("paramKind").Child("apiVersion"), named.APIVersion, "its group must be a DNS subdomain")
	}
	return nil
}

func policyConditions(conditions []registrationv1.MatchCondition) field.ErrorList {
	path := rule.Spec("matchConditions")
	errs := matchConditions(conditions, path)
	if len(conditions) > maxMatchConditions {
		errs = append(errs, field.TooMany(path, len(conditions), maxMatchConditions))
	}
	return errs
}

func variables(all []registrationv1.Variable) (errs field.ErrorList) {
	reserved := strings.Fields(
		"true false null in as break const continue else for function if import let loop package namespace return var void while")
	for i, variable := range all {
		path := rule.Spec("variables").Index(i)
		if strings.TrimSpace(variable.Name) == "" {
			errs = append(errs, notBlank(variable.Name, path.Child("name"))...)
		} else if content.IsCIdentifier(variable.Name) != nil || slices.Contains(reserved, variable.Name) {
			errs = append(errs, field.Invalid(path.Child("name"), variable.Name, "name is not a valid CEL identifier"))
		}
		errs = append(errs, notBlank(variable.Expression, path.Child("expression"))...)
	}
	return errs
}

func policyStatus(policy, _ *registrationv1.ValidatingAdmissionPolicy) field.ErrorList {
	status := field.NewPath("status")
	errs := metavalidation.ValidateConditions(policy.Status.Conditions, status.Child("conditions"))
	if policy.Status.TypeChecking == nil {
		return errs
	}
	for i, warning := range policy.Status.TypeChecking.ExpressionWarnings {
		path := status.Child("typeChecking", "expressionWarnings").Index(i)
		if warning.Warning == "" {
			errs = append(errs, field.Required(path.Child("warning"), ""))
		}
		if strings.TrimSpace(warning.FieldRef) == "" {
			errs = append(errs, field.Required(path.Child("fieldRef"), ""))
		} else if err := jsonpath.New("").Parse("{" + warning.FieldRef + "}"); err != nil {
			errs = append(errs, field.Invalid(path.Child("fieldRef"), warning.FieldRef, "invalid JSONPath: "+err.Error()))
		}
	}
	return errs
}

func mutatingPolicy(policy *registrationv1.MutatingAdmissionPolicy) field.ErrorList {
	spec := &policy.Spec
	errs := slices.Concat(
		mutatedResources(spec.MatchConstraints, rule.Spec("matchConstraints")),
		paramKind(spec.ParamKind),
		policyConditions(spec.MatchConditions),
		variables(spec.Variables))
	for i, m := range spec.Mutations {
		path := rule.Spec("mutations").Index(i)
		switch m.PatchType {
		case registrationv1.PatchTypeJSONPatch:
			errs = append(errs, mutation(m.JSONPatch, m.ApplyConfiguration != nil, path, "jsonPatch", "applyConfiguration")...)
		case registrationv1.PatchTypeApplyConfiguration:
			own := (*registrationv1.JSONPatch)(m.ApplyConfiguration) // the two types have the same field
			errs = append(errs, mutation(own, m.JSONPatch != nil, path, "applyConfiguration", "jsonPatch")...)
		}
	}
	return errs
}

// mutation demands the field that a patchType names, and refuses the other.
func mutation(own *registrationv1.JSONPatch, hasOther bool, path *field.Path, name, other string) (errs field.ErrorList) {
	if own == nil {
		errs = append(errs, field.Required(path.Child(name), "must be specified for this patchType"))
	} else if strings.TrimSpace(own.Expression) == "" {
		errs = append(errs, field.Required(path.Child(name, "expression"), ""))
	}
	if hasOther {
		errs = append(errs, field.Invalid(path.Child(other), "{"+other+"}", "must not be specified for this patchType"))
	}
	return errs
}

func validatingBinding(binding *registrationv1.ValidatingAdmissionPolicyBinding) field.ErrorList {
	errs := append(paramRef(binding.Spec.ParamRef), matchResources(binding.Spec.MatchResources, rule.Spec("matchResources"))...)
	actions := binding.Spec.ValidationActions
	if slices.Contains(actions, registrationv1.Deny) && slices.Contains(actions, registrationv1.Warn) {
		errs = append(errs, field.Invalid(rule.Spec("validationActions"), actions, "must not contain both Deny and Warn"))
	}
	return errs
}

func mutatingBinding(binding *registrationv1.MutatingAdmissionPolicyBinding) field.ErrorList {
	return append(paramRef(binding.Spec.ParamRef), mutatedResources(binding.Spec.MatchResources, rule.Spec("matchResources"))...)
}

func paramRef(params *registrationv1.ParamRef) field.ErrorList {
	path := rule.Spec("paramRef")
	switch {
	case params == nil:
		return nil
	case params.Name == "" && params.Selector == nil:
		return field.ErrorList{field.Required(path, "one of name or selector must be provided")}
	case params.Name != "" && params.Selector != nil:
		const detail = "name and selector are mutually exclusive"
		return field.ErrorList{field.Forbidden(path.Child("name"), detail), field.Forbidden(path.Child("selector"), detail)}
	}
	return rule.Selector(params.Selector, path.Child("selector"))
}

func matchResources(resources *registrationv1.MatchResources, path *field.Path) field.ErrorList {
	if resources == nil {
		return nil
	}
	return slices.Concat(
		rule.Selector(resources.NamespaceSelector, path.Child("namespaceSelector")),
		rule.Selector(resources.ObjectSelector, path.Child("objectSelector")),
		namedRules(resources.ResourceRules, path.Child("resourceRules")),
		namedRules(resources.ExcludeResourceRules, path.Child("excludeResourceRules")))
}

// mutatedResources also refuses a rule for deletes, which have no object to change.
func mutatedResources(resources *registrationv1.MatchResources, path *field.Path) field.ErrorList {
	errs := matchResources(resources, path)
	if resources == nil {
		return errs
	}
	for _, matched := range resources.ResourceRules {
		if slices.Contains(matched.Operations, registrationv1.Delete) {
			at := path.Child("resourceRules", "operations") // Kubernetes gives no index
			errs = append(errs, field.NotSupported(at, registrationv1.Delete, []string{"*", "CONNECT", "CREATE", "UPDATE"}))
		}
	}
	return errs
}

func namedRules(rules []registrationv1.NamedRuleWithOperations, list *field.Path) (errs field.ErrorList) {
	for i, matched := range rules {
		errs = append(errs, resourceRule(matched.RuleWithOperations, list.Index(i))...)
		for j, name := range matched.ResourceNames {
			path := list.Index(i).Child("resourceNames").Index(j)
			for _, problem := range content.IsPathSegmentName(name) {
				errs = append(errs, field.Invalid(path, name, problem))
			}
			if slices.Contains(matched.ResourceNames[:j], name) {
				errs = append(errs, field.Duplicate(path, name))
			}
		}
	}
	return errs
}
