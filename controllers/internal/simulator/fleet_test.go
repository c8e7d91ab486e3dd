package simulator_test

import (
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func TestTheNumberOfNodesStaysUnlessOneIsGiven(t *testing.T) {
	controllertest.Run(t, "simulated-nodes,podgc", func(f *controllertest.Fixture) {
		core, logs := observer.New(zap.WarnLevel)
		f.Options.Log = zap.New(core)
		restart := func(nodes, defaultNodes int, want string) {
			t.Helper()
			f.Manager.Stop()
			f.Options.Nodes, f.Options.DefaultNodes = nodes, defaultNodes
			f.Start()
			f.ExpectNames("nodes", want)
		}
		restart(0, 0, "")
		restart(0, 1, "sim-node-1")
		restart(3, 1, "sim-node-1 sim-node-2 sim-node-3")
		f.CreateScripted("web", "", "nodeName: sim-node-3")
		restart(0, 1, "sim-node-1 sim-node-2 sim-node-3")
		restart(0, 0, "sim-node-1 sim-node-2 sim-node-3")
		f.CreateScripted("later", "", "nodeName: sim-node-3")
		f.Expect("pods", "#.status.phase", "Running Running")
		if logs.Len() > 0 {
			t.Errorf("nothing was removed, but the log has %v", logs.All())
		}

		restart(2, 1, "sim-node-1 sim-node-2")
		f.ExpectNames("pods", "")
		if logs.FilterField(zap.String("node", "sim-node-3")).FilterField(zap.Int("pods", 2)).Len() != 1 {
			t.Errorf("the log does not name the removed node and count its pods: %v", logs.All())
		}
		restart(controllers.NoNodes, 1, "")
		restart(0, 1, "")
		restart(1, 1, "sim-node-1")
		f.Expect("namespaces/kube-node-lease", "metadata.annotations", "")
	})
}

func TestNumberedNodesFollowAnUpgrade(t *testing.T) {
	var data storage.Snapshot
	controllertest.RunRelease(t, "1.32.1", "simulated-nodes", func(f *controllertest.Fixture) {
		for _, name := range []string{"own", "sim-node-2"} {
			f.Create("nodes", `{metadata: {name: %s, labels: {mini-apiserver.io/simulated: "true"}},
				status: {nodeInfo: {kubeletVersion: v1.31.0}}}`, name)
		}
		f.RestartWithNodes(2)
		data = f.Registry.Store().Snapshot()
	})
	upgrade := registry.Options{Backend: storage.NewMemory(data)}
	upgrade.Profile.KubernetesVersion = "1.34.1"
	controllertest.RunWith(t, "simulated-nodes", upgrade, func(f *controllertest.Fixture) {
		f.Expect("nodes", "#.[metadata.name,status.nodeInfo.kubeletVersion]", "[own,v1.31.0] [sim-node-1,v1.34.1] [sim-node-2,v1.31.0]")
		f.Expect("nodes/sim-node-1", "status.nodeInfo.containerRuntimeVersion", "simulated://v1.34.1")
	})
}

func TestTheZonesStayUnlessOthersAreGiven(t *testing.T) {
	const zones = `#.metadata.[name,labels.topology\.kubernetes\.io/zone]`
	controllertest.Run(t, "simulated-nodes", func(f *controllertest.Fixture) {
		f.Options.Zones = []string{"a", "b", "c"}
		f.RestartWithNodes(4)
		f.Options.Zones = nil
		f.RestartWithNodes(5)
		f.Delete("nodes/sim-node-2", metav1.DeletePropagationBackground)
		f.Expect("nodes", zones, "[sim-node-1,a] [sim-node-2,b] [sim-node-3,c] [sim-node-4,a] [sim-node-5,b]")
		f.Options.Zones = []string{"x", "y"}
		f.RestartWithNodes(3)
		f.Expect("nodes", zones, "[sim-node-1,x] [sim-node-2,y] [sim-node-3,x]")
	})
}
