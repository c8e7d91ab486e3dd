package validation_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"

	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation"
)

func coreBlank[T any](t *testing.T, text string) blank {
	return blankOf[T](t, corev1.SchemeGroupVersion, text)
}

func TestServiceRules(t *testing.T) {
	const (
		port     = "{port: 80, targetPort: 80, protocol: TCP"
		balancer = "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30000, "
		external = "type: ExternalName, externalName: a.test., "
	)
	address := func(ip string) string { return fmt.Sprintf("clusterIP: '%s', clusterIPs: ['%[1]s'], ", ip) }
	coreBlank[schemas.Service](t, "spec: {type: ClusterIP, sessionAffinity: None, ports: ["+port+"}], %s}").creates(verdicts{
		"":                            "",
		"ports: []":                   "spec.ports:Required",
		address("None") + "ports: []": "",
		"ports: [{port: 0, targetPort: -x, protocol: tcp}]":       "spec.ports[0].port:Invalid spec.ports[0].protocol:NotSupported spec.ports[0].targetPort:Invalid",
		"ports: [" + port + ", name: a}, " + port + ", name: a}]": "spec.ports[1].name:Duplicate spec.ports[1]:Duplicate",
		"ports: [" + port + ", name: a}, " + port + ", port: 1}]": "spec.ports[1].name:Required",
		"ports: [" + port + ", nodePort: 30000}]":                 "spec.ports[0].nodePort:Forbidden",
		"selector: {a: b c}":                       "spec.selector:Invalid",
		address("x"):                               "spec.clusterIPs[0]:Invalid",
		"clusterIPs: [10.0.0.2]":                   "spec.clusterIPs:Invalid",
		address("10.0.0.2") + "ipFamilies: [IPv6]": "spec.clusterIPs[0]:Invalid",
		"ipFamilies: [IPv4, IPv4]":                 "spec.ipFamilies[1]:Duplicate",
		balancer + address("None"):                 "spec.clusterIPs[0]:Invalid",
		external:                                   "",
		external + address("10.0.0.2"):             "spec.clusterIPs:Forbidden",
		"type: ExternalName":                       "spec.externalName:Required",
		"externalTrafficPolicy: Local":             "spec.externalTrafficPolicy:Invalid",
		"externalTrafficPolicy: Local, externalIPs: [127.0.0.1]":                                "spec.externalIPs[0]:Invalid",
		"healthCheckNodePort: 30000":                                                            "spec.healthCheckNodePort:Invalid",
		"loadBalancerClass: a, allocateLoadBalancerNodePorts: true":                             "spec.allocateLoadBalancerNodePorts:Forbidden spec.loadBalancerClass:Forbidden",
		balancer + "loadBalancerSourceRanges: [' 10.0.0.0/8', x]":                               "spec.LoadBalancerSourceRanges[1]:Invalid",
		"sessionAffinity: ClientIP, sessionAffinityConfig: {clientIP: {timeoutSeconds: 86401}}": "spec.sessionAffinityConfig.clientIP.timeoutSeconds:Invalid",
	}).updates("", balancer+address("10.0.0.2"), verdicts{
		external:                       "",
		balancer + address("10.0.0.3"): "spec.clusterIPs[0]:Invalid",
		balancer + "loadBalancerClass: a, healthCheckNodePort: 30001": "spec.healthCheckNodePort:Forbidden spec.loadBalancerClass:Invalid",
	}).warns("externalName: a", "is ignored").warns("loadBalancerIP: 192.0.02.1", "non-standard")

	const ingress = "status.loadBalancer.ingress"
	coreBlank[schemas.Service](t, "spec: {type: LoadBalancer}, %s").updates("status", "", verdicts{
		"status: {loadBalancer: {ingress: [{ip: 192.0.2.1, ipMode: VIP}]}}":          "",
		"status: {loadBalancer: {ingress: [{hostname: 192.0.2.1, ipMode: VIP}]}}":    ingress + "[0].hostname:Invalid " + ingress + "[0].ipMode:Forbidden",
		"status: {loadBalancer: {ingress: [{hostname: a}]}}, spec: {type: NodePort}": ingress + ":Forbidden",
	})
}

func TestEndpointsRules(t *testing.T) {
	coreBlank[corev1.Endpoints](t, "subsets: [{%s}]").creates(verdicts{ //nolint:staticcheck // Deprecated, and still served.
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
	coreBlank[corev1.Node](t, "%s").creates(verdicts{
		"spec: {podCIDRs: [10.0.0.0/24, 'fd00::/64'], taints: [" + taint + "]}":       "",
		"spec: {podCIDRs: [10.0.0.0/24, 10.0.1.0/24]}":                                "spec.podCIDRs:Invalid",
		"spec: {taints: [" + taint + ", " + taint + "]}":                              "spec.taints[1]:Duplicate",
		"spec: {taints: [{key: a b}]}":                                                "spec.taints[0].effect:Required spec.taints[0].key:Invalid",
		"status: {capacity: {cpu: -1, pods: 1.5}}":                                    "status.capacity[cpu]:Invalid status.capacity[pods]:Invalid",
		"metadata: {name: a, annotations: {scheduler.alpha.kubernetes.io/taints: x}}": "metadata.annotations[scheduler.alpha.kubernetes.io/taints]:Invalid",
	}).updates("", "", verdicts{
		"spec: {podCIDRs: [10.0.0.0/24], providerID: p}": "",
		"spec: {externalID: e}":                          "spec.externalID:Forbidden",
	}).updates("", "spec: {podCIDRs: [10.0.0.0/24], providerID: p}", verdicts{
		"": "spec.podCIDRs:Forbidden spec.providerID:Forbidden",
	}).updates("status", "", verdicts{
		"status: {addresses: [{address: a}, {address: a}]}": "status.addresses[1]:Duplicate",
	})
}

func TestNamespaceRules(t *testing.T) {
	coreBlank[corev1.Namespace](t, "%s").creates(verdicts{
		"spec: {finalizers: [kubernetes, a.test/b]}": "",
		"spec: {finalizers: [bare]}":                 "spec.finalizers:Invalid",
		"metadata: {name: a.b}":                      "metadata.name:Invalid",
	}).updates("finalize", "", verdicts{"spec: {finalizers: [bare]}": "spec.finalizers[0]:Invalid"}).
		updates("status", "", verdicts{"status: {phase: Active}": "", "status: {phase: Terminating}": "status.Phase:Invalid"})
}

func TestConfigMapAndSecretRules(t *testing.T) {
	half := strings.Repeat("a", 700_000)
	coreBlank[corev1.ConfigMap](t, "%s").creates(verdicts{
		"data: {a/b: x}":                                         "data[a/b]:Invalid",
		"data: {k: x}, binaryData: {k: YQ==}":                    "data[k]:Invalid",
		"data: {a: " + half + "}":                                "",
		"data: {a: " + half + "}, binaryData: {b: " + half + "}": "[]:TooLong",
	}).updates("", "immutable: true", verdicts{
		"immutable: true, data: {}": "",
		"data: {k: x}":              "data:Forbidden immutable:Forbidden",
	})
	coreBlank[corev1.Secret](t, "%s").creates(verdicts{
		"type: kubernetes.io/basic-auth, data: {password: ''}":     "",
		"type: kubernetes.io/basic-auth":                           "data[password]:Required data[username]:Required",
		"type: kubernetes.io/ssh-auth, data: {ssh-privatekey: ''}": "data[ssh-privatekey]:Required",
		"type: kubernetes.io/tls, data: {tls.crt: ''}":             "data[tls.key]:Required",
		"type: kubernetes.io/dockercfg, data: {.dockercfg: W10=}":  "data[.dockercfg]:Invalid",
		"type: kubernetes.io/service-account-token":                "metadata.annotations[kubernetes.io/service-account.name]:Required",
	}).updates("", "type: a", verdicts{"type: b": "type:Invalid"})
}

func TestNoFaultOrWarningQuotesASecret(t *testing.T) {
	value := base64.StdEncoding.EncodeToString([]byte("-----BEGIN hunter2-----\n-----END hunter2-----\n"))
	secret := coreBlank[corev1.Secret](t, "%s")
	change := validation.Change{
		Object: secret.filled(fmt.Sprintf("type: kubernetes.io/dockercfg, data: {.dockercfg: %s, a/b: %[1]s}", value)),
		Old:    secret.filled("immutable: true, data: {k: " + value + "}"),
	}
	errs := validation.Validate(change)
	warnings := validation.Warnings(validation.Change{
		Object: secret.filled(fmt.Sprintf("type: kubernetes.io/tls, data: {tls.crt: %s, tls.key: %[1]s}", value)),
	})
	said := fmt.Sprint(errs, warnings)
	if len(errs) != 5 || len(warnings) != 1 || strings.Contains(said, "hunter2") || strings.Contains(said, value) {
		t.Errorf("want five faults and a warning that hold no value, got %s", said)
	}
}

func TestLimitRangeRules(t *testing.T) {
	const at = "spec.limits[0]."
	coreBlank[corev1.LimitRange](t, "spec: {limits: [{type: Container, %s}]}").creates(verdicts{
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
	coreBlank[corev1.ResourceQuota](t, "spec: {%s}").creates(verdicts{
		"hard: {requests.hugepages-2Mi: 1, count/jobs.batch: 1}":                      "",
		"hard: {storage: 1, pods: 1.5, cpu: -1}":                                      "spec.hard[cpu]:Invalid spec.hard[pods]:Invalid spec.hard[storage]:Invalid",
		"hard: {cpu: 1}, scopes: [NotBestEffort]":                                     "",
		"hard: {cpu: 1}, scopes: [BestEffort]":                                        "spec.scopes:Invalid",
		"scopes: [Terminating, NotTerminating]":                                       "spec.scopes:Invalid",
		"scopeSelector: {matchExpressions: [{scopeName: Terminating, operator: In}]}": terms + ".operator:Invalid " + terms + ".values:Required",
		"scopeSelector: {matchExpressions: [{scopeName: Other, operator: Exists}]}":   terms + ".scopeName:Invalid",
	}).updates("", "scopes: [Terminating, BestEffort]", verdicts{
		"scopes: [BestEffort, Terminating]": "",
		"":                                  "spec.scopes:Invalid",
	})
}

func TestEventRules(t *testing.T) {
	const when = "eventTime: '2020-01-02T03:04:05.000006Z'"
	namespaced := validation.Change{Namespaced: true}
	coreBlank[corev1.Event](t, "metadata: {name: 'Not:DNS', namespace: team}, involvedObject: {namespace: team}, %s").judge(namespaced, verdicts{
		"":                   "",
		"involvedObject: {}": "involvedObject.namespace:Invalid",
		when:                 "action:Required reason:Required reportingComponent:Invalid reportingComponent:Required reportingInstance:Required",
	})
	event := blankOf[eventsv1.Event](t, eventsv1.SchemeGroupVersion, "metadata: {name: a, namespace: default}, "+when+
		", type: Normal, reportingController: c, reportingInstance: i, action: a, reason: r, %s")
	event.judge(namespaced, verdicts{
		"regarding: {namespace: other}":                   "",
		"metadata: {name: 'Not:DNS', namespace: default}": "metadata.name:Invalid",
		"eventTime: null, type: Other":                    "eventTime:Required type:Invalid",
		"series: {count: 1}":                              "series.count:Invalid series.lastObservedTime:Required",
		"deprecatedCount: 1":                              "count:Invalid",
		"note: " + strings.Repeat("a", 1025):              "message:Invalid",
	})
	namespaced.Old = event.filled("")
	event.judge(namespaced, verdicts{
		"series: {count: 2, lastObservedTime: '2020-01-02T03:04:06.000000Z'}": "",
		"note: other, action: b": "action:Invalid message:Invalid",
	})
}
