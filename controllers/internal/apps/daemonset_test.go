package apps_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestADaemonSetFollowsNodesAndRolls(t *testing.T) {
	controllertest.Run(t, "daemonset", func(f *controllertest.Fixture) {
		const pinnedTo = "#.spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms.0.matchFields.0.values.0"
		f.CreateWorkload("daemonsets", "minReadySeconds: 0")
		for _, node := range []string{"n1", "n2", "n3"} {
			f.Create("nodes", "{metadata: {name: %s}}", node) // tainted as not ready
		}
		f.ExpectNames("pods", "")
		f.Patch("nodes/n1", "{spec: {taints: []}}")
		f.Patch("nodes/n2", "{spec: {taints: [{key: node.kubernetes.io/unschedulable, effect: NoSchedule}]}}")
		f.Expect("pods", pinnedTo, "n1 n2")
		f.RunPods()

		f.SetImage("daemonsets", "b")
		f.Expect("pods", podImages, "a b")
		f.RunPods(staysWithin(f, 1, 2))
		f.Patch("daemonsets/w", "{spec: {updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}")
		f.SetImage("daemonsets", "a")
		f.Expect("pods", podImages, "a b b")
		f.RunPods(staysWithin(f, 2, 3))
		f.Expect("controllerrevisions", "#.revision", "2 3")

		f.Patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoSchedule}]}}")
		f.Expect("daemonsets/w", "status.[desiredNumberScheduled,numberMisscheduled,updatedNumberScheduled]", "[1,1,1]")
		f.Patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoExecute}]}}")
		f.Expect("pods", pinnedTo, "n2")
		f.ExpectIdle()
		f.EndPod(f.PodNames(`status.phase=="Running"`)[0], 1)
		f.Expect("pods", "#.status.phase", "Pending")
	})
}
