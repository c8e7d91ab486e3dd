package controllers_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	podState = `[status.phase,status.conditions.#(type=="Ready").status]`
	ofMain   = "status.containerStatuses.0."
)

func restartWithNodes(f *controllertest.Fixture, nodes int) {
	f.Manager.Stop()
	f.Options.Nodes = nodes
	f.Start()
}

// onNodes runs a test with simulated nodes and what acts on them, and further controllers.
func onNodes(t *testing.T, nodes int, further string, test func(*controllertest.Fixture)) {
	controllertest.Run(t, strings.TrimSuffix("scheduler,simulated-nodes,nodelifecycle,taint-eviction,podgc,"+further, ","), func(f *controllertest.Fixture) {
		restartWithNodes(f, nodes)
		test(f)
	})
}

// createScripted takes annotations without their prefix, as in "ready: 'false', run-for: 3s".
func createScripted(f *controllertest.Fixture, name, script, spec string) {
	f.Helper()
	if script != "" {
		script = "mini-apiserver.io/" + strings.ReplaceAll(script, ", ", ", mini-apiserver.io/")
	}
	f.Create("pods", `{metadata: {name: %s, annotations: {%s}}, spec: {containers: [{name: main, image: web}], %s}}`, name, script, spec)
}

func logOf(f *controllertest.Fixture, pod, query string) string {
	request := f.Request("pods/" + pod + "/log")
	request.Query, _ = url.ParseQuery(query)
	var text strings.Builder
	answer, err := f.Registry.Get(f.Context(), request, metav1.GetOptions{})
	if err == nil {
		err = answer.Stream(&text)
	}
	if err != nil {
		return err.Error()
	}
	return text.String()
}

func expectLog(f *controllertest.Fixture, pod, query, want string) {
	f.Helper()
	if got := logOf(f, pod, query); !strings.HasSuffix(got, want) {
		f.Errorf("the log with %q is %q, want it to end in %q", query, got, want)
	}
}

func TestSimulatedNodesComeAndGo(t *testing.T) {
	onNodes(t, 3, "", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: real}}`)
		createScripted(f, "on-real", "", "nodeName: real")
		createScripted(f, "on-third", "cpu: 250m, memory: 1Gi", "nodeName: sim-node-3")
		f.Sleep(time.Hour)
		f.Expect("nodes/sim-node-3", `[spec.podCIDR,status.conditions.#(type=="Ready").status,spec.taints]`, "[10.128.8.0/22,True]")
		f.Expect("nodes/real", "spec.taints.#.key", "[node.kubernetes.io/not-ready]")
		f.Expect("pods", "#.[metadata.name,status.phase,status.podIP]", "[on-real,Pending] [on-third,Running,10.128.8.2]")
		f.ExpectEvent("Started", "Started container main")
		var summary strings.Builder
		answer, err := f.Registry.Get(f.Context(), f.Request("nodes/sim-node-3/status/stats"), metav1.GetOptions{})
		f.Check(err)
		f.Check(answer.Stream(&summary))
		if !strings.Contains(summary.String(), `"usageNanoCores":300000000`) {
			f.Errorf("the node does not use its own 50m and its pod's 250m: %s", &summary)
		}

		restartWithNodes(f, 3)
		createScripted(f, "later", "", "nodeName: sim-node-3")
		f.Expect("pods/later", "status.podIP", "10.128.8.3")
		restartWithNodes(f, 1)
		f.ExpectNames("nodes", "real sim-node-1")
		f.ExpectNames("pods", "on-real")
	})
}

func TestAPodStartsAndStopsSlowly(t *testing.T) {
	onNodes(t, 1, "", func(f *controllertest.Fixture) {
		createScripted(f, "slow", "start-delay: 10s, ready-delay: 5s, stop-delay: 20s", "initContainers: [{name: first, image: init}]")
		f.Expect("pods/slow", "[status.initContainerStatuses.0.state.terminated.reason,"+ofMain+"state.waiting.reason]", "[Completed,ContainerCreating]")
		expectLog(f, "slow", "", `container "main" in pod "slow" is waiting to start: ContainerCreating`)
		f.Sleep(10 * time.Second)
		f.Expect("pods/slow", podState, "[Running,False]")
		f.Sleep(5 * time.Second)
		f.Expect("pods/slow", podState, "[Running,True]")

		followed := make(chan string)
		go func() { followed <- logOf(f, "slow", "follow=true&tailLines=0") }()
		f.Delete("pods/slow", metav1.DeletePropagationBackground)
		f.Sleep(19 * time.Second)
		f.ExpectNames("pods", "slow")
		f.Sleep(time.Second)
		f.ExpectNames("pods", "")
		if got := <-followed; strings.Count(got, "[simulated] ") != 1 {
			f.Errorf("following the log to its end gave %q", got)
		}
	})
}

func TestACrashingPodBacksOff(t *testing.T) {
	onNodes(t, 1, "", func(f *controllertest.Fixture) {
		createScripted(f, "crash", "exit-code: '3'", "")
		const state = "[status.phase," + ofMain + "restartCount," + ofMain + "state.waiting.reason," + ofMain + "lastState.terminated.exitCode]"
		f.Expect("pods/crash", state, "[Running,1,CrashLoopBackOff,3]")
		f.Sleep((10 + 20 + 39) * time.Second)
		f.Expect("pods/crash", state, "[Running,3,CrashLoopBackOff,3]")
		f.ExpectEvent("BackOff", "Back-off restarting failed container main")
		expectLog(f, "crash", "previous=true&timestamps=true&tailLines=1", "2000-01-01T00:00:30.000000000Z [simulated] container \"main\" exited with code 3\n")
		expectLog(f, "crash", "limitBytes=11", "[simulated]")
		expectLog(f, "crash", "tailLines=-1", "must be greater than or equal to 0")

		f.Patch("pods/crash", `{metadata: {annotations: null}, spec: {containers: [{name: main, image: mended}]}}`)
		f.Expect("pods/crash", podState, "[Running,True]")
		expectLog(f, "crash", "", "started from image \"mended\" on node \"sim-node-1\"\n")
	})
}

func TestHowScriptedPodsFare(t *testing.T) {
	for _, c := range []struct{ script, spec, query, want string }{
		{"ready: 'false'", "", podState, "[Running,False]"},
		{"image-pull: fail", "", ofMain + "state.waiting.reason", "ImagePullBackOff"},
		{"run-for: 30s", "restartPolicy: Never", podState, "[Succeeded,False]"},
		{"exit-code: '7'", "restartPolicy: Never", "[status.phase," + ofMain + "state.terminated.exitCode]", "[Failed,7]"},
		{"container: first, exit-code: '1'", "restartPolicy: Never, initContainers: [{name: first, image: a}]", podState, "[Failed,False]"},
		{"container: first, exit-code: '1'", "initContainers: [{name: first, image: a}]", ofMain + "state.waiting.reason", "PodInitializing"},
		{"run-for: 1s", "restartPolicy: OnFailure, initContainers: [{name: side, image: a, restartPolicy: Always}]",
			"[status.phase,status.initContainerStatuses.0.state.terminated.reason]", "[Succeeded,Completed]"},
		{"", "activeDeadlineSeconds: 30", "[status.phase,status.reason]", "[Failed,DeadlineExceeded]"},
		{"", "readinessGates: [{conditionType: a.test/b}]", podState, "[Running,False]"},
		{"", "hostNetwork: true", "status.podIP", "172.18.0.2"},
		{"exit-code: many", "", ofMain + "state.waiting.message", `annotation mini-apiserver.io/exit-code: \many\ is not a number from 0 to 255`},
		{"redy: 'true'", "", ofMain + "state.waiting.reason", "InvalidScript"},
	} {
		onNodes(t, 1, "", func(f *controllertest.Fixture) {
			createScripted(f, "pod", c.script, c.spec)
			f.Sleep(time.Minute)
			f.Expect("pods/pod", c.query, c.want)
			if strings.Contains(c.script, "redy") {
				f.ExpectEvent("InvalidScript", "mini-apiserver.io/redy is unknown")
			}
		})
	}
}

func TestAPodWaitsForItsSecretAndConfigMap(t *testing.T) {
	onNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.Create("pods", `{metadata: {name: web}, spec: {volumes: [{name: v, secret: {secretName: keys}}],
			containers: [{name: main, image: web, env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]}]}}`)
		f.ExpectEvent("FailedMount", `secret \"keys\" not found`)
		f.Create("secrets", `{metadata: {name: keys}}`)
		f.Create("configmaps", `{metadata: {name: settings}}`)
		f.Expect("pods/web", ofMain+"state.waiting", "{reason:CreateContainerConfigError,message:couldn't find key a in ConfigMap default/settings}")
		f.Patch("configmaps/settings", `{data: {a: b}}`)
		f.Expect("pods/web", podState, "[Running,True]")
	})
}

func TestAJobsPodsFinish(t *testing.T) {
	onNodes(t, 1, "job", func(f *controllertest.Fixture) {
		f.Create("jobs", `{metadata: {name: task}, spec: {completions: 3, template: {spec: {restartPolicy: Never, containers: [{name: c, image: task}]}}}}`)
		f.Expect("jobs/task", `[status.succeeded,status.conditions.#(type=="Complete").status]`, "[3,True]")
	})
}

func TestASilentNodeLosesItsPods(t *testing.T) {
	onNodes(t, 1, "", func(f *controllertest.Fixture) {
		const node = `[status.conditions.#(type=="Ready").status,spec.taints.#.key]`
		createScripted(f, "web", "", "")
		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: "true"}}}`)
		f.Sleep(51 * time.Second)
		f.Expect("nodes/sim-node-1", node, "[Unknown,[node.kubernetes.io/unreachable,node.kubernetes.io/unreachable]]")
		f.Expect("pods/web", podState, "[Running,False]")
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
	onNodes(t, 0, "", func(f *controllertest.Fixture) {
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
