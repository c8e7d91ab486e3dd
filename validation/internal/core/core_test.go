package core_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/mini-apiserver/mini-apiserver/validation"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestEndpointsRules(t *testing.T) {
	ruletest.CoreTemplate[corev1.Endpoints](t, "subsets: [{%s}]").Creates(ruletest.Cases{ //nolint:staticcheck // Deprecated, and still served.
		"addresses: [{}]":                      "subsets[0].addresses[0].ip:Required",
		"addresses: [{ip: 192.0.2.1}]":         "",
		"":                                     "subsets[0]:Required",
		"notReadyAddresses: [{ip: 'fe80::1'}]": "subsets[0].notReadyAddresses[0].ip:Invalid",
		"addresses: [{ip: 0.0.0.0, hostname: a.b}]":                                "subsets[0].addresses[0].hostname:Invalid subsets[0].addresses[0].ip:Invalid",
		"addresses: [{ip: 192.0.2.1}], ports: [{port: 1}, {name: a, port: 65536}]": "subsets[0].ports[0].name:Required subsets[0].ports[1].port:Invalid",
	})
}

func TestNodeRules(t *testing.T) {
	const taint = "{key: a, effect: NoSchedule}"
	ruletest.CoreTemplate[corev1.Node](t, "%s").Creates(ruletest.Cases{
		"spec: {podCIDRs: [10.0.0.0/24, 'fd00::/64'], taints: [" + taint + "]}":       "",
		"spec: {podCIDRs: [10.0.0.0/24, 10.0.1.0/24]}":                                "spec.podCIDRs:Invalid",
		"spec: {taints: [" + taint + ", " + taint + "]}":                              "spec.taints[1]:Duplicate",
		"spec: {taints: [{key: a b}]}":                                                "spec.taints[0].effect:Required spec.taints[0].key:Invalid",
		"status: {capacity: {cpu: -1, pods: 1.5}}":                                    "status.capacity[cpu]:Invalid status.capacity[pods]:Invalid",
		"metadata: {name: a, annotations: {scheduler.alpha.kubernetes.io/taints: x}}": "metadata.annotations[scheduler.alpha.kubernetes.io/taints]:Invalid",
	}).Updates("", "", ruletest.Cases{
		"spec: {podCIDRs: [10.0.0.0/24], providerID: p}": "",
		"spec: {externalID: e}":                          "spec.externalID:Forbidden",
	}).Updates("", "spec: {podCIDRs: [10.0.0.0/24], providerID: p}", ruletest.Cases{
		"": "spec.podCIDRs:Forbidden spec.providerID:Forbidden",
	}).Updates("status", "", ruletest.Cases{
		"status: {addresses: [{address: a}, {address: a}]}": "status.addresses[1]:Duplicate",
	})
}

func TestNamespaceRules(t *testing.T) {
	ruletest.CoreTemplate[corev1.Namespace](t, "%s").Creates(ruletest.Cases{
		"spec: {finalizers: [kubernetes, a.test/b]}": "",
		"spec: {finalizers: [bare]}":                 "spec.finalizers:Invalid",
		"metadata: {name: a.b}":                      "metadata.name:Invalid",
	}).Updates("finalize", "", ruletest.Cases{"spec: {finalizers: [bare]}": "spec.finalizers[0]:Invalid"}).
		Updates("status", "", ruletest.Cases{"status: {phase: Active}": "", "status: {phase: Terminating}": "status.Phase:Invalid"})
}

func TestConfigMapAndSecretRules(t *testing.T) {
	half := strings.Repeat("a", 700_000)
	ruletest.CoreTemplate[corev1.ConfigMap](t, "%s").Creates(ruletest.Cases{
		"data: {a/b: x}":                                         "data[a/b]:Invalid",
		"data: {k: x}, binaryData: {k: YQ==}":                    "data[k]:Invalid",
		"data: {a: " + half + "}":                                "",
		"data: {a: " + half + "}, binaryData: {b: " + half + "}": "[]:TooLong",
	}).Updates("", "immutable: true", ruletest.Cases{
		"immutable: true, data: {}": "",
		"data: {k: x}":              "data:Forbidden immutable:Forbidden",
	})
	ruletest.CoreTemplate[corev1.Secret](t, "%s").Creates(ruletest.Cases{
		"type: kubernetes.io/basic-auth, data: {password: ''}":     "",
		"type: kubernetes.io/basic-auth":                           "data[password]:Required data[username]:Required",
		"type: kubernetes.io/ssh-auth, data: {ssh-privatekey: ''}": "data[ssh-privatekey]:Required",
		"type: kubernetes.io/tls, data: {tls.crt: ''}":             "data[tls.key]:Required",
		"type: kubernetes.io/dockercfg, data: {.dockercfg: W10=}":  "data[.dockercfg]:Invalid",
		"type: kubernetes.io/service-account-token":                "metadata.annotations[kubernetes.io/service-account.name]:Required",
	}).Updates("", "type: a", ruletest.Cases{"type: b": "type:Invalid"})
}

func TestNoErrorOrWarningQuotesASecret(t *testing.T) {
	value := base64.StdEncoding.EncodeToString([]byte("-----BEGIN hunter2-----\n-----END hunter2-----\n"))
	secret := ruletest.CoreTemplate[corev1.Secret](t, "%s")
	change := validation.Change{
		Object: secret.Filled(fmt.Sprintf("type: kubernetes.io/dockercfg, data: {.dockercfg: %s, a/b: %[1]s}", value)),
		Old:    secret.Filled("immutable: true, data: {k: " + value + "}"),
	}
	errs := validation.Validate(change)
	warnings := validation.Warnings(validation.Change{
		Object: secret.Filled(fmt.Sprintf("type: kubernetes.io/tls, data: {tls.crt: %s, tls.key: %[1]s}", value)),
	})
	said := fmt.Sprint(errs, warnings)
	if len(errs) != 5 || len(warnings) != 1 || strings.Contains(said, "hunter2") || strings.Contains(said, value) {
		t.Errorf("want five errors and a warning that hold no value, got %s", said)
	}
}

func TestLimitRangeRules(t *testing.T) {
	const at = "spec.limits[0]."
	ruletest.CoreTemplate[corev1.LimitRange](t, "spec: {limits: [{type: Container, %s}]}").Creates(ruletest.Cases{
		"min: {cpu: 100m}, max: {cpu: 300m}, maxLimitRequestRatio: {cpu: 3}":   "",
		"min: {cpu: 100m}, max: {cpu: 300m}, maxLimitRequestRatio: {cpu: 3.1}": at + "maxLimitRequestRatio[cpu]:Invalid",
		"min: {cpu: 2}, max: {cpu: 1}":                                         at + "min[cpu]:Invalid",
		"min: {cpu: 2}, default: {cpu: 1}":                                     at + "default[cpu]:Invalid",
		"defaultRequest: {cpu: 2}, default: {cpu: 1}":                          at + "defaultRequest[cpu]:Invalid",
		"defaultRequest: {a.test/gpu: 1}, default: {a.test/gpu: 2}":            at + "defaultRequest[a.test/gpu]:Invalid",
		"max: {storage: 1}":            at + "max[storage]:Invalid",
		"type: Pod, default: {cpu: 1}": at + "default:Forbidden",
		"type: PersistentVolumeClaim":  at + "limits:Required",
		"type: Other":                  at + "type:Invalid",
		"}, {type: Container":          "spec.limits[1].type:Duplicate",
	})
}

func TestResourceQuotaRules(t *testing.T) {
	const terms = "spec.scopeSelector.matchExpressions"
	ruletest.CoreTemplate[corev1.ResourceQuota](t, "spec: {%s}").Creates(ruletest.Cases{
		"hard: {requests.hugepages-2Mi: 1, count/jobs.batch: 1}":                      "",
		"hard: {storage: 1, pods: 1.5, cpu: -1}":                                      "spec.hard[cpu]:Invalid spec.hard[pods]:Invalid spec.hard[storage]:Invalid",
		"hard: {cpu: 1}, scopes: [NotBestEffort]":                                     "",
		"hard: {cpu: 1}, scopes: [BestEffort]":                                        "spec.scopes:Invalid",
		"scopes: [Terminating, NotTerminating]":                                       "spec.scopes:Invalid",
		"scopeSelector: {matchExpressions: [{scopeName: Terminating, operator: In}]}": terms + ".operator:Invalid " + terms + ".values:Required",
		"scopeSelector: {matchExpressions: [{scopeName: Other, operator: Exists}]}":   terms + ".scopeName:Invalid",
	}).Updates("", "scopes: [Terminating, BestEffort]", ruletest.Cases{
		"scopes: [BestEffort, Terminating]": "",
		"":                                  "spec.scopes:Invalid",
	})
}

func TestEventRules(t *testing.T) {
	const when = "eventTime: '2020-01-02T03:04:05.000006Z'"
	namespaced := validation.Change{Namespaced: true}
	ruletest.CoreTemplate[corev1.Event](t, "metadata: {name: 'Not:DNS', namespace: team}, involvedObject: {namespace: team}, %s").Run(namespaced, ruletest.Cases{
		"":                   "",
		"involvedObject: {}": "involvedObject.namespace:Invalid",
		when:                 "action:Required reason:Required reportingComponent:Invalid reportingComponent:Required reportingInstance:Required",
	})
	event := ruletest.TemplateOf[eventsv1.Event](t, eventsv1.SchemeGroupVersion, "metadata: {name: a, namespace: default}, "+when+
		", type: Normal, reportingController: c, reportingInstance: i, action: a, reason: r, %s")
	event.Run(namespaced, ruletest.Cases{
		"regarding: {namespace: other}":                   "",
		"metadata: {name: 'Not:DNS', namespace: default}": "metadata.name:Invalid",
		"eventTime: null, type: Other":                    "eventTime:Required type:Invalid",
		"series: {count: 1}":                              "series.count:Invalid series.lastObservedTime:Required",
		"deprecatedCount: 1":                              "count:Invalid",
		"note: " + strings.Repeat("a", 1025):              "message:Invalid",
	})
	namespaced.Old = event.Filled("")
	event.Run(namespaced, ruletest.Cases{
		"series: {count: 2, lastObservedTime: '2020-01-02T03:04:06.000000Z'}": "",
		"note: other, action: b": "action:Invalid message:Invalid",
	})
}

func TestReplicationControllerRules(t *testing.T) {
	base := []string{"{apiVersion: v1, kind: ReplicationController}", "spec: {selector: {app: a}, template: " + ruletest.PodTemplate + "}"}
	ruletest.RunPatchCases[corev1.ReplicationController](t, base, []ruletest.PatchCase{
		{"no template", "", "spec: {template: null}", "spec.template Required"},
		{"no selector", "", "spec: {selector: null}", "spec.selector Required"},
		{"other labels", "", "spec: {selector: {app: b}}", "spec.template.metadata.labels Invalid"},
		{"the selector may change", ruletest.Unchanged, "spec: {selector: {app: b}, template: {metadata: {labels: {app: b}}}}", ""},
		{"more labelled than exist", ruletest.Unchanged, "status: {fullyLabeledReplicas: 1}", "status.fullyLabeledReplicas Invalid"},
	})
}
