package controllertest

import (
	"cmp"
	"strings"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers"
)

// RunOnNodes is [Run] with simulated nodes and the controllers that act on them. The further list may be empty.
func RunOnNodes(t *testing.T, nodes int, further string, test func(*Fixture)) {
	list := strings.TrimSuffix("scheduler,simulated-nodes,nodelifecycle,taint-eviction,podgc,"+further, ",")
	Run(t, list, func(f *Fixture) {
		f.RestartWithNodes(nodes)
		test(f)
	})
}

// RestartWithNodes restarts the controllers with exactly this many simulated nodes.
func (f *Fixture) RestartWithNodes(nodes int) {
	f.Manager.Stop()
	f.Options.Nodes = cmp.Or(nodes, controllers.NoNodes)
	f.Start()
}

// CreateScripted makes a pod with a container named main, from further fields of its spec and from the simulator's
// annotations without their prefix, as in "ready: 'false', run-for: 3s".
func (f *Fixture) CreateScripted(name, script, spec string) {
	f.Helper()
	if script != "" {
		script = "mini-apiserver.io/" + strings.ReplaceAll(script, ", ", ", mini-apiserver.io/")
	}
	f.Create("pods", `{metadata: {name: %s, annotations: {%s}}, spec: {containers: [{name: main, image: web}], %s}}`,
		name, script, spec)
}

// CreatePod makes a pod with the label app=APP from further fields of its container, named c, and of its spec.
func (f *Fixture) CreatePod(name, app, container, spec string) {
	f.Helper()
	f.Create("pods", `{metadata: {name: %s, labels: {app: %s}}, spec: {containers: [{name: c, image: web, %s}], %s}}`,
		name, app, container, spec)
}

// Queries about a pod, for [Fixture.Expect].
const (
	// PodState is its phase, and whether it is ready.
	PodState = `[status.phase,status.conditions.#(type=="Ready").status]`
	// Placement is its node, or why it has none.
	Placement = `[spec.nodeName,status.conditions.#(type=="PodScheduled").message]`
)
