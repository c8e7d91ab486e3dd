package networking_test

import (
	"testing"

	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestIngressRules(t *testing.T) {
	version := networkingv1.SchemeGroupVersion
	const backend, at = "{service: {name: s, port: {number: 80}}}", "spec.rules[0].http.paths[0]."
	ruletest.TemplateOf[networkingv1.Ingress](t, version, "spec: {rules: [{http: {paths: [{path: /, pathType: Prefix, backend: "+backend+", %s}]}}]}").Creates(ruletest.Cases{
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
	ruletest.TemplateOf[networkingv1.Ingress](t, version, "spec: {rules: [{}]}, %s").Creates(ruletest.Cases{
		"spec: {}":                                             "spec:Invalid",
		"spec: {rules: [{host: '*.a.b'}]}":                     "",
		"spec: {rules: [{host: 192.0.2.1}]}":                   "spec.rules[0].host:Invalid",
		"spec: {rules: [{}], tls: [{hosts: ['a.*']}]}":         "spec.tls[0].hosts[0]:Invalid",
		annotated + "spec: {rules: [{}], ingressClassName: z}": "annotations.kubernetes.io/ingress.class:Invalid",
	}).Updates("status", "", ruletest.Cases{
		"status: {loadBalancer: {ingress: [{ip: x, hostname: 192.0.2.1}]}}": "status.loadBalancer.ingress[0].hostname:Invalid status.loadBalancer.ingress[0].ip:Invalid",
	}).Warns(annotated, "spec.ingressClassName")
	ruletest.TemplateOf[networkingv1.IngressClass](t, version, "spec: {controller: a.b/c, %s}").Creates(ruletest.Cases{
		"controller: c": "spec.controller:Invalid",
		"parameters: {kind: K, name: p, scope: Namespace}":             "spec.parameters.namespace:Required",
		"parameters: {kind: K, name: p, scope: Cluster, namespace: a}": "spec.parameters.namespace:Forbidden",
	}).Updates("", "", ruletest.Cases{"controller: a.b/d": "spec.controller:Invalid"})
}

func TestNetworkRules(t *testing.T) {
	version := networkingv1.SchemeGroupVersion
	ruletest.TemplateOf[networkingv1.NetworkPolicy](t, version, "spec: {egress: [{%s}]}").Creates(ruletest.Cases{
		"ports: [{port: 80, endPort: 90}, {port: http}]":                          "",
		"ports: [{port: 80, endPort: 79}]":                                        "spec.egress[0].ports[0].endPort:Invalid",
		"ports: [{port: http, endPort: 90}]":                                      "spec.egress[0].ports[0].endPort:Invalid",
		"to: [{}]":                                                                "spec.egress[0].to[0]:Required",
		"to: [{podSelector: {}, ipBlock: {cidr: 10.0.0.0/8}}]":                    "spec.egress[0].to[0]:Forbidden",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]":              "",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.0.0.0/8]}}]":               "spec.egress[0].to[0].ipBlock.except[0]:Invalid",
		"to: [{ipBlock: {cidr: 10.0.0.0/8, except: [192.0.2.0/24]}}]":             "spec.egress[0].to[0].ipBlock.except[0]:Invalid",
		"to: [{namespaceSelector: {matchExpressions: [{key: k, operator: In}]}}]": "spec.egress[0].to[0].namespaceSelector.matchExpressions[0].values:Required",
	}).Warns("to: [{ipBlock: {cidr: 192.0.2.1/24}}]", "ambiguous")
	ruletest.TemplateOf[networkingv1.IPAddress](t, version, "spec: {parentRef: {resource: r, name: p}}, metadata: {name: '%s'}").Creates(ruletest.Cases{
		"2001:db8::1": "", "2001:db8:0::1": "metadata.name:Invalid",
	})
	ruletest.TemplateOf[networkingv1.ServiceCIDR](t, version, "spec: {cidrs: [%s]}").Creates(ruletest.Cases{
		"192.0.2.1/24": "spec.cidrs[0]:Invalid", "192.0.2.0/24, 10.0.0.0/8": "spec.cidrs:Invalid",
	}).Updates("", "192.0.2.0/24", ruletest.Cases{"192.0.2.0/24, '2001:db8::/112'": "", "192.0.2.0/25": "spec.cidrs:Invalid"})
	ruletest.TemplateOf[discoveryv1.EndpointSlice](t, discoveryv1.SchemeGroupVersion, "addressType: IPv4, %s").Creates(ruletest.Cases{
		"endpoints: [{addresses: [192.0.2.1]}], ports: [{name: ''}]": "",
		"endpoints: [{addresses: [127.0.0.1]}]":                      "endpoints[0].addresses[0]:Invalid",
		"endpoints: [{addresses: ['2001:db8::1']}]":                  "endpoints[0].addresses:Invalid",
		"endpoints: [{}]": "endpoints[0].addresses:Required",
		"endpoints: [{addresses: [a]}], addressType: FQDN":                                 "endpoints[0].addresses[0]:Invalid",
		"ports: [{name: a}, {name: a}, {name: B}]":                                         "ports[1].name:Duplicate ports[2].name:Invalid",
		"endpoints: [{addresses: [192.0.2.1], hints: {forZones: [{name: z}, {name: z}]}}]": "endpoints[0].hints.forZones[1].name:Duplicate",
	}).Updates("", "", ruletest.Cases{"addressType: IPv6": "addressType:Invalid"}).
		Warns("addressType: FQDN", "deprecated").Warns("endpoints: [{addresses: [010.0.0.1]}]", "non-standard")
}
