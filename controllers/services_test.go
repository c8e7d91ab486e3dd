package controllers_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestEndpointsFollowPods(t *testing.T) {
	onNodes(t, 1, "endpoint,endpointslice,garbagecollector", func(s *stage) {
		s.create("services", `{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: http}]}}`)
		s.expect("endpointslices", "#.[metadata.generateName,endpoints.0]", "[web-]")
		s.createPod("a", "web", "ports: [{name: http, containerPort: 8080}]", "hostname: a, subdomain: web")
		s.createPod("b", "web", "ports: [{name: http, containerPort: 8080}]", "readinessGates: [{conditionType: a.test/b}]")
		s.createPod("c", "other", "ports: [{name: http, containerPort: 8080}]", "")
		s.expect("endpoints/web", "subsets.#.[addresses.#.ip,addresses.0.hostname,notReadyAddresses.#.ip,ports.0.port]", "[[[10.128.0.2],a,[10.128.0.3],8080]]")
		const slices = "#.[ports.0.port,endpoints.#.targetRef.name,endpoints.#.conditions.ready]"
		s.expect("endpointslices", slices, "[8080,[a,b],[true,false]]")

		s.patch("pods/a", `{metadata: {labels: {app: other}}}`)
		s.expect("endpointslices", slices, "[8080,[b],[false]]")
		s.patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: "true"}}}`)
		s.pass(time.Hour)
		s.expect("endpointslices", "#.endpoints.#.conditions.terminating", "[true]")
		s.expectIdle()
		s.delete("services/web", metav1.DeletePropagationBackground)
		s.expectNames("endpoints", "")
		s.expectNames("endpointslices", "")
	})
}

func TestALargeServiceHasSeveralSlices(t *testing.T) {
	onNodes(t, 2, "endpointslice,replicaset", func(s *stage) {
		s.create("services", `{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}`)
		s.create("replicasets", `{metadata: {name: web}, spec: {replicas: 130, selector: {matchLabels: {app: web}},
			template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: web}]}}}}`)
		s.pass(time.Second)
		s.expect("endpointslices", "#.[endpoints.#]", "[100] [30]")
	})
}

func TestMirroredEndpointsAndLoadBalancers(t *testing.T) {
	onStage(t, "endpoint,endpointslice,endpointslicemirroring,service-lb", func(s *stage) {
		const service = `{metadata: {name: %s}, spec: {type: LoadBalancer, ports: [{port: 80}], %s}}`
		s.create("services", service, "asks", "loadBalancerIP: 198.18.0.1")
		s.create("services", service, "plain", "")
		s.create("services", service, "foreign", "loadBalancerClass: a.test/b")
		s.expect("services", "#.[metadata.name,status.loadBalancer.ingress.0.ip]", "[asks,198.18.0.1] [foreign] [kubernetes] [plain,198.18.0.2]")
		s.create("endpoints", `{metadata: {name: plain}, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}`)
		s.expect("endpointslices", "#.[metadata.ownerReferences.0.kind,endpoints.0.addresses.0,ports.0.port]", "[Endpoints,192.0.2.7,5432]")
		s.expectIdle()
	})
}
