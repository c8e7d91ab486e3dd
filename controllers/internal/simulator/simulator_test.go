package simulator_test

import (
	"net/url"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const ofMain = "status.containerStatuses.0."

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
	controllertest.RunOnNodes(t, 3, "", func(f *controllertest.Fixture) {
		f.Create("nodes", `{metadata: {name: real}}`)
		f.CreateScripted("on-real", "", "nodeName: real")
		f.CreateScripted("on-third", "cpu: 250m, memory: 1Gi", "nodeName: sim-node-3")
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

		f.RestartWithNodes(3)
		f.CreateScripted("later", "", "nodeName: sim-node-3")
		f.Expect("pods/later", "status.podIP", "10.128.8.3")
		f.RestartWithNodes(1)
		f.ExpectNames("nodes", "real sim-node-1")
		f.ExpectNames("pods", "on-real")
	})
}

func TestAPodStartsAndStopsSlowly(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.CreateScripted("slow", "start-delay: 10s, ready-delay: 5s, stop-delay: 20s", "initContainers: [{name: first, image: init}]")
		f.Expect("pods/slow", "[status.initContainerStatuses.0.state.terminated.reason,"+ofMain+"state.waiting.reason]", "[Completed,ContainerCreating]")
		expectLog(f, "slow", "", `container "main" in pod "slow" is waiting to start: ContainerCreating`)
		f.Sleep(10 * time.Second)
		f.Expect("pods/slow", controllertest.PodState, "[Running,False]")
		f.Sleep(5 * time.Second)
		f.Expect("pods/slow", controllertest.PodState, "[Running,True]")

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
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.CreateScripted("crash", "exit-code: '3'", "")
		const state = "[status.phase," + ofMain + "restartCount," + ofMain + "state.waiting.reason," + ofMain + "lastState.terminated.exitCode]"
		f.Expect("pods/crash", state, "[Running,1,CrashLoopBackOff,3]")
		f.Sleep((10 + 20 + 39) * time.Second)
		f.Expect("pods/crash", state, "[Running,3,CrashLoopBackOff,3]")
		f.ExpectEvent("BackOff", "Back-off restarting failed container main")
		expectLog(f, "crash", "previous=true&timestamps=true&tailLines=1", "2000-01-01T00:00:30.000000000Z [simulated] container \"main\" exited with code 3\n")
		expectLog(f, "crash", "limitBytes=11", "[simulated]")
		expectLog(f, "crash", "tailLines=-1", "must be greater than or equal to 0")

		f.Patch("pods/crash", `{metadata: {annotations: null}, spec: {containers: [{name: main, image: mended}]}}`)
		f.Expect("pods/crash", controllertest.PodState, "[Running,True]")
		expectLog(f, "crash", "", "started from image \"mended\" on node \"sim-node-1\"\n")
	})
}

func TestHowScriptedPodsFare(t *testing.T) {
	for _, c := range []struct{ script, spec, query, want string }{
		{"ready: 'false'", "", controllertest.PodState, "[Running,False]"},
		{"image-pull: fail", "", ofMain + "state.waiting.reason", "ImagePullBackOff"},
		{"run-for: 30s", "restartPolicy: Never", controllertest.PodState, "[Succeeded,False]"},
		{"exit-code: '7'", "restartPolicy: Never", "[status.phase," + ofMain + "state.terminated.exitCode]", "[Failed,7]"},
		{"container: first, exit-code: '1'", "restartPolicy: Never, initContainers: [{name: first, image: a}]", controllertest.PodState, "[Failed,False]"},
		{"container: first, exit-code: '1'", "initContainers: [{name: first, image: a}]", ofMain + "state.waiting.reason", "PodInitializing"},
		{"run-for: 1s", "restartPolicy: OnFailure, initContainers: [{name: side, image: a, restartPolicy: Always}]",
			"[status.phase,status.initContainerStatuses.0.state.terminated.reason]", "[Succeeded,Completed]"},
		{"", "activeDeadlineSeconds: 30", "[status.phase,status.reason]", "[Failed,DeadlineExceeded]"},
		{"", "readinessGates: [{conditionType: a.test/b}]", controllertest.PodState, "[Running,False]"},
		{"", "hostNetwork: true", "status.podIP", "172.18.0.2"},
		{"exit-code: many", "", ofMain + "state.waiting.message", `annotation mini-apiserver.io/exit-code: \many\ is not a number from 0 to 255`},
		{"redy: 'true'", "", ofMain + "state.waiting.reason", "InvalidScript"},
	} {
		controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
			f.CreateScripted("pod", c.script, c.spec)
			f.Sleep(time.Minute)
			f.Expect("pods/pod", c.query, c.want)
			if strings.Contains(c.script, "redy") {
				f.ExpectEvent("InvalidScript", "mini-apiserver.io/redy is unknown")
			}
		})
	}
}

func TestAPodWaitsForItsSecretAndConfigMap(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.Create("pods", `{metadata: {name: web}, spec: {volumes: [{name: v, secret: {secretName: keys}}],
			containers: [{name: main, image: web, volumeMounts: [{name: v, mountPath: /keys}],
				env: [{name: A, valueFrom: {configMapKeyRef: {name: settings, key: a}}}]}]}}`)
		f.ExpectEvent("FailedMount", `secret \"keys\" not found`)
		f.Create("secrets", `{metadata: {name: keys}}`)
		f.Create("configmaps", `{metadata: {name: settings}}`)
		f.Expect("pods/web", ofMain+"state.waiting", "{reason:CreateContainerConfigError,message:couldn't find key a in ConfigMap default/settings}")
		f.Patch("configmaps/settings", `{data: {a: b}}`)
		f.Expect("pods/web", controllertest.PodState, "[Running,True]")
	})
}

func TestAJobsPodsFinish(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "job", func(f *controllertest.Fixture) {
		f.Create("jobs", `{metadata: {name: task}, spec: {completions: 3, template: {spec: {restartPolicy: Never, containers: [{name: c, image: task}]}}}}`)
		f.Expect("jobs/task", `[status.succeeded,status.conditions.#(type=="Complete").status]`, "[3,True]")
	})
}
