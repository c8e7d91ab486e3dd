package services_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestEndpointsFollowPods(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "endpoint,endpointslice,garbagecollector", func(f *controllertest.Fixture) {
		f.Create("services", `{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}`)
		f.Expect("endpointslices", "#.[metadata.generateName,endpoints.0]", "[web-]")
		f.CreatePod("a", "web", "ports: [{name: http, containerPort: 8080}]", "hostname: a, subdomain: web")
		f.CreatePod("b", "web", "ports: [{name: http, containerPort: 8080}]", "readinessGates: [{conditionType: a.test/b}]")
		f.CreatePod("c", "other", "ports: [{name: http, containerPort: 8080}]", "")
		f.Expect("endpoints/web", "subsets.#.[addresses.#.ip,addresses.0.hostname,notReadyAddresses.#.ip,ports.0.port]", "[[[10.128.0.2],a,[10.128.0.3],8080]]")
		const slices = "#.[ports.0.port,endpoints.#.targetRef.name,endpoints.#.conditions.ready]"
		f.Expect("endpointslices", slices, "[8080,[a,b],[true,false]]")

		f.Patch("pods/a", `{metadata: {labels: {app: other}}}`)
		f.Expect("endpointslices", slices, "[8080,[b],[false]]")
		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: "true"}}}`)
		f.Sleep(time.Hour)
		f.Expect("endpointslices", "#.endpoints.#.conditions.terminating", "[true]")
		f.ExpectIdle()
		f.Delete("services/web", metav1.DeletePropagationBackground)
		f.ExpectNames("endpoints", "")
		f.ExpectNames("endpointslices", "")
	})
}

func TestALargeServiceHasSeveralSlices(t *testing.T) {
	controllertest.RunOnNodes(t, 2, "endpointslice,replicaset", func(f *controllertest.Fixture) {
		f.Create("services", `{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
		f.Create("replicasets", `{metadata: {name: web}, spec: {replicas: 130, selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: web}]}}}}`)
		f.Sleep(time.Second)
		f.Expect("endpointslices", "#.[endpoints.#]", "[100] [30]")
	})
}

func TestMirroredEndpointsAndLoadBalancers(t *testing.T) {
	controllertest.Run(t, "endpoint,endpointslice,endpointslicemirroring,service-lb", func(f *controllertest.Fixture) {
		const service = `{metadata: {name: %s}, spec: {type: LoadBalancer, ports: [{port: 80}], %s}}`
		f.Create("services", service, "asks", "loadBalancerIP: 198.18.0.1")
		f.Create("services", service, "plain", "")
		f.Create("services", service, "foreign", "loadBalancerClass: a.test/b")
		f.Expect("services", "#.[metadata.name,status.loadBalancer.ingress.0.ip]", "[asks,198.18.0.1] [foreign] [kubernetes] [plain,198.18.0.2]")
		f.Create("endpoints", `{metadata: {name: plain}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}`)
		f.Expect("endpointslices", "#.[metadata.ownerReferences.0.kind,endpoints.0.addresses.0,ports.0.port]", "[Endpoints,192.0.2.7,5432]")
		f.ExpectIdle()
	})
}

// runReadyPod makes a ready pod of the app web, with named ports numbered from 80.
func runReadyPod(f *controllertest.Fixture, name, node, ip string, ports ...string) {
	for i, port := range ports {
		ports[i] = fmt.Sprintf("{name: %s, containerPort: %d}", port, 80+i)
	}
	f.CreatePod(name, "web", "ports: ["+strings.Join(ports, ",")+"]", "nodeName: "+node)
	f.Patch("pods/"+name+"/status", "{status: {podIP: %s, podIPs: [{ip: %[1]s}]}}", ip)
	f.MakeReady(name)
}

const webService = `{metadata: {name: web}, spec: {selector: {app: web}, %s}}`

func TestEndpointsGroupPortsByThePodsThatOfferThem(t *testing.T) {
	controllertest.Run(t, "endpoint", func(f *controllertest.Fixture) {
		f.Create("services", webService, "ports: [{name: p, port: 1, targetPort: p}, {name: q, port: 2, targetPort: q}]")
		runReadyPod(f, "a", "one", "10.1.0.1", "p", "q")
		const subsets = "subsets.#.[addresses.#.targetRef.name,ports.#.name]"
		f.Expect("endpoints/web", subsets, "[[[a],[p,q]]]")
		runReadyPod(f, "b", "one", "10.1.0.2", "p")
		f.Expect("endpoints/web", subsets, "[[[a,b],[p]],[[a],[q]]]")
		f.Create("services", "{metadata: {name: headless}, spec: {selector: {app: web}, clusterIP: None}}")
		f.Expect("endpoints/headless", subsets, "[[[a,b]]]")
		f.ExpectIdle()
	})
}

func TestSlicesNeedThePodsNodeAndCarryHints(t *testing.T) {
	controllertest.Run(t, "endpointslice", func(f *controllertest.Fixture) {
		f.Create("services", webService, "ports: [{port: 80}], trafficDistribution: PreferSameNode")
		runReadyPod(f, "a", "late", "10.1.0.1")
		f.Expect("endpointslices", "#.endpoints.0", "")
		f.ExpectEvent("FailedToUpdateEndpointSlices", "skipping Pod a for Service default/web: Node late Not Found")
		f.Create("nodes", "{metadata: {name: late, labels: {topology.kubernetes.io/zone: z}}}")
		f.Expect("endpointslices", "#.endpoints.0.hints", "{forZones:[{name:z}],forNodes:[{name:late}]}")
		f.ExpectIdle()

		f.Patch("services/web", "{spec: {selector: null}}")
		f.Expect("endpointslices", "#.endpoints.0.addresses", "[10.1.0.1]")
	})
}

func TestATerminatingServiceFollowsItsPodsButGetsNoNewSlice(t *testing.T) {
	controllertest.Run(t, "endpoint,endpointslice,garbagecollector", func(f *controllertest.Fixture) {
		f.Create("nodes", "{metadata: {name: one}}")
		f.Create("services", webService, "ports: [{port: 80}]")
		f.Patch("services/web", "{metadata: {finalizers: [example.com/hold]}}")
		f.Delete("services/web", metav1.DeletePropagationBackground)
		runReadyPod(f, "a", "one", "10.1.0.1")
		f.Expect("endpoints/web", "subsets.0.addresses.#", "1")
		f.Expect("endpointslices", "#.endpoints.#", "1")
		f.Delete("endpointslices/"+f.Read("endpointslices", "0.metadata.name").Str, metav1.DeletePropagationBackground)
		f.ExpectNames("endpointslices", "")

		f.Patch("services/web", "{metadata: {finalizers: null}}")
		f.Create("services", webService, "ports: [{port: 80}]")
		f.Delete("services/web", metav1.DeletePropagationOrphan)
		f.Expect("endpointslices", "#.[endpoints.#,metadata.ownerReferences]", "[1]")
	})
}

func TestEndpointsAreMirroredWithAnnotationsAndGoWithTheirService(t *testing.T) {
	controllertest.Run(t, "endpointslicemirroring", func(f *controllertest.Fixture) {
		for name, metadata := range map[string]string{
			"plain":  "annotations: {a: b, kubectl.kubernetes.io/last-applied-configuration: c}",
			"leader": "annotations: {control-plane.alpha.kubernetes.io/leader: a}, finalizers: [example.com/hold]",
		} {
			f.Create("services", "{metadata: {name: %s}, spec: {ports: [{port: 80}]}}", name)
			f.Create("endpoints", "{metadata: {name: %s, %s}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 80}]}]}", name, metadata)
		}
		f.Expect("endpointslices", "#.metadata.[generateName,annotations]", "[plain-,{a:b}]")
		f.Delete("services/plain", metav1.DeletePropagationBackground)
		f.Delete("services/leader", metav1.DeletePropagationBackground)
		f.Expect("endpoints", "#.metadata.[name,deletionGracePeriodSeconds]", "[leader,0]")
		f.ExpectNames("endpointslices", "")
	})
}

func TestEndpointsSayWhenTheyChangedAndFollowTheRelease(t *testing.T) {
	const triggered = `#.metadata.annotations.endpoints\.kubernetes\.io/last-change-trigger-time`
	for release, labels := range map[string]string{
		"1.32": "", "1.33": "{endpoints.kubernetes.io/managed-by:endpoint-controller}",
	} {
		controllertest.RunRelease(t, release, "endpoint,endpointslice", func(f *controllertest.Fixture) {
			f.Create("nodes", "{metadata: {name: one}}")
			f.Create("services", webService, "ports: [{port: 80}]")
			f.Sleep(time.Minute)
			runReadyPod(f, "a", "one", "10.1.0.1")
			f.Expect("endpoints", triggered, "2000-01-01T00:01:00Z")
			f.Expect("endpointslices", triggered, "2000-01-01T00:01:00Z")
			f.Expect("endpoints/web", "metadata.labels", labels)
			f.ExpectIdle()
		})
	}
}

func TestTopologyModeSharesEndpointsOutByTheZonesCPU(t *testing.T) {
	controllertest.Run(t, "endpointslice", func(f *controllertest.Fixture) {
		const hints = "#.endpoints.#.hints.forZones.0.name"
		const node = `{metadata: {name: %s, labels: {topology.kubernetes.io/zone: %[1]s}},
		  status: {capacity: {cpu: %d}, conditions: [{type: Ready, status: "True"}]}}`
		f.Create("nodes", node, "a", 2)
		f.Create("services", `{metadata: {name: web, annotations: {service.kubernetes.io/topology-mode: Auto}},
		  spec: {selector: {app: web}, ports: [{port: 80}], trafficDistribution: PreferClose}}`)
		runReadyPod(f, "p1", "a", "10.1.0.1")
		f.ExpectEvent("TopologyAwareHintsDisabled", "Insufficient Node information")
		f.Create("nodes", node, "b", 4)
		f.ExpectEvent("TopologyAwareHintsDisabled", "Insufficient number of endpoints (1 endpoints, 2 zones)")
		runReadyPod(f, "p2", "a", "10.1.0.2")
		f.ExpectEvent("TopologyAwareHintsDisabled", "without exceeding overload threshold (2 endpoints, 2 zones)")
		f.Expect("endpointslices", hints, "[]")
		runReadyPod(f, "p3", "b", "10.1.0.3")
		f.ExpectEvent("TopologyAwareHintsEnabled", "addressType: IPv4")
		f.Expect("endpointslices", hints, "[b,a,b]")
		f.ExpectIdle()
		f.Delete("nodes/b", metav1.DeletePropagationBackground)
		f.Expect("endpointslices", hints, "[]")
	})
}

func TestAnEditOfEndpointsLastsUntilTheServiceChanges(t *testing.T) {
	controllertest.Run(t, "endpoint", func(f *controllertest.Fixture) {
		f.Create("services", webService, "ports: [{port: 80}]")
		runReadyPod(f, "a", "one", "10.1.0.1")
		f.Patch("endpoints/web", "{subsets: null}")
		f.Expect("endpoints/web", "subsets", "")
		f.Patch("services/web", "{metadata: {annotations: {a: b}}}")
		f.Expect("endpoints/web", "subsets.#", "1")
		f.Delete("endpoints/web", metav1.DeletePropagationBackground)
		f.Expect("endpoints/web", "subsets.#", "1")
	})
}
