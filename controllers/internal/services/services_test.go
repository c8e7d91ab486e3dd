package services_test

import (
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
