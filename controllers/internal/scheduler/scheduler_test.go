package scheduler_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

// The messages and the choices that these tests expect are those of kube-scheduler 1.34.

const (
	background = metav1.DeletePropagationBackground
	replicaSet = `{metadata: {name: %[1]s}, spec: {replicas: %[2]d, selector: {matchLabels: {app: %[1]s}},
		template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: web}], %[3]s}}}}`
)

func podRule(sort, app string) string {
	return fmt.Sprintf(`affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution:
		[{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}]}}`, sort, app)
}

func TestWhyAPodIsUnschedulable(t *testing.T) {
	controllertest.RunOnNodes(t, 3, "", func(f *controllertest.Fixture) {
		f.Patch("nodes/sim-node-2", `{spec: {unschedulable: true}}`)
		f.Patch("nodes/sim-node-3", `{spec: {taints: [{key: team, value: db, effect: NoSchedule}]}}`)
		f.CreatePod("resident", "db", "ports: [{containerPort: 80, hostPort: 80}], resources: {requests: {cpu: 31}}", podRule("podAntiAffinity", "noisy"))
		for _, c := range []struct{ app, container, spec, want string }{
			{"web", "resources: {requests: {cpu: 2, memory: 1Ti}}", "", "1 Insufficient cpu, 1 Insufficient memory"},
			{"web", "resources: {limits: {a.test/gpu: 1}}", "", "1 Insufficient a.test/gpu"},
			{"web", "", "nodeSelector: {disk: fast}", "1 node(s) didn't match Pod's node affinity/selector"},
			{"web", "ports: [{containerPort: 1, hostPort: 80, hostIP: 127.0.0.1}]", "", "1 node(s) didn't have free ports for the requested pod ports"},
			{"web", "", podRule("podAffinity", "absent"), "1 node(s) didn't match pod affinity rules"},
			{"web", "", podRule("podAntiAffinity", "db"), "1 node(s) didn't match pod anti-affinity rules"},
			{"noisy", "", "", "1 node(s) didn't satisfy existing pods anti-affinity rules"},
		} {
			f.CreatePod("pod", c.app, c.container, c.spec)
			f.Expect("pods/pod", "status.conditions.0.reason", "Unschedulable")
			f.ExpectEvent("FailedScheduling", c.want)
			f.Delete("pods/pod", metav1.DeletePropagationBackground)
		}

		f.ExpectEvent("FailedScheduling", "0/3 nodes are available: 1 Insufficient a.test/gpu, 1 node(s) had untolerated taint(s), "+
			"1 node(s) were unschedulable. no new claims to deallocate, preemption: 0/3 nodes are available: "+
			"3 Preemption is not helpful for scheduling.")
		f.CreatePod("tolerant", "noisy", "", "tolerations: [{key: team, operator: Exists}]")
		f.Expect("pods/tolerant", controllertest.Placement, "[sim-node-3]")
		f.CreatePod("big", "web", "resources: {requests: {cpu: 2}}", "")
		f.Delete("pods/resident", metav1.DeletePropagationBackground)
		f.Expect("pods/big", controllertest.Placement, "[sim-node-1]")
	})
}

func TestPodsSpreadAndKeepCompany(t *testing.T) {
	controllertest.RunOnNodes(t, 3, "replicaset", func(f *controllertest.Fixture) {
		nodesOf := func(app string) string { return `#(metadata.labels.app=="` + app + `")#.spec.nodeName` }
		f.CreatePod("follower", "follower", "", podRule("podAffinity", "leader"))
		f.CreatePod("leader", "leader", "", "nodeSelector: {kubernetes.io/hostname: sim-node-2}")
		f.Expect("pods/follower", controllertest.Placement, "[sim-node-2]")

		f.Create("replicasets", replicaSet, "web", 6, "")
		f.Expect("pods", nodesOf("web"), "sim-node-1 sim-node-1 sim-node-2 sim-node-2 sim-node-3 sim-node-3")
		f.Create("replicasets", replicaSet, "loner", 4, podRule("podAntiAffinity", "loner"))
		f.Expect("pods", nodesOf("loner"), "sim-node-1 sim-node-2 sim-node-3")
		f.Create("replicasets", replicaSet, "herd", 3, podRule("podAffinity", "herd"))
		first := f.Read("pods", nodesOf("herd")).Array()[0].Str
		f.Expect("pods", nodesOf("herd"), first+" "+first+" "+first)

		f.RestartWithNodes(4)
		f.Expect("pods", nodesOf("loner"), "sim-node-1 sim-node-2 sim-node-3 sim-node-4")
	})
}

func TestTheSchedulerLeavesGatedAndForeignPods(t *testing.T) {
	controllertest.RunOnNodes(t, 0, "", func(f *controllertest.Fixture) {
		f.CreatePod("early", "web", "", "topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway}]")
		f.Expect("pods/early", controllertest.Placement, "[no nodes available to schedule pods]")
		f.ExpectIdle()
		f.CreatePod("gated", "web", "", "schedulingGates: [{name: a}]")
		f.CreatePod("foreign", "web", "", "schedulerName: other")
		f.RestartWithNodes(1)
		f.Expect("pods", "#.[metadata.name,spec.nodeName]", "[early,sim-node-1] [foreign] [gated]")
		f.Expect("events", `#(reason=="Scheduled")#.[action,source,firstTimestamp,count]`, "[Binding,{},null]")
		f.Patch("pods/gated", `{spec: {schedulingGates: null}}`)
		f.Expect("pods/gated", controllertest.Placement, "[sim-node-1]")
	})
}

func TestAShrinkingPodHoldsItsRoomUntilItsStatusFollows(t *testing.T) {
	controllertest.Run(t, "scheduler", func(f *controllertest.Fixture) {
		addNodes(f, "a1")
		const status = `{status: {containerStatuses: [{name: c, resources: {requests: {cpu: %[1]d}}, allocatedResources: {cpu: %[1]d}}]}}`
		f.CreatePod("shrinking", "a", "resources: {requests: {cpu: 1}}", "")
		f.Patch("pods/shrinking/status", status, 3)
		f.CreatePod("next", "a", twoCPUs, "")
		f.Expect("pods/next", "spec.nodeName", "")
		f.Patch("pods/shrinking/status", status, 1)
		f.Expect("pods/next", "spec.nodeName", "a1")
	})
}
