package controllers_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const placement = `[spec.nodeName,status.conditions.#(type=="PodScheduled").message]`

// createPod makes a pod with the label app=APP from the further fields of its container and its spec.
func (s *stage) createPod(name, app, container, spec string) {
	s.Helper()
	s.create("pods", `{metadata: {name: %s, labels: {app: %s}}, spec: {containers: [{name: c, image: web, %s}], %s}}`, name, app, container, spec)
}

func podRule(sort, app string) string {
	return fmt.Sprintf(`affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution:
		[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}`, sort, app)
}

func TestWhyAPodIsUnschedulable(t *testing.T) {
	onNodes(t, 3, "", func(s *stage) {
		s.patch("nodes/sim-node-2", `{spec: {unschedulable: true}}`)
		s.patch("nodes/sim-node-3", `{spec: {taints: [{key: team, value: db, effect: NoSchedule}]}}`)
		s.createPod("resident", "db", "ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 31}}", podRule("podAntiAffinity", "noisy"))
		for _, c := range []struct{ app, container, spec, want string }{
			{"web", "resources: {requests: {cpu: 2, memory: 1Ti}}", "", "1 Insufficient cpu, 1 Insufficient memory"},
			{"web", "resources: {limits: {a.test/gpu: 1}}", "", "1 Insufficient a.test/gpu"},
			{"web", "", "nodeSelector: {disk: fast}", "1 node(s) didn't match Pod's node affinity/selector"},
			{"web", "ports: [{containerPort: 1, hostPort: 80, hostIP: 127.0.0.1}]", "", "1 node(s) didn't have free ports for the requested pod ports"},
			{"web", "", podRule("podAffinity", "absent"), "1 node(s) didn't match pod affinity rules"},
			{"web", "", podRule("podAntiAffinity", "db"), "1 node(s) didn't match pod anti-affinity rules"},
			{"noisy", "", "", "1 node(s) didn't satisfy existing pods anti-affinity rules"},
		} {
			s.createPod("pod", c.app, c.container, c.spec)
			s.expect("pods/pod", placement, "[0/3 nodes are available: "+c.want+", 1 node(s) had untolerated taint {team: db}, 1 node(s) were unschedulable.]")
			s.expectEvent("FailedScheduling", c.want)
			s.delete("pods/pod", metav1.DeletePropagationBackground)
		}

		s.createPod("tolerant", "noisy", "", "tolerations: [{key: team, operator: Exists}]")
		s.expect("pods/tolerant", placement, "[sim-node-3]")
		s.createPod("big", "web", "resources: {requests: {cpu: 2}}", "")
		s.delete("pods/resident", metav1.DeletePropagationBackground)
		s.expect("pods/big", placement, "[sim-node-1]")
	})
}

func TestPodsSpreadAndKeepCompany(t *testing.T) {
	onNodes(t, 3, "replicaset", func(s *stage) {
		const set = `{metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
			template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: web}], %[3]s}}}}`
		nodesOf := func(app string) string { return `#(metadata.labels.app=="` + app + `")#.spec.nodeName` }
		s.createPod("follower", "follower", "", podRule("podAffinity", "leader"))
		s.createPod("leader", "leader", "", "nodeSelector: {kubernetes.io/hostname: sim-node-2}")
		s.expect("pods/follower", placement, "[sim-node-2]")

		s.create("replicasets", set, "web", 6, "")
		s.expect("pods", nodesOf("web"), "sim-node-1 sim-node-1 sim-node-2 sim-node-2 sim-node-3 sim-node-3")
		s.create("replicasets", set, "loner", 4, podRule("podAntiAffinity", "loner"))
		s.expect("pods", nodesOf("loner"), "sim-node-1 sim-node-2 sim-node-3")
		s.create("replicasets", set, "herd", 3, podRule("podAffinity", "herd"))
		first := s.read("pods", nodesOf("herd")).Array()[0].Str
		s.expect("pods", nodesOf("herd"), first+" "+first+" "+first)

		s.restartWithNodes(4)
		s.expect("pods", nodesOf("loner"), "sim-node-1 sim-node-2 sim-node-3 sim-node-4")
	})
}

func TestTheSchedulerLeavesSomePodsAndNamesWhatItSkips(t *testing.T) {
	onNodes(t, 0, "", func(s *stage) {
		s.createPod("early", "web", "", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]")
		s.expect("pods/early", placement, "[no nodes available to schedule pods]")
		s.expectIdle()
		s.createPod("gated", "web", "", "schedulingGates: [{name: a}]")
		s.createPod("foreign", "web", "", "schedulerName: other")
		s.restartWithNodes(1)
		s.expect("pods", "#.[metadata.name,spec.nodeName]", "[early,sim-node-1] [foreign] [gated]")
		s.expectEvent("ConstraintNotEvaluated", "spec.topologySpreadConstraints")
		s.patch("pods/gated", `{spec: {schedulingGates: null}}`)
		s.expect("pods/gated", placement, "[sim-node-1]")
	})
}
