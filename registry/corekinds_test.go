package registry_test

import (
	"context"
	"errors"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func TestCoreKindsGetTheirDefaults(t *testing.T) {
	a := open(t, registry.Options{})
	for _, test := range []struct{ path, fields, at, want string }{
		{"v1 secrets default", "data: {k: YQ==}, stringData: {k: b}", "[type,data,stringData]", `["Opaque",{"k":"Yg=="}]`},
		{"v1 serviceaccounts default", "secrets: [{name: s, namespace: other}]", "secrets", `[{"name":"s"}]`},
		{"v1 endpoints default", "subsets: [{addresses: [{ip: 192.0.2.1}], ports: [{port: 1}]}]", "subsets.0.ports.0.protocol", "TCP"},
		{"v1 resourcequotas default", "spec: {hard: {cpu: 0.0001}}", "spec.hard.cpu", "1m"},
		{"v1 nodes", "", "spec.taints", `[{"key":"node.kubernetes.io/not-ready","effect":"NoSchedule"}]`},
		{"v1 nodes", "status: {capacity: {cpu: 4}}", "status.allocatable.cpu", "4"},
		{"v1 nodes", "spec: {podCIDRs: [10.1.0.0/24]}", "spec.podCIDR", "10.1.0.0/24"},
		{"v1 nodes", "spec: {podCIDR: 10.2.0.0/24, podCIDRs: [10.1.0.0/24]}", "spec.podCIDRs", `["10.2.0.0/24"]`},
		{"v1 services default", "spec: {clusterIP: None}", "spec.[ipFamilyPolicy,ipFamilies]", `["RequireDualStack",["IPv4","IPv6"]]`},
		{"v1 services default", "spec: {clusterIP: None, selector: {a: b}}", "spec.[ipFamilyPolicy,ipFamilies]", `["SingleStack",["IPv4"]]`},
		{"v1 services default", "spec: {ports: [{port: 1}], sessionAffinity: ClientIP}", "spec.sessionAffinityConfig.clientIP.timeoutSeconds", "10800"},
		{"v1 services default", "spec: {type: NodePort, ports: [{name: a, port: 53}, {name: b, port: 53, protocol: UDP, nodePort: 30053}]}",
			"spec.ports.#.nodePort", "[30053,30053]"},
	} {
		a.create(test.path, "{metadata: {generateName: a-}, "+test.fields+"}").has(test.at, test.want)
	}
}

type fullDisk struct{ storage.Backend }

func (fullDisk) Health(context.Context) error { return errors.New("no space left") }

func TestComponentStatusReportsTheHealthOfStorage(t *testing.T) {
	const path = "v1 componentstatuses storage"
	open(t, registry.Options{}).get(path).has("conditions.0.status", "True")
	open(t, registry.Options{Backend: fullDisk{storage.NewMemory(storage.Snapshot{})}}).get(path).
		has("conditions.0.status", "False").has("conditions.0.error", "no space left")
}
