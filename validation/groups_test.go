package validation_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
)

func TestLeaseRules(t *testing.T) {
	blankOf[coordinationv1.Lease](t, coordinationv1.SchemeGroupVersion, "spec: {%s}").creates(verdicts{
		"leaseDurationSeconds: 1, leaseTransitions: 0": "",
		"leaseDurationSeconds: 0":                      "spec.leaseDurationSeconds:Invalid",
		"leaseTransitions: -1":                         "spec.leaseTransitions:Invalid",
	})
}

func TestRBACRules(t *testing.T) {
	version := rbacv1.SchemeGroupVersion
	blankOf[rbacv1.Role](t, version, "%s").creates(verdicts{
		"metadata: {name: 'system:Any_name'}":            "",
		"metadata: {name: a%b}":                          "metadata.name:Invalid",
		"rules: [{}]":                                    "rules[0].apiGroups:Required rules[0].resources:Required rules[0].verbs:Required",
		"rules: [{verbs: [get], nonResourceURLs: [/x]}]": "rules[0].nonResourceURLs:Invalid",
	})
	blankOf[rbacv1.ClusterRole](t, version, "%s").creates(verdicts{
		"rules: [{verbs: [get], nonResourceURLs: [/x]}]":                     "",
		"rules: [{verbs: [get], nonResourceURLs: [/x], resourceNames: [a]}]": "rules[0].nonResourceURLs:Invalid",
		"aggregationRule: {}": "aggregationRule.clusterRoleSelectors:Required",
	})
	const role = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: r}, "
	blankOf[rbacv1.RoleBinding](t, version, role+"%s").creates(verdicts{
		"subjects: [{kind: ServiceAccount, name: s}]":              "",
		"subjects: [{kind: ServiceAccount, name: S, apiGroup: g}]": "subjects[0].apiGroup:NotSupported subjects[0].name:Invalid",
		"subjects: [{kind: User, name: u, apiGroup: g}]":           "subjects[0].apiGroup:NotSupported",
		"subjects: [{}]": "subjects[0].kind:NotSupported subjects[0].name:Required",
	}).updates("", "", verdicts{strings.Replace(role, "name: r", "name: s", 1): "roleRef:Invalid"})
	blankOf[rbacv1.ClusterRoleBinding](t, version, role+"%s").creates(verdicts{
		"subjects: [{kind: ServiceAccount, name: s}]": "roleRef.kind:NotSupported subjects[0].namespace:Required",
	})
}

func TestIngressRules(t *testing.T) {
	version := networkingv1.SchemeGroupVersion
	const backend, at = "{service: {name: s, port: {number: 80}}}", "spec.rules[0].http.paths[0]."
	blankOf[networkingv1.Ingress](t, version, "spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: "+backend+", %s}]}}]}").creates(verdicts{
		"path: /a":    "",
		"path: a":     at + "path:Invalid",
		"path: /a//b": at + "path:Invalid",
		"path: /a/..": at + "path:Invalid",
		"path: /a//b, pathType: ImplementationSpecific": "",
		"pathType: null":                at + "pathType:Required",
		"backend: {}":                   at + "backend:Invalid",
		"backend: {service: {name: s}}": at + "backend:Required",
		"backend: {service: {name: s, port: {name: p, number: 1}}}": at + "backend:Invalid",
		"backend: {resource: {kind: a/b}}":                          at + "backend.resource.kind:Invalid " + at + "backend.resource.name:Required",
	})
	const annotated = "metadata: {name: a, annotations: {kubernetes.io/ingress.class: x}}, "
	blankOf[networkingv1.Ingress](t, version, "spec: {rules: [{}]}, %s").creates(verdicts{
		"spec: {}":                                             "spec:Invalid",
		"spec: {rules: [{host: '*.a.b'}]}":                     "",
		"spec: {rules: [{host: 192.0.2.1}]}":                   "spec.rules[0].host:Invalid",
		"spec: {rules: [{}], tls: [{hosts: ['a.*']}]}":         "spec.tls[0].hosts[0]:Invalid",
		annotated + "spec: {rules: [{}], ingressClassName: z}": "annotations.kubernetes.io/ingress.class:Invalid",
	}).updates("status", "", verdicts{
		"status: {loadBalancer: {ingress: [{ip: x, hostname: 192.0.2.1}]}}": "status.loadBalancer.ingress[0].hostname:Invalid status.loadBalancer.ingress[0].ip:Invalid",
	}).warns(annotated, "spec.ingressClassName")
	blankOf[networkingv1.IngressClass](t, version, "spec: {controller: a.b/c, %s}").creates(verdicts{
		"controller: c": "spec.controller:Invalid",
		"parameters: {kind: K, name: p, scope: Namespace}":             "spec.parameters.namespace:Required",
		"parameters: {kind: K, name: p, scope: Cluster, namespace: a}": "spec.parameters.namespace:Forbidden",
	}).updates("", "", verdicts{"controller: a.b/d": "spec.controller:Invalid"})
}

func TestNetworkRules(t *testing.T) {
	version := networkingv1.SchemeGroupVersion
	blankOf[networkingv1.NetworkPolicy](t, version, "spec: {egress: [{%s}]}").creates(verdicts{
		"ports: [{port: 80, endPort: 90}, {port: http}]":                          "",
		"ports: [{port: 80, endPort: 79}]":                                        "spec.egress[0].ports[0].endPort:Invalid",
		"ports: [{port: http, endPort: 90}]":                                      "spec.egress[0].ports[0].endPort:Invalid",
		"to: [{}]":                                                                "spec.egress[0].to[0]:Required",
		"to: [{podSelector: {}, ipBlock: {cidr: 10.0.0.0/8}}]":                    "spec.egress[0].to[0]:Forbidden",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]":              "",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/8]}}]":               "spec.egress[0].to[0].ipBlock.except[0]:Invalid",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [192.0.2.0/24]}}]":             "spec.egress[0].to[0].ipBlock.except[0]:Invalid",
		"to: [{namespaceSelector: {matchExpressions: [{key: k, operator: In}]}}]": "spec.egress[0].to[0].namespaceSelector.matchExpressions[0].values:Required",
	}).warns("to: [{ipBlock: {cidr: 192.0.2.1/24}}]", "ambiguous")
	blankOf[networkingv1.IPAddress](t, version, "spec: {parentRef: {resource: r, name: p}}, metadata: {name: '%s'}").creates(verdicts{
		"2001:db8::1": "", "2001:db8:0::1": "metadata.name:Invalid",
	})
	blankOf[networkingv1.ServiceCIDR](t, version, "spec: {cidrs: [%s]}").creates(verdicts{
		"192.0.2.1/24": "spec.cidrs[0]:Invalid", "192.0.2.0/24, 10.0.0.0/8": "spec.cidrs:Invalid",
	}).updates("", "192.0.2.0/24", verdicts{"192.0.2.0/24, '2001:db8::/112'": "", "192.0.2.0/25": "spec.cidrs:Invalid"})
	blankOf[discoveryv1.EndpointSlice](t, discoveryv1.SchemeGroupVersion, "addressType: IPv4, %s").creates(verdicts{
		"endpoints: [{addresses: [192.0.2.1]}], ports: [{name: ''}]": "",
		"endpoints: [{addresses: [127.0.0.1]}]":                      "endpoints[0].addresses[0]:Invalid",
		"endpoints: [{addresses: ['2001:db8::1']}]":                  "endpoints[0].addresses:Invalid",
		"endpoints: [{}]": "endpoints[0].addresses:Required",
		"endpoints: [{addresses: [a]}], addressType: FQDN":                                 "endpoints[0].addresses[0]:Invalid",
		"ports: [{name: a}, {name: a}, {name: B}]":                                         "ports[1].name:Duplicate ports[2].name:Invalid",
		"endpoints: [{addresses: [192.0.2.1], hints: {forZones: [{name: z}, {name: z}]}}]": "endpoints[0].hints.forZones[1].name:Duplicate",
	}).updates("", "", verdicts{"addressType: IPv6": "addressType:Invalid"}).
		warns("addressType: FQDN", "deprecated").warns("endpoints: [{addresses: [010.0.0.1]}]", "non-standard")
}

func TestStorageGroupRules(t *testing.T) {
	version := storagev1.SchemeGroupVersion
	const zones = "{matchLabelExpressions: [{key: zone, values: [%s]}]}"
	blankOf[storagev1.StorageClass](t, version, "provisioner: Example.test/Disk, %s").creates(verdicts{
		"reclaimPolicy: Retain":  "",
		"reclaimPolicy: Recycle": "reclaimPolicy:NotSupported",
		"provisioner: a b":       "provisioner:Invalid",
		"parameters: {'': a}":    "parameters:Invalid",
		"parameters: {a: " + strings.Repeat("a", 256<<10) + "}":                "parameters:TooLong",
		fmt.Sprintf("allowedTopologies: ["+zones+", "+zones+"]", "a,b", "b,a"): "allowedTopologies[1].matchLabelExpressions:Duplicate",
		fmt.Sprintf("allowedTopologies: ["+zones+", "+zones+"]", "a,b", "a"):   "",
	}).updates("", "", verdicts{
		"allowVolumeExpansion: true":                       "",
		"parameters: {a: b}, volumeBindingMode: Immediate": "parameters:Forbidden volumeBindingMode:Invalid",
	}).warns("allowedTopologies: [{matchLabelExpressions: [{key: failure-domain.beta.kubernetes.io/zone}]}]", "topology.kubernetes.io/zone")
	blankOf[storagev1.VolumeAttributesClass](t, version, "driverName: d, %s").creates(verdicts{"": "parameters:Required"}).
		updates("", "parameters: {a: b}", verdicts{"parameters: {a: c}": "parameters:Forbidden"})
	const inline = "inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: {driver: d, volumeHandle: h}, "
	blankOf[storagev1.VolumeAttachment](t, version, "spec: {attacher: a, nodeName: m, source: {%s}}").creates(verdicts{
		"":                                    "spec.source:Required",
		inline + "}":                          "",
		inline + "}, persistentVolumeName: p": "spec.source:Forbidden",
		inline + "accessModes: [x]}":          "spec.source.inlineVolumeSpec.accessModes:NotSupported",
		inline + "capacity: {storage: 1Gi}}":  "spec.source.inlineVolumeSpec.capacity:Forbidden",
	}).updates("", "persistentVolumeName: p", verdicts{"persistentVolumeName: q": "spec:Invalid"})
	blankOf[storagev1.CSIDriver](t, version, "spec: {%s}").creates(verdicts{
		"tokenRequests: [{audience: a}, {audience: a, expirationSeconds: 599}]": "spec.tokenRequests[1].audience:Duplicate spec.tokenRequests[1].expirationSeconds:Invalid",
		"serviceAccountTokenInSecrets: true":                                    "spec.serviceAccountTokenInSecrets:Invalid",
	}).updates("", "", verdicts{"podInfoOnMount: true": "", "attachRequired: true": "spec.attachRequired:Invalid"})
	blankOf[storagev1.CSINode](t, version, "spec: {drivers: [%s]}").updates("", "{name: a, nodeID: i}", verdicts{
		"{name: b, nodeID: j}":            "",
		"{name: a, nodeID: j}":            "spec.drivers:Invalid",
		"{name: b, nodeID: j}, {name: b}": "spec.drivers[1].name:Duplicate spec.drivers[1].nodeID:Required",
	})
	blankOf[storagev1.CSIStorageCapacity](t, version, "storageClassName: c, %s").updates("", "", verdicts{
		"capacity: 1Gi": "", "capacity: '-1'": "capacity:Invalid", "nodeTopology: {}": "nodeTopology:Invalid",
	})
}

func TestPriorityAndRuntimeClassRules(t *testing.T) {
	blankOf[schedulingv1.PriorityClass](t, schedulingv1.SchemeGroupVersion, "preemptionPolicy: Never, %s").creates(verdicts{
		"value: 1000000000": "",
		"value: 1000000001": "value:Forbidden",
		"metadata: {name: system-node-critical}, value: 2000001000": "",
		"metadata: {name: system-node-critical}, value: 1":          "metadata.name:Forbidden",
		"metadata: {name: system-mine}":                             "metadata.name:Forbidden",
	}).updates("", "", verdicts{"value: 1, preemptionPolicy: PreemptLowerPriority": "preemptionPolicy:Invalid value:Forbidden"})
	blankOf[nodev1.RuntimeClass](t, nodev1.SchemeGroupVersion, "handler: h, %s").creates(verdicts{
		"handler: a.b":                                    "handler:Invalid",
		"scheduling: {nodeSelector: {a b: c}}":            "scheduling.nodeSelector:Invalid",
		"scheduling: {tolerations: [{key: k}, {key: k}]}": "scheduling.tolerations[1]:Duplicate",
		"scheduling: {tolerations: [{}]}":                 "scheduling.tolerations[0].operator:Invalid",
		"overhead: {podFixed: {cpu: '-1'}}":               "overhead.limits[cpu]:Invalid",
	}).updates("", "", verdicts{"handler: i": "handler:Invalid"}).
		warns("scheduling: {nodeSelector: {beta.kubernetes.io/os: linux}}", "deprecated")
}

// signedSamples returns a signing request, and a certificate that lasts through the first day of 2030.
func signedSamples(t *testing.T, authority bool) (requestDER, certificatePEM []byte) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	request, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{}, key)
	if err != nil {
		t.Fatal(err)
	}
	start := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	template := &x509.Certificate{IsCA: authority, BasicConstraintsValid: true, NotBefore: start, NotAfter: start.AddDate(0, 0, 1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	return request, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})
}

func TestSigningRequestRules(t *testing.T) {
	encode := base64.StdEncoding.EncodeToString
	asRequest := func(der []byte) string {
		return "request: " + encode(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der}))
	}
	request, certificate := signedSamples(t, false)
	forged := slices.Clone(request)
	forged[len(forged)-2]++
	spec := "spec: {signerName: a.b/c, usages: [any], " + asRequest(request)
	blankOf[certificatesv1.CertificateSigningRequest](t, certificatesv1.SchemeGroupVersion, spec+", %s}").creates(verdicts{
		"expirationSeconds: 600":                   "",
		"expirationSeconds: 599":                   "spec.expirationSeconds:Invalid",
		"request: eA==":                            "spec.request:Invalid",
		asRequest(forged):                          "spec.request:Invalid",
		"signerName: a/b":                          "spec.signerName:Invalid",
		"signerName: a.b/C":                        "spec.signerName:Invalid",
		"signerName: kubernetes.io/legacy-unknown": "spec.signerName:Invalid",
		"usages: [any, any, other]":                "spec.usages[1]:Duplicate spec.usages[2]:NotSupported",
	})
	const approved, denied = "{type: Approved, status: 'True'}", "{type: Denied, status: 'True'}"
	const granted = "conditions: [" + approved + "], "
	issued := granted + "certificate: " + encode(certificate)
	blankOf[certificatesv1.CertificateSigningRequest](t, certificatesv1.SchemeGroupVersion, spec+"}, status: {%s}").
		updates("approval", "", verdicts{
			granted: "",
			"conditions: [" + approved + ", " + denied + "]":  "status.conditions:Invalid",
			"conditions: [{type: Approved, status: 'False'}]": "status.conditions[0].status:NotSupported",
		}).
		updates("approval", granted, verdicts{"conditions: [" + denied + "]": "status.conditions:Forbidden"}).
		updates("status", "", verdicts{granted: "status.conditions:Forbidden"}).
		updates("status", granted, verdicts{issued: "", granted + "certificate: eA==": "status.certificate:Invalid"}).
		updates("status", issued, verdicts{granted: "status.certificate:Forbidden"})
}

func TestTrustBundleAndPodCertificateRules(t *testing.T) {
	version := certificatesv1.SchemeGroupVersion
	request, leaf := signedSamples(t, false)
	_, authority := signedSamples(t, true)
	blankOf[certificatesv1.ClusterTrustBundle](t, version, "spec: {trustBundle: %q}").creates(verdicts{
		string(authority): "", string(leaf): "spec.trustBundle:Invalid", strings.Repeat(string(authority), 2): "spec.trustBundle:Invalid",
	})
	blankOf[certificatesv1.ClusterTrustBundle](t, version, fmt.Sprintf("spec: {signerName: a.b/c, trustBundle: %q}, ", authority)+"metadata: {name: '%s'}").
		creates(verdicts{"a.b:c:one": "", "one": "metadata.name:Invalid"})

	spec := "spec: {signerName: a.b/c, podName: p, podUID: u, serviceAccountName: s, serviceAccountUID: u, nodeName: m, nodeUID: u, " +
		"maxExpirationSeconds: 86400, stubPKCS10Request: " + base64.StdEncoding.EncodeToString(request) + "}"
	const day = "'2030-01-01T00:00:00Z'"
	answer := func(word string) string {
		return "conditions: [{type: " + word + ", status: 'True', reason: R, lastTransitionTime: " + day + "}], "
	}
	chain := fmt.Sprintf("certificateChain: %q, notBefore: %s, beginRefreshAt: %[2]s, notAfter: '2030-01-02T00:00:00Z'", leaf, day)
	blankOf[certificatesv1.PodCertificateRequest](t, version, spec+", status: {%s}").creates(verdicts{"": ""}).
		updates("status", "", verdicts{
			answer("Issued") + chain:                        "",
			answer("Issued") + chain + ", notAfter: " + day: "status.notAfter:Invalid",
			answer("Issued"):                                "status.certificateChain:Invalid",
			answer("Denied") + chain:                        "status:Invalid",
			answer("Other"):                                 "status.conditions[0].type:NotSupported",
		}).updates("status", answer("Denied"), verdicts{answer("Failed"): "status:Invalid"})
}

func TestWebhookConfigurationRules(t *testing.T) {
	const hook = "webhooks: [{name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: 'https://127.0.0.1:1'}, %s}]"
	matching := func(more string) string {
		return "rules: [{operations: [CREATE], apiGroups: [''], apiVersions: [v1], resources: [pods], " + more + "}]"
	}
	when := func(expression string) string {
		return "matchConditions: [{name: c, expression: '" + expression + "'}]"
	}
	cases := verdicts{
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
		when("object.metadata.name =="):                     "webhooks[0].matchConditions[0].expression:Invalid",
		when("request.absent == 1"):                         "webhooks[0].matchConditions[0].expression:Invalid",
		when("1"):                                           "webhooks[0].matchConditions[0].expression:Invalid",
	}
	blankOf[registrationv1.ValidatingWebhookConfiguration](t, registrationv1.SchemeGroupVersion, hook).creates(cases)
	blankOf[registrationv1.MutatingWebhookConfiguration](t, registrationv1.SchemeGroupVersion, hook).creates(cases)
}

func TestRulesOfSchemaCheckedGroups(t *testing.T) {
	blankOf[registrationv1.ValidatingAdmissionPolicyBinding](t, registrationv1.SchemeGroupVersion, "spec: {policyName: p, %s}").creates(verdicts{
		"validationActions: [Deny]": "",
		"validationActions: [Sulk]": "spec.validationActions[0]:NotSupported",
		"validationActions: [Deny], paramRef: {parameterNotFoundAction: Deny}": "spec.paramRef:Required",
	})
	blankOf[aggregatorv1.APIService](t, aggregatorv1.SchemeGroupVersion,
		"spec: {group: a.b, version: v1, groupPriorityMinimum: 1, versionPriority: 1}, metadata: {name: %s}").
		creates(verdicts{"v1.a.b": "", "v2.a.b": "metadata.name:Invalid"})
	blankOf[flowcontrolv1.FlowSchema](t, flowcontrolv1.SchemeGroupVersion,
		"spec: {matchingPrecedence: 1, priorityLevelConfiguration: {name: p}, rules: [{subjects: [{kind: User, user: {name: u}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/a/*]}], %s}]}").
		creates(verdicts{
			"":                          "",
			"nonResourceRules: []":      "spec.rules[0]:Required",
			"subjects: [{kind: Group}]": "spec.rules[0].subjects[0].group:Required",
		})
	const one = "{name: a, exactly: {deviceClassName: c}}"
	blankOf[resourcev1.ResourceClaim](t, resourcev1.SchemeGroupVersion, "spec: {devices: {requests: [%s]}}").creates(verdicts{
		one:                      "",
		"{name: a}":              "spec.devices.requests[0]:Required",
		"{name: a, exactly: {}}": "spec.devices.requests[0].exactly.deviceClassName:Required",
	}).updates("", "", verdicts{one: "spec:Invalid"})
	blankOf[resourcev1.ResourceSlice](t, resourcev1.SchemeGroupVersion, "spec: {driver: d, pool: {name: p, resourceSliceCount: 1}, %s}").
		creates(verdicts{"allNodes: true": "", "": "spec:Required"}).
		updates("", "nodeName: a", verdicts{"nodeName: b": "spec.nodeName:Invalid"})
}
