package validation_test

import (
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestDisruptionBudgetRules(t *testing.T) {
	ruletest.RunPatchCases[policyv1.PodDisruptionBudget](t, []string{"{apiVersion: policy/v1, kind: PodDisruptionBudget, spec: {minAvailable: 100%}}"}, []ruletest.PatchCase{
		{"both limits", "", "spec: {maxUnavailable: 1}", "spec Invalid"},
		{"a number as text", "", "spec: {minAvailable: '1'}", "spec.minAvailable Invalid"},
		{"overdrawn", ruletest.Unchanged, "status: {disruptionsAllowed: -1}", "status.disruptionsAllowed Invalid"},
	})
}

func TestLeaseRules(t *testing.T) {
	ruletest.TemplateOf[coordinationv1.Lease](t, coordinationv1.SchemeGroupVersion, "spec: {%s}").Creates(ruletest.Cases{
		"leaseDurationSeconds: 1, leaseTransitions: 0": "",
		"leaseDurationSeconds: 0":                      "spec.leaseDurationSeconds:Invalid",
		"leaseTransitions: -1":                         "spec.leaseTransitions:Invalid",
	})
}

func TestPriorityAndRuntimeClassRules(t *testing.T) {
	ruletest.TemplateOf[schedulingv1.PriorityClass](t, schedulingv1.SchemeGroupVersion, "preemptionPolicy: Never, %s").Creates(ruletest.Cases{
		"value: 1000000000": "",
		"value: 1000000001": "value:Forbidden",
		"metadata: {name: system-node-critical}, value: 2000001000": "",
		"metadata: {name: system-node-critical}, value: 1":          "metadata.name:Forbidden",
		"metadata: {name: system-mine}":                             "metadata.name:Forbidden",
	}).Updates("", "", ruletest.Cases{"value: 1, preemptionPolicy: PreemptLowerPriority": "preemptionPolicy:Invalid value:Forbidden"})
	ruletest.TemplateOf[nodev1.RuntimeClass](t, nodev1.SchemeGroupVersion, "handler: h, %s").Creates(ruletest.Cases{
		"handler: a.b":                                    "handler:Invalid",
		"scheduling: {nodeSelector: {a b: c}}":            "scheduling.nodeSelector:Invalid",
		"scheduling: {tolerations: [{key: k}, {key: k}]}": "scheduling.tolerations[1]:Duplicate",
		"scheduling: {tolerations: [{}]}":                 "scheduling.tolerations[0].operator:Invalid",
		"overhead: {podFixed: {cpu: '-1'}}":               "overhead.limits[cpu]:Invalid",
	}).Updates("", "", ruletest.Cases{"handler: i": "handler:Invalid"}).
		Warns("scheduling: {nodeSelector: {beta.kubernetes.io/os: linux}}", "deprecated")
}

func TestWebhookConfigurationRules(t *testing.T) {
	const hook = "webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1'}, %s}]"
	matching := func(more string) string {
		return "rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods], " + more + "}]"
	}
	when := func(expression string) string {
		return "matchConditions: [{name: c, expression: '" + expression + "'}]"
	}
	cases := ruletest.Cases{
		"name: a.b":          "webhooks[0].name:Invalid",
		"sideEffects: Some":  "webhooks[0].sideEffects:NotSupported",
		"timeoutSeconds: 31": "webhooks[0].timeoutSeconds:Invalid",
		"clientConfig: {}":   "webhooks[0].clientConfig:Required",
		"clientConfig: {url: 'http://127.0.0.1:1'}":         "webhooks[0].clientConfig.url:Invalid",
		"clientConfig: {service: {name: s, port: 443}}":     "webhooks[0].clientConfig.service.namespace:Required",
		"admissionReviewVersions: [v2]":                     "webhooks[0].admissionReviewVersions:Invalid",
		matching("resources: ['*', pods/status]"):           "",
		matching("resources: ['*', pods]"):                  "webhooks[0].rules[0].resources:Invalid",
		matching("resources: ['pods/*', pods/status]"):      "webhooks[0].rules[0].resources[1]:Invalid",
		matching("operations: ['*', CREATE]"):               "webhooks[0].rules[0].operations:Invalid",
		when(`authorizer.path("/").check("get").allowed()`): "",
	}
	ruletest.TemplateOf[registrationv1.ValidatingWebhookConfiguration](t, registrationv1.SchemeGroupVersion, hook).Creates(cases)
	ruletest.TemplateOf[registrationv1.MutatingWebhookConfiguration](t, registrationv1.SchemeGroupVersion, hook).Creates(cases)
}

func TestRulesOfSchemaCheckedGroups(t *testing.T) {
	ruletest.TemplateOf[registrationv1.ValidatingAdmissionPolicyBinding](t, registrationv1.SchemeGroupVersion, "spec: {policyName: p, %s}").Creates(ruletest.Cases{
		"validationActions: [Deny]": "",
		"validationActions: [Sulk]": "spec.validationActions[0]:NotSupported",
		"validationActions: [Deny], paramRef: {parameterNotFoundAction: Deny}": "spec.paramRef:Required",
	})
	ruletest.TemplateOf[aggregatorv1.APIService](t, aggregatorv1.SchemeGroupVersion,
		"spec: {group: a.b, version: v1, groupPriorityMinimum: 1, versionPriority: 1}, metadata: {name: %s}").
		Creates(ruletest.Cases{"v1.a.b": "", "v2.a.b": "metadata.name:Invalid"})
	ruletest.TemplateOf[flowcontrolv1.FlowSchema](t, flowcontrolv1.SchemeGroupVersion,
		"spec: {matchingPrecedence: 1, priorityLevelConfiguration: {name: p}, rules: [{subjects: [{kind: User, user: {name: u}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/a/*]}], %s}]}").
		Creates(ruletest.Cases{
			"":                          "",
			"nonResourceRules: []":      "spec.rules[0]:Required",
			"subjects: [{kind: Group}]": "spec.rules[0].subjects[0].group:Required",
		})
	const one = "{name: a, exactly: {deviceClassName: c}}"
	ruletest.TemplateOf[resourcev1.ResourceClaim](t, resourcev1.SchemeGroupVersion, "spec: {devices: {requests: [%s]}}").Creates(ruletest.Cases{
		one:                      "",
		"{name: a}":              "spec.devices.requests[0]:Required",
		"{name: a, exactly: {}}": "spec.devices.requests[0].exactly.deviceClassName:Required",
	}).Updates("", "", ruletest.Cases{one: "spec:Invalid"})
	ruletest.TemplateOf[resourcev1.ResourceSlice](t, resourcev1.SchemeGroupVersion, "spec: {driver: d, pool: {name: p, resourceSliceCount: 1}, %s}").
		Creates(ruletest.Cases{"allNodes: true": "", "": "spec:Required"}).
		Updates("", "nodeName: a", ruletest.Cases{"nodeName: b": "spec.nodeName:Invalid"})
}
