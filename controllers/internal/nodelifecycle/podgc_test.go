package nodelifecycle_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/nodelifecycle"
)

const disruption = `#.[metadata.name,status.phase,status.conditions.#(type=="DisruptionTarget").reason]`

func createHeld(f *controllertest.Fixture, name, spec string) {
	f.Helper()
	f.CreateScripted(name, "", spec)
	f.Patch("pods/"+name, `{metadata: {finalizers: [a.test/hold]}}`)
}

func TestANodeThatIsOutOfServiceLosesItsPods(t *testing.T) {
	controllertest.Run(t, "taint-eviction,podgc", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}}`)
		f.CreateScripted("web", "", "nodeName: a")
		f.CreateScripted("tolerant", "", "nodeName: a, tolerations: [{operator: Exists}]")
		f.Patch("nodes/a", `{spec: {taints: [{key: node.kubernetes.io/out-of-service, effect: NoExecute}]}}`)
		f.ExpectNames("pods", "tolerant web")
		f.Patch("nodes/a/status", `{status: {conditions: [{type: Ready, status: Unknown}]}}`)
		f.ExpectNames("pods", "tolerant")
		f.ExpectIdle()
	})
}

func TestWhatBecomesOfPodsThatAFinalizerHolds(t *testing.T) {
	controllertest.Run(t, "taint-eviction,podgc", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: deleted}}`)
		f.Create("nodes", `{metadata: {name: tainted}}`)
		createHeld(f, "unscheduled", "")
		createHeld(f, "orphan", "nodeName: deleted")
		createHeld(f, "done", "nodeName: deleted")
		createHeld(f, "terminating", "nodeName: tainted")
		f.EndPod("done", 0)
		f.Delete("pods/unscheduled", metav1.DeletePropagationBackground)
		f.Delete("pods/terminating", metav1.DeletePropagationBackground)
		f.Delete("nodes/deleted", metav1.DeletePropagationBackground)
		f.Patch("nodes/tainted", `{spec: {taints: [{key: a, effect: NoExecute}]}}`)
		f.Expect("pods", disruption,
			"[done,Succeeded] [orphan,Failed,DeletionByPodGC] [terminating,Pending,DeletionByTaintManager] [unscheduled,Failed]")
		f.Expect("pods", "#."+gracePeriod, "0 0 0 30")
		f.ExpectIdle()
	})
}

func TestTerminatedPodsAreLimitedInNumber(t *testing.T) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		defer runManager(f, func(mgr *loop.Manager) { nodelifecycle.LimitTerminatedPods(mgr, 2) })()
		for _, name := range []string{"running", "oldest", "old", "evicted", "new"} {
			f.CreateScripted(name, "", "")
			f.Sleep(time.Second)
		}
		f.EndPod("oldest", 0)
		f.EndPod("old", 1)
		f.Patch("pods/evicted/status", `{status: {phase: Failed, reason: Evicted}}`)
		f.ExpectNames("pods", "new old oldest running")
		f.EndPod("new", 0)
		f.ExpectNames("pods", "new old running")
	})
}
