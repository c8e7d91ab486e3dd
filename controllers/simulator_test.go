package controllers_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	podState = `[status.phase,status.conditions.#(type=="Ready").status]`
	ofMain   = "status.containerStatuses.0."
)

func (s *stage) restartWithNodes(nodes int) {
	s.manager.Stop()
	s.options.Nodes = nodes
	s.start()
}

// onNodes runs a test with simulated nodes and what acts on them, and further controllers.
func onNodes(t *testing.T, nodes int, further string, test func(*stage)) {
	onStage(t, strings.TrimSuffix("scheduler,simulated-nodes,nodelifecycle,taint-eviction,podgc,"+further, ","), func(s *stage) {
		s.restartWithNodes(nodes)
		test(s)
	})
}

// createScripted takes annotations without their prefix, as in "ready: 'false', run-for: 3s".
func (s *stage) createScripted(name, script, spec string) {
	s.Helper()
	if script != "" {
		script = "mini-apiserver.io/" + strings.ReplaceAll(script, ", ", ", mini-apiserver.io/")
	}
	s.create("pods", `{metadata: {name: %s, annotations: {%s}}, spec: {containers: [{name: main, image: web}], %s}}`, name, script, spec)
}

func (s *stage) logOf(pod, query string) string {
	request := s.request("pods/" + pod + "/log")
	request.Query, _ = url.ParseQuery(query)
	var text strings.Builder
	answer, err := s.registry.Get(s.Context(), request, metav1.GetOptions{})
	if err == nil {
		err = answer.Stream(&text)
	}
	if err != nil {
		return err.Error()
	}
	return text.String()
}

func (s *stage) expectLog(pod, query, want string) {
	s.Helper()
	if got := s.logOf(pod, query); !strings.HasSuffix(got, want) {
		s.Errorf("the log with %q is %q, want it to end in %q", query, got, want)
	}
}

func TestSimulatedNodesComeAndGo(t *testing.T) {
	onNodes(t, 3, "", func(s *stage) {
		s.create("nodes", `{metadata: {name: real}}`)
		s.createScripted("on-real", "", "nodeName: real")
		s.createScripted("on-third", "cpu: 250m, memory: 1Gi", "nodeName: sim-node-3")
		s.pass(time.Hour)
		s.expect("nodes/sim-node-3", `[spec.podCIDR,status.conditions.#(type=="Ready").status,spec.taints]`, "[10.128.8.0/22,True]")
		s.expect("nodes/real", "spec.taints.#.key", "[node.kubernetes.io/not-ready]")
		s.expect("pods", "#.[metadata.name,status.phase,status.podIP]", "[on-real,Pending] [on-third,Running,10.128.8.2]")
		s.expectEvent("Started", "Started container main")
		var summary strings.Builder
		answer, err := s.registry.Get(s.Context(), s.request("nodes/sim-node-3/status/stats"), metav1.GetOptions{})
		s.check(err)
		s.check(answer.Stream(&summary))
		if !strings.Contains(summary.String(), `"usageNanoCores":300000000`) {
			s.Errorf("the node does not use its own 50m and its pod's 250m: %s", &summary)
		}

		s.restartWithNodes(3)
		s.createScripted("later", "", "nodeName: sim-node-3")
		s.expect("pods/later", "status.podIP", "10.128.8.3")
		s.restartWithNodes(1)
		s.expectNames("nodes", "real sim-node-1")
		s.expectNames("pods", "on-real")
	})
}

func TestAPodStartsAndStopsSlowly(t *testing.T) {
	onNodes(t, 1, "", func(s *stage) {
		s.createScripted("slow", "start-delay: 10s, ready-delay: 5s, stop-delay: 20s", "initContainers: [{name: first, image: init}]")
		s.expect("pods/slow", "[status.initContainerStatuses.0.state.terminated.reason,"+ofMain+"state.waiting.reason]", "[Completed,ContainerCreating]")
		s.expectLog("slow", "", `container "main" in pod "slow" is waiting to start: ContainerCreating`)
		s.pass(10 * time.Second)
		s.expect("pods/slow", podState, "[Running,False]")
		s.pass(5 * time.Second)
		s.expect("pods/slow", podState, "[Running,True]")

		followed := make(chan string)
		go func() { followed <- s.logOf("slow", "follow=true&tailLines=0") }()
		s.delete("pods/slow", metav1.DeletePropagationBackground)
		s.pass(19 * time.Second)
		s.expectNames("pods", "slow")
		s.pass(time.Second)
		s.expectNames("pods", "")
		if got := <-followed; strings.Count(got, "[simulated] ") != 1 {
			s.Errorf("following the log to its end gave %q", got)
		}
	})
}

func TestACrashingPodBacksOff(t *testing.T) {
	onNodes(t, 1, "", func(s *stage) {
		s.createScripted("crash", "exit-code: '3'", "")
		const state = "[status.phase," + ofMain + "restartCount," + ofMain + "state.waiting.reason," + ofMain + "lastState.terminated.exitCode]"
		s.expect("pods/crash", state, "[Running,1,CrashLoopBackOff,3]")
		s.pass((10 + 20 + 39) * time.Second)
		s.expect("pods/crash", state, "[Running,3,CrashLoopBackOff,3]")
		s.expectEvent("BackOff", "Back-off restarting failed container main")
		s.expectLog("crash", "previous=true&timestamps=true&tailLines=1", "2000-01-01T00:00:30.000000000Z [simulated] container \"main\" exited with code 3\n")
		s.expectLog("crash", "limitBytes=11", "[simulated]")
		s.expectLog("crash", "tailLines=-1", "must be greater than or equal to 0")

		s.patch("pods/crash", `{metadata: {annotations: null}, spec: {containers: [{name: main, image: mended}]}}`)
		s.expect("pods/crash", podState, "[Running,True]")
		s.expectLog("crash", "", "started from image \"mended\" on node \"sim-node-1\"\n")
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
		onNodes(t, 1, "", func(s *stage) {
			s.createScripted("pod", c.script, c.spec)
			s.pass(time.Minute)
			s.expect("pods/pod", c.query, c.want)
			if strings.Contains(c.script, "redy") {
				s.expectEvent("InvalidScript", "mini-apiserver.io/redy is unknown")
			}
		})
	}
}

func TestAPodWaitsForItsSecretAndConfigMap(t *testing.T) {
	onNodes(t, 1, "", func(s *stage) {
		s.create("pods", `{metadata: {name: web}, spec: {volumes: [{name: v, secret: {secretName: keys}}],
			containers: [{name: main, image: web, env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]}]}}`)
		s.expectEvent("FailedMount", `secret \"keys\" not found`)
		s.create("secrets", `{metadata: {name: keys}}`)
		s.create("configmaps", `{metadata: {name: settings}}`)
		s.expect("pods/web", ofMain+"state.waiting", "{reason:CreateContainerConfigError,message:couldn't find key a in ConfigMap default/settings}")
		s.patch("configmaps/settings", `{data: {a: b}}`)
		s.expect("pods/web", podState, "[Running,True]")
	})
}

func TestAJobsPodsFinish(t *testing.T) {
	onNodes(t, 1, "job", func(s *stage) {
		s.create("jobs", `{metadata: {name: task}, spec: {completions: 3, template: {spec: {restartPolicy: Never, containers: [{name: c, image: task}]}}}}`)
		s.expect("jobs/task", `[status.succeeded,status.conditions.#(type=="Complete").status]`, "[3,True]")
	})
}

func TestASilentNodeLosesItsPods(t *testing.T) {
	onNodes(t, 1, "", func(s *stage) {
		const node = `[status.conditions.#(type=="Ready").status,spec.taints.#.key]`
		s.createScripted("web", "", "")
		s.patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: "true"}}}`)
		s.pass(51 * time.Second)
		s.expect("nodes/sim-node-1", node, "[Unknown,[node.kubernetes.io/unreachable,node.kubernetes.io/unreachable]]")
		s.expect("pods/web", podState, "[Running,False]")
		s.pass(298 * time.Second)
		s.expect("pods/web", "metadata.deletionGracePeriodSeconds", "")
		s.pass(2 * time.Second)
		s.expect("pods/web", "metadata.deletionGracePeriodSeconds", "30")

		s.patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/stopped: null, mini-apiserver.io/memory: 128Gi}}}`)
		s.expect("nodes/sim-node-1", node, "[True,[node.kubernetes.io/memory-pressure]]")
		s.expectNames("pods", "")
	})
}

func TestANodeThatAUserPushesToIsWatchedToo(t *testing.T) {
	onNodes(t, 0, "", func(s *stage) {
		s.create("nodes", `{metadata: {name: real}}`)
		for range 3 {
			s.create("nodes/real/status/stats", `{node: {nodeName: real}}`)
			s.pass(49 * time.Second)
			s.expect("nodes/real", `[status.conditions.#(type=="Ready").status,spec.taints]`, "[True]")
		}
		s.pass(2 * time.Second)
		s.expect("nodes/real", `status.conditions.#(type=="Ready").reason`, "NodeStatusUnknown")
		s.expectIdle()
	})
}
