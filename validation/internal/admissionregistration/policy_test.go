package admissionregistration_test

import (
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func constraints(more string) string {
	return "matchConstraints: {resourceRules: [{apiGroups: [a], apiVersions: [v1], resources: [r], operations: [CREATE], " + more + "}]}"
}

func TestValidatingPolicyRules(t *testing.T) {
	const valid = "validations: [{expression: a}]"
	template := "spec: {" + constraints("") + ", " + valid + ", %s}"
	ruletest.TemplateOf[registrationv1.ValidatingAdmissionPolicy](t, registrationv1.SchemeGroupVersion, template).Creates(ruletest.Cases{
		valid:                              "",
		"validations: []":                  "spec.auditAnnotations:Required spec.validations:Required",
		"validations: [{expression: ' '}]": "spec.validations[0].expression:Required",
		`validations: [{expression: a, message: "a\nb"}]`:      "spec.validations[0].message:Invalid",
		"validations: [{expression: a, reason: Unauthorized}]": "spec.validations[0].reason:NotSupported",
		"variables: [{name: if, expression: a}]":               "spec.variables[0].name:Invalid",
		"auditAnnotations: [{key: a/b, valueExpression: a}]":   "spec.auditAnnotations[0].key:Invalid",
		"paramKind: {apiVersion: a..b/v1, kind: K}":            "spec.paramKind.apiVersion:Invalid",
		constraints("resourceNames: [a, a]"):                   "spec.matchConstraints.resourceRules[0].resourceNames[1]:Duplicate",
	})
}

func TestMutatingPolicyRules(t *testing.T) {
	const valid = "mutations: [{patchType: JSONPatch, jsonPatch: {expression: a}}]"
	template := "spec: {reinvocationPolicy: Never, " + constraints("") + ", " + valid + ", %s}"
	ruletest.TemplateOf[registrationv1.MutatingAdmissionPolicy](t, registrationv1.SchemeGroupVersion, template).Creates(ruletest.Cases{
		valid:                               "",
		constraints("operations: [DELETE]"): "spec.matchConstraints.resourceRules.operations:NotSupported",
		"mutations: [{patchType: ApplyConfiguration, jsonPatch: {expression: a}}]": "spec.mutations[0].applyConfiguration:Required " +
			"spec.mutations[0].jsonPatch:Invalid",
	})
}

func TestBindingRules(t *testing.T) {
	const template = "spec: {policyName: p, validationActions: [Deny], %s}"
	ruletest.TemplateOf[registrationv1.ValidatingAdmissionPolicyBinding](t, registrationv1.SchemeGroupVersion, template).Creates(ruletest.Cases{
		"validationActions: [Audit, Warn]":                                 "",
		"validationActions: [Deny, Warn]":                                  "spec.validationActions:Invalid",
		"paramRef: {name: a, selector: {}, parameterNotFoundAction: Deny}": "spec.paramRef.name:Forbidden spec.paramRef.selector:Forbidden",
	})
}
