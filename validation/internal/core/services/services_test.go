package services_test

import (
	"fmt"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestServiceRules(t *testing.T) {
	const (
		port     = "{port: 80, targetPort: 80, protocol: TCP"
		balancer = "type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 30000, "
		external = "type: ExternalName, externalName: a.test., "
	)
	address := func(ip string) string { return fmt.Sprintf("clusterIP: '%s', clusterIPs: ['%[1]s'], ", ip) }
	ruletest.CoreTemplate[schemas.Service](t, "spec: {type: ClusterIP, sessionAffinity: None, ports: ["+port+"}], %s}").Creates(ruletest.Cases{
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
	}).Updates("", balancer+address("10.0.0.2"), ruletest.Cases{
		external:                       "",
		balancer + address("10.0.0.3"): "spec.clusterIPs[0]:Invalid",
		balancer + "loadBalancerClass: a, healthCheckNodePort: 30001": "spec.healthCheckNodePort:Forbidden spec.loadBalancerClass:Invalid",
	}).Warns("externalName: a", "is ignored").Warns("loadBalancerIP: 192.0.02.1", "non-standard")

	const ingress = "status.loadBalancer.ingress"
	ruletest.CoreTemplate[schemas.Service](t, "spec: {type: LoadBalancer}, %s").Updates("status", "", ruletest.Cases{
		"status: {loadBalancer: {ingress: [{ip: 192.0.2.1, ipMode: VIP}]}}":          "",
		"status: {loadBalancer: {ingress: [{hostname: 192.0.2.1, ipMode: VIP}]}}":    ingress + "[0].hostname:Invalid " + ingress + "[0].ipMode:Forbidden",
		"status: {loadBalancer: {ingress: [{hostname: a}]}}, spec: {type: NodePort}": ingress + ":Forbidden",
	})
}
