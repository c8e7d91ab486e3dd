package admissionregistration_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestEachGenerationIsTypeChecked(t *testing.T) {
	controllertest.Run(t, "validatingadmissionpolicy-status", func(f *controllertest.Fixture) {
		const policy = "validatingadmissionpolicies/p"
		const status = "status.[observedGeneration,typeChecking.expressionWarnings.0.fieldRef]"
		f.Create("validatingadmissionpolicies", `{metadata: {name: p}, spec: {validations: [{expression: has(object.nope)}],
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [secrets], operations: [CREATE]}]}}}`)
		f.Expect(policy, status, "[1,spec.validations[0].expression]")
		f.Patch(policy, "spec: {validations: [{expression: has(object.data)}]}")
		f.Expect(policy, status, "[2]")
		f.ExpectIdle()
	})
}
