package apps_test

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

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

// runDaemon starts a DaemonSet on one node, and returns the path of its bound and ready pod.
func runDaemon(f *controllertest.Fixture, spec string) string {
	f.Create("nodes", "{metadata: {name: n1}}")
	f.Patch("nodes/n1", "{spec: {taints: []}}")
	f.CreateWorkload("daemonsets", spec)
	pod := f.PodNames(controllertest.PendingPods)[0]
	f.Create("pods/"+pod+"/binding", "{metadata: {name: %s}, target: {name: n1}}", pod)
	f.MakeReady(pod)
	return "pods/" + pod
}

const terminatingImages = "#(metadata.deletionTimestamp)#.spec.containers.0.image"

func TestADaemonSetsRolloutRemovesAMisscheduledPod(t *testing.T) {
	controllertest.Run(t, "daemonset", func(f *controllertest.Fixture) {
		runDaemon(f, "updateStrategy: {rollingUpdate: {maxUnavailable: 1}}")
		f.Patch("nodes/n1", "{spec: {taints: [{key: k, effect: NoSchedule}]}}")
		f.Expect("pods", terminatingImages, "")
		f.SetImage("daemonsets", "b")
		f.Expect("pods", terminatingImages, "a")
		f.Expect("daemonsets/w", "status.numberMisscheduled", "1")
	})
}

func TestATerminatingDaemonIsReplacedOnceItHasEndedOrBySurge(t *testing.T) {
	for spec, whileTerminating := range map[string]string{
		"updateStrategy: {rollingUpdate: {maxUnavailable: 1}}":              "a",
		"updateStrategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 1}}": "a a",
	} {
		controllertest.Run(t, "daemonset", func(f *controllertest.Fixture) {
			pod := runDaemon(f, spec)
			f.Delete(pod, metav1.DeletePropagationBackground)
			f.Expect("pods", podImages, whileTerminating)
			f.Expect("daemonsets/w", "status.[currentNumberScheduled,numberReady]", "[1,1]")
			f.Patch(pod+"/status", "{status: {phase: Succeeded}}")
			f.Expect("pods", podImages, "a a")
		})
	}
}

func TestADaemonSetLeavesTheBoundPodsOfADeletedNode(t *testing.T) {
	controllertest.Run(t, "daemonset", func(f *controllertest.Fixture) {
		runDaemon(f, "minReadySeconds: 0")
		f.Delete("nodes/n1", metav1.DeletePropagationBackground)
		f.Expect("pods", terminatingImages, "")
		f.Expect("daemonsets/w", "status.[desiredNumberScheduled,numberMisscheduled]", "[0,0]")
	})
}
