package scheduler_test

import (
	"fmt"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

// addNodes makes ready nodes of 4 CPUs, each named after its zone and a digit. The test plays their kubelets.
func addNodes(f *controllertest.Fixture, names ...string) {
	for _, name := range names {
		f.Create("nodes", `{metadata: {name: %[1]s, labels: {kubernetes.io/hostname: %[1]s, topology.kubernetes.io/zone: %[2]s}},
			status: {capacity: {cpu: 4, memory: 8Gi, pods: 110}}}`, name, name[:1])
		f.Patch("nodes/"+name, `{spec: {taints: null}}`)
	}
}

func spread(fields string) string {
	return `topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone,
		labelSelector: {matchLabels: {app: web}}, ` + fields + `}]`
}

const hardSpread = "whenUnsatisfiable: DoNotSchedule"

func TestAHardSpreadIsNeverBroken(t *testing.T) {
	controllertest.Run(t, "scheduler,replicaset", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "a2", "a3", "b1", "c1")
		f.Create("replicasets", replicaSet, "web", 6, spread(hardSpread))
		f.Expect("pods", `#(spec.nodeName%"?1")#.spec.nodeName|#(!%"a*")#`, "b1 b1 c1 c1")

		f.Patch("nodes/c1", `{spec: {taints: [{key: k, effect: NoSchedule}]}}`)
		f.Patch("replicasets/web", `{spec: {replicas: 8}}`)
		f.Options.Names = []string{"scheduler"} // the ReplicaSet would adopt what follows
		f.Manager.Stop()
		f.Start()
		f.CreatePod("ninth", "web", "", spread(hardSpread))
		f.Expect("pods/ninth", controllertest.Placement, "[0/5 nodes are available: 1 node(s) had untolerated taint(s), "+
			"4 node(s) didn't match pod topology spread constraints. no new claims to deallocate, preemption: 0/5 nodes are "+
			"available: 1 Preemption is not helpful for scheduling, 4 No preemption victims found for incoming pod.]")
		f.CreatePod("few-domains", "web", "", spread(hardSpread+", nodeTaintsPolicy: Honor, minDomains: 3"))
		f.Expect("pods/few-domains", "spec.nodeName", "")
		f.CreatePod("own-revision", "web, revision: b", "", spread(hardSpread+", matchLabelKeys: [revision]")+
			", nodeSelector: {kubernetes.io/hostname: a1}")
		f.Expect("pods/own-revision", "spec.nodeName", "a1")
		f.CreatePod("honors-taints", "web", "", spread(hardSpread+", nodeTaintsPolicy: Honor"))
		f.Expect("pods/honors-taints", "spec.nodeName", "b1")
	})
}

func TestASpreadCountsNoTerminatingPodAndNoUnlabelledNode(t *testing.T) {
	controllertest.Run(t, "scheduler", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1", "c1")
		f.Patch("nodes/b1", `{spec: {unschedulable: true}}`)
		f.Patch("nodes/c1", `{metadata: {labels: {topology.kubernetes.io/zone: null}}}`)
		f.CreatePod("first", "web", "", spread(hardSpread))
		f.CreatePod("second", "web", "", spread(hardSpread))
		f.ExpectEvent("FailedScheduling", "1 node(s) didn't match pod topology spread constraints (missing required label)")
		f.Delete("pods/first", background)
		f.Expect("pods", "#.[metadata.name,spec.nodeName]", "[first,a1] [second,a1]")
	})
}

func TestPreferencesDecideAmongTheNodesThatFit(t *testing.T) {
	prefers := func(sort, app string) string {
		return fmt.Sprintf(`affinity: {%s: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1,
			podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: %s}}}}]}}`, sort, app)
	}
	controllertest.Run(t, "scheduler", func(f *controllertest.Fixture) {
		addNodes(f, "a1", "b1", "b2")
		f.Patch("nodes/b2/status", `{status: {allocatable: {cpu: 16}}}`)
		f.CreatePod("resident", "x", "resources: {requests: {cpu: 3}}", "nodeName: a1, "+prefers("podAffinity", "wanted"))
		for _, c := range []struct{ name, app, container, spec, want string }{
			{"least-allocated", "web", "resources: {requests: {cpu: 1}}", "", "b2"},
			{"soft-spread", "web", "", spread("whenUnsatisfiable: ScheduleAnyway"), "a1"},
			{"far", "z", "", prefers("podAntiAffinity", "web"), "b1"},
			{"near", "z", "", prefers("podAffinity", "x"), "a1"},
			{"drawn", "wanted", "", "", "a1"},
		} {
			f.CreatePod(c.name, c.app, c.container, c.spec)
			f.Expect("pods/"+c.name, "spec.nodeName", c.want)
		}
	})
}
