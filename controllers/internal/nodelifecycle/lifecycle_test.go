package nodelifecycle_test

import (
	"context"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/nodelifecycle"
)

const (
	nodeReady   = `status.conditions.#(type=="Ready").status`
	gracePeriod = "metadata.deletionGracePeriodSeconds"
)

func TestASilentNodeLosesItsPods(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		const node = `[status.conditions.#(type=="Ready").status,spec.taints.#.key]`
		f.CreateScripted("web", "", "")
		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: "true"}}}`)
		f.Sleep(51 * time.Second)
		f.Expect("nodes/sim-node-1", node, "[Unknown,[node.kubernetes.io/unreachable,node.kubernetes.io/unreachable]]")
		f.Expect("pods/web", controllertest.PodState, "[Running,False]")
		f.Sleep(298 * time.Second)
		f.Expect("pods/web", "metadata.deletionGracePeriodSeconds", "")
		f.Sleep(2 * time.Second)
		f.Expect("pods/web", "metadata.deletionGracePeriodSeconds", "30")

		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: null, mini-apiserver.io/memory: 128Gi}}}`)
		f.Expect("nodes/sim-node-1", node, "[True,[node.kubernetes.io/memory-pressure]]")
		f.ExpectNames("pods", "")
	})
}

func TestANodeThatAUserPushesToIsWatchedToo(t *testing.T) {
	controllertest.RunOnNodes(t, 0, "", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: real}}`)
		for range 3 {
			f.Create("nodes/real/status/stats", `{node: {nodeName: real}}`)
			f.Sleep(49 * time.Second)
			f.Expect("nodes/real", `[status.conditions.#(type=="Ready").status,spec.taints]`, "[True]")
		}
		f.Sleep(2 * time.Second)
		f.Expect("nodes/real", `status.conditions.#(type=="Ready").reason`, "NodeStatusUnknown")
		f.ExpectIdle()
	})
}

func TestANodeThatSaysItIsNotReadyKeepsItsPodsReady(t *testing.T) {
	controllertest.Run(t, "nodelifecycle", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: one}}`)
		f.CreatePod("web", "web", "", "nodeName: one")
		f.MakeReady("web")
		f.Patch("nodes/one/status", `{status: {conditions: [{type: Ready, status: "False"}]}}`)
		f.Expect("nodes/one", "spec.taints.#.effect", "[NoSchedule,NoExecute]")
		f.Expect("pods/web", controllertest.PodState, "[Running,True]")
	})
}

func TestANodeGetsItsBetaLabelsAndEvents(t *testing.T) {
	controllertest.Run(t, "nodelifecycle", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: one, labels: {kubernetes.io/os: linux, beta.kubernetes.io/os: old}}}`)
		f.Expect("nodes/one", "metadata.labels", "{beta.kubernetes.io/os:linux,kubernetes.io/os:linux}")
		f.ExpectEvent("RegisteredNode", "Registered Node one in Controller")
		f.ExpectIdle()
		f.Delete("nodes/one", metav1.DeletePropagationBackground)
		f.ExpectEvent("RemovingNode", "Removing Node one from Controller")
	})
}

// runManager runs the controllers that setUp adds, until stop is called.
func runManager(f *controllertest.Fixture, setUp func(*loop.Manager)) (stop func()) {
	mgr := loop.NewManager(loop.Settings{Registry: f.Registry, Log: f.Options.Log})
	setUp(mgr)
	ctx, cancel := context.WithCancel(f.Context())
	var running sync.WaitGroup
	running.Go(func() { mgr.Run(ctx) })
	return func() {
		cancel()
		running.Wait()
	}
}

func TestTimeInWhichTheServerWasPausedDoesNotCount(t *testing.T) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		pauses := make(chan time.Duration, 1)
		defer runManager(f, func(mgr *loop.Manager) {
			nodelifecycle.Lifecycle(mgr)
			nodelifecycle.TaintEviction(mgr)
			nodelifecycle.PodGC(mgr)
			nodelifecycle.DelayTicks(mgr, pauses)
		})()
		f.Create("nodes", `{metadata: {name: pushed}}`)
		f.Create("nodes/pushed/status/stats", `{node: {}}`)
		f.Create("nodes", `{metadata: {name: tainted}, spec: {taints: [{key: a, effect: NoExecute}]}}`)
		f.CreateScripted("tolerant", "", "nodeName: tainted, tolerations: [{key: a, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]")
		f.CreateScripted("early", "", "nodeName: late")

		pauses <- 70 * time.Second
		f.Sleep(75 * time.Second)
		f.Expect("nodes/pushed", nodeReady, "True")
		f.Expect("pods", "#.[metadata.name,"+gracePeriod+"]", "[early] [tolerant]")

		f.Sleep(time.Minute)
		f.Expect("nodes/pushed", nodeReady, "Unknown")
		f.Expect("pods", "#.[metadata.name,"+gracePeriod+"]", "[tolerant,30]")
	})
}

func TestTimeInWhichTheServerWasDownDoesNotCount(t *testing.T) {
	controllertest.RunOnNodes(t, 0, "", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: real}}`)
		f.Create("nodes/real/status/stats", `{node: {}}`)
		f.CreateScripted("web", "", "nodeName: real")
		f.Sleep(time.Minute)
		f.Expect("nodes/real", nodeReady, "Unknown")
		f.Manager.Stop()
		f.Sleep(time.Hour)
		f.Start()
		f.Sleep(299 * time.Second)
		f.Expect("pods/web", gracePeriod, "")
		f.Create("nodes/real/status/stats", `{node: {}}`)
		f.ExpectEvent("TaintManagerEviction", "Cancelling deletion of Pod default/web")
		f.Sleep(time.Minute)
		f.Expect("pods/web", gracePeriod, "")
	})
}

func TestALeaseCountsWhateverTheNodesClockSays(t *testing.T) {
	for _, skew := range []time.Duration{-time.Hour, time.Hour} {
		controllertest.RunOnNodes(t, 0, "", func(f *controllertest.Fixture) {
			f.Namespace = "kube-node-lease"
			f.Create("nodes", `{metadata: {name: real}, status: {conditions: [{type: Ready, status: "True"}]}}`)
			f.Create("leases", `{metadata: {name: real}}`)
			for range 3 {
				f.Patch("leases/real", `{spec: {renewTime: %q}}`, time.Now().Add(skew).Format(metav1.RFC3339Micro))
				f.Sleep(45 * time.Second)
				f.Expect("nodes/real", nodeReady, "True")
			}
			f.Sleep(6 * time.Second)
			f.Expect("nodes/real", "status.conditions.#.reason",
				"[NodeStatusUnknown,NodeStatusNeverUpdated,NodeStatusNeverUpdated,NodeStatusNeverUpdated]")
		})
	}
}
