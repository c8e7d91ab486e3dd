package registry_test

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const defaultServices = "v1 services default"

func (a api) createService(name, spec string) result {
	return a.create(defaultServices, fmt.Sprintf("{metadata: {name: %s}, spec: {ports: [{port: 80}], %s}}", name, spec))
}

// together runs n requests at once.
func together(n int, request func(i int) result) []result {
	results := make([]result, n)
	var requests sync.WaitGroup
	for i := range n {
		requests.Go(func() { results[i] = request(i) })
	}
	requests.Wait()
	return results
}

func TestServicesShareNoAddressOrPortAcrossARestart(t *testing.T) {
	for serviceRange, room := range map[string]int{"10.9.0.0/26": 61, "fd00:1::/122": 62} {
		t.Run(serviceRange, func(t *testing.T) {
			file := filepath.Join(t.TempDir(), "data")
			options := registry.Options{ServiceClusterIPRange: serviceRange, ServiceNodePortRange: fmt.Sprintf("30000-%d", 30000+room-1)}
			seen := map[string]bool{}
			fill := func(a api, prefix string, n int) {
				for _, service := range together(n, func(i int) result { return a.createService(fmt.Sprint(prefix, i), "type: NodePort") }) {
					address, port := service.ok().Get("spec.clusterIP").String(), service.Get("spec.ports.0.nodePort").String()
					if seen[address] || seen[port] || !netip.MustParsePrefix(serviceRange).Contains(netip.MustParseAddr(address)) {
						t.Errorf("%s, port %s: given twice or out of range", address, port)
					}
					seen[address], seen[port] = true, true
				}
			}
			a := openFile(t, file, options)
			fill(a, "a", 30)
			_ = a.Close()

			a = openFile(t, file, options)
			fill(a, "b", room-30)
			a.createService("late", "").fails(500, "serviceIP: range is full", serviceRange)
			freed := a.delete(defaultServices+"/a7", metav1.DeleteOptions{}).ok()
			a.createService("late", "type: NodePort").
				has("spec.clusterIP", freed.Get("spec.clusterIP").String()).
				has("spec.ports.0.nodePort", freed.Get("spec.ports.0.nodePort").String())
		})
	}
}

func TestOneOfManyServicesGetsARequestedAddress(t *testing.T) {
	a := open(t, registry.Options{})
	results := together(16, func(i int) result { return a.createService(fmt.Sprint("s", i), "clusterIP: 10.0.0.9") })
	refused := slices.DeleteFunc(results, func(r result) bool { return r.err == nil })
	if len(refused) != 15 {
		t.Errorf("%d of 16 were refused, want 15", len(refused))
	}
	for _, r := range refused {
		r.fails(422, "already allocated")
	}
}

func TestServiceAllocationRefusals(t *testing.T) {
	a := open(t, registry.Options{ServiceNodePortRange: "30000-30000"})
	for spec, fragment := range map[string]string{
		"clusterIP: 192.0.2.1":             "not in the valid range",
		"clusterIP: 10.0.0.0":              "not in the valid range",
		"clusterIP: 10.0.255.255":          "not in the valid range",
		"clusterIP: 10.0.0.1":              "already allocated",
		"clusterIP: 010.0.0.1":             "already allocated",
		"clusterIP: 'fd00::1'":             "IPv6 is not configured",
		"ipFamilies: [IPv6]":               "IPv6 is not configured",
		"ipFamilyPolicy: RequireDualStack": "not configured for dual-stack",
		"type: LoadBalancer, externalTrafficPolicy: Local, healthCheckNodePort: 80": "not in the valid range",
	} {
		a.createService("s", spec).fails(422, fragment)
	}
	a.createService("s", "type: LoadBalancer, externalTrafficPolicy: Local").fails(500, "nodePort: range is full")
	a.createService("s", "type: NodePort, clusterIP: 10.0.0.9, sessionAffinity: Wrong").fails(422, "sessionAffinity")
	// None of those kept anything.
	a.createService("s", "type: NodePort, clusterIP: 10.0.0.9").has("spec.ports.0.nodePort", "30000")
}

func TestChangingAServicesTypeFreesWhatItHad(t *testing.T) {
	a := open(t, registry.Options{ServiceNodePortRange: "30000-30001"})
	const balancer = "type: LoadBalancer, externalTrafficPolicy: Local, clusterIP: 10.0.0.9"
	created := a.createService("s", balancer).ok()
	a.update(defaultServices+"/s", "{metadata: {name: s}, spec: {ports: [{port: 80}], type: LoadBalancer, externalTrafficPolicy: Local}}").
		has("spec", created.Get("spec").Raw)
	a.merge(defaultServices+"/s", `{"spec": {"type": "ExternalName", "externalName": "db.example.test"}}`).
		has("spec.@keys", `["ports","type","sessionAffinity","externalName"]`).has("spec.ports.0.nodePort", "")
	a.createService("next", balancer).ok()
	a.merge(defaultServices+"/s", `{"spec": {"type": "ClusterIP", "clusterIP": "10.0.0.9"}}`).fails(422, "already allocated")
	a.merge(defaultServices+"/s", `{"spec": {"type": "ClusterIP", "clusterIP": "10.0.0.8"}}`).has("spec.clusterIPs", `["10.0.0.8"]`)
}

func TestAFinalizerKeepsAServicesAddress(t *testing.T) {
	a := open(t, registry.Options{})
	a.createService("s", "clusterIP: 10.0.0.9").ok()
	a.merge(defaultServices+"/s", `{"metadata": {"finalizers": ["example.test/hold"]}}`).ok()
	a.delete(defaultServices+"/s", metav1.DeleteOptions{}).ok()
	a.createService("next", "clusterIP: 10.0.0.9").fails(422, "already allocated")
	a.merge(defaultServices+"/s", `{"metadata": {"finalizers": null}}`).ok()
	a.createService("next", "clusterIP: 10.0.0.9").ok()
}

func TestDeprecatedPublicIPsLastUntilRemoved(t *testing.T) {
	a := open(t, registry.Options{})
	const path, field, kept = defaultServices + "/s", "spec.deprecatedPublicIPs", `["192.0.2.1"]`
	a.createService("s", "deprecatedPublicIPs: [192.0.2.1]").has(field, kept)
	a.update(path, "{metadata: {name: s}, spec: {ports: [{port: 81}]}}").has(field, kept)
	a.update(path+"/status", "{metadata: {name: s}}").has(field, kept)
	a.merge(path, `{"spec": {"selector": {"app": "a"}}}`).has(field, kept)
	a.apply(path, "other", "{apiVersion: v1, kind: Service, metadata: {name: s, labels: {a: b}}}").has(field, kept)
	a.update(path, "{metadata: {name: s}, spec: {ports: [{port: 81}], deprecatedPublicIPs: []}}").has(field, "")
	a.merge(path, `{"spec": {"deprecatedPublicIPs": ["192.0.2.1"]}}`).has(field, kept)
	a.merge(path, `{"spec": {"deprecatedPublicIPs": null}}`).has(field, "")
}

func TestTheAPIServiceFollowsTheServiceRange(t *testing.T) {
	const path = defaultServices + "/kubernetes"
	file := filepath.Join(t.TempDir(), "data")
	a := openFile(t, file, registry.Options{})
	a.get(path).has("spec.clusterIP", "10.0.0.1").has("spec.ports.0.port", "443")
	a.createService("old", "clusterIP: 10.0.1.1").ok()
	restart := func(serviceRange string) {
		_ = a.Close()
		a = openFile(t, file, registry.Options{ServiceClusterIPRange: serviceRange})
	}

	restart("fd00::/48")
	a.get(path).has("spec.clusterIPs", `["fd00::1"]`).has("spec.ipFamilies", `["IPv6"]`)
	a.merge(defaultServices+"/old", `{"spec": {"selector": {"app": "a"}}}`).has("spec.clusterIP", "10.0.1.1")
	a.createService("new", "").has("spec.ipFamilies", `["IPv6"]`)

	restart("10.0.1.0/30") // whose first address is taken
	a.get(path).has("spec.clusterIP", "10.0.1.2")

	restart("10.0.0.0/16")
	a.get(path).has("spec.clusterIP", "10.0.0.1")
	a.createService("next", "clusterIP: 10.0.1.2").ok()
}

func TestDeletedSystemObjectsComeBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		a.delete(defaultServices+"/kubernetes", metav1.DeleteOptions{}).ok()
		going := a.delete("v1 namespaces kube-node-lease", metav1.DeleteOptions{}).ok()
		a.update("v1 namespaces kube-node-lease/finalize", withoutFinalizers(going)).ok()
		synctest.Wait()
		a.get(defaultServices+"/kubernetes").has("spec.clusterIP", "10.0.0.1")
		a.get("v1 namespaces kube-node-lease").has("status.phase", "Active")
	})
}

// BenchmarkServiceCreate compares creating and deleting a Service in an empty range and in one with a single address left.
func BenchmarkServiceCreate(b *testing.B) {
	const room = 1<<12 - 3
	for name, present := range map[string]int{"empty": 0, "nearly full": room - 1} {
		b.Run(name, func(b *testing.B) {
			r, err := registry.Open(b.Context(), registry.Options{ServiceClusterIPRange: "10.0.0.0/20"})
			if err != nil {
				b.Fatal(err)
			}
			defer r.Close()
			request := registry.Request{Resource: corev1.SchemeGroupVersion.WithResource("services"), Namespace: "default"}
			create := func(name string) {
				body := registry.Body{MediaType: "application/json", Data: fmt.Appendf(nil, `{"metadata":{"name":%q},"spec":{"ports":[{"port":80}]}}`, name)}
				if _, err := r.Create(b.Context(), request, body, metav1.CreateOptions{}); err != nil {
					b.Fatal(err)
				}
			}
			for i := range present {
				create(fmt.Sprint("s", i))
			}
			last := request
			last.Name = "last"
			for b.Loop() {
				create(last.Name)
				if _, err := r.Delete(b.Context(), last, metav1.DeleteOptions{}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
