package simulator_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

const (
	onFirst = "nodeName: sim-node-1"
	evicted = `#(status.reason=="Evicted")#.metadata.name`
)

func TestAKubeletRejectsAPodThatDoesNotFit(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.CreatePod("resident", "a", "resources: {requests: {cpu: 31}}, ports: [{containerPort: 1, hostPort: 1}]", "")
		f.RestartWithNodes(1)
		for _, c := range []struct{ name, container, spec, want string }{
			{"big", "resources: {requests: {cpu: 2}}", "", "[Failed,OutOfcpu]"},
			{"port", "ports: [{containerPort: 1, hostPort: 1}]", "", "[Failed,NodePorts]"},
			{"picky", "", "nodeSelector: {a: b}", "[Failed,NodeAffinity]"},
			{"windows", "", "os: {name: windows}", "[Failed,PodOSNotSupported]"},
			{"gpu", "resources: {limits: {a.test/gpu: 1}}", "", "[Running]"},
			{"small", "resources: {requests: {cpu: 1}}", "", "[Running]"},
		} {
			f.CreatePod(c.name, "a", c.container, onFirst+", "+c.spec)
			f.Expect("pods/"+c.name, "status.[phase,reason]", c.want)
		}
		f.Expect("pods/big", "status.message",
			"Pod was rejected: Node didn't have enough resource: cpu, requested: 2000, used: 31000, capacity: 32000")
	})
}

func TestRejectionsOfAReplicaSetsPodsSlowDown(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "replicaset", func(f *controllertest.Fixture) {
		f.Create("replicasets", `{metadata: {name: w}, spec: {selector: {matchLabels: {app: w}}, template: {metadata: {labels: {app: w}},
			spec: {%s, nodeSelector: {a: b}, containers: [{name: c, image: a}]}}}}`, onFirst)
		f.Sleep(time.Minute)
		if pods := f.Read("pods", "#").Int(); pods < 2 || pods > 120 {
			t.Errorf("after a minute there are %d pods", pods)
		}
	})
}

func TestANodeUnderPressureEvictsInAKubeletsOrder(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.Create("priorityclasses", `{metadata: {name: high}, value: 10}`)
		const pod = `{metadata: {name: %s, annotations: {mini-apiserver.io/memory: %s}},
			spec: {priorityClassName: %q, containers: [{name: c, image: a, resources: {requests: {memory: %s}}}]}}`
		f.Create("pods", pod, "a-far-over", "10Gi", "", "1Gi")
		f.Create("pods", pod, "b-just-over", "20Gi", "", "19Gi")
		f.Create("pods", pod, "c-important", "20Gi", "high", "1Gi")
		f.Create("pods", pod, "d-within", "30Gi", "", "30Gi")
		f.Create("pods", pod, "e-critical", "1Gi", "system-node-critical", "1Mi")

		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/memory: 50Gi}}}`)
		f.Sleep(time.Minute)
		f.Expect("pods", evicted, "a-far-over")
		f.Expect("pods/a-far-over", `status.[phase,message,containerStatuses.0.state.terminated.exitCode,`+
			`conditions.#(type=="DisruptionTarget").reason]`, "[Failed,The node was low on resource: memory. "+
			"Container c was using 10Gi, request is 1Gi, has larger consumption of memory. ,137,TerminationByKubelet]")
		f.Expect("nodes/sim-node-1", "spec.taints", "")

		f.Patch("nodes/sim-node-1", `{metadata: {annotations: {mini-apiserver.io/memory: 128Gi}}}`)
		f.Expect("pods", evicted, "a-far-over b-just-over")
		f.Sleep(3 * time.Second)
		f.Expect("pods", evicted, "a-far-over b-just-over c-important")
		f.Sleep(time.Minute)
		f.CreatePod("f-best-effort", "a", "", onFirst)
		f.Expect("pods", evicted, "a-far-over b-just-over c-important d-within f-best-effort")
	})
}

func TestAPushedSummaryEvictsByItsOwnFigures(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.CreatePod("small", "a", "", "")
		f.CreatePod("large", "a", "", "")
		f.CreatePod("medium", "a", "", "")
		f.Sleep(time.Second)
		summary := f.Body("", `{node: {nodeName: sim-node-1, fs: {availableBytes: 1, capacityBytes: 100}}, pods: [
			{podRef: {namespace: default, name: small}, ephemeral-storage: {usedBytes: 1}},
			{podRef: {namespace: default, name: medium}, ephemeral-storage: {usedBytes: 2}},
			{podRef: {namespace: default, name: large}, ephemeral-storage: {usedBytes: 3}}]}`)
		_, err := f.Registry.Update(f.Context(), f.Request("nodes/sim-node-1/status/stats"), summary, metav1.UpdateOptions{})
		f.Check(err)
		f.Sleep(10 * time.Second)
		f.Expect("nodes/sim-node-1", "spec.taints.#.key", "[node.kubernetes.io/disk-pressure]")
		f.Sleep(time.Minute)
		f.Expect("pods", evicted, "large")
		f.Expect("nodes/sim-node-1", "spec.taints", "")
	})
}

func TestALabelledNodeIsSimulatedAsItIs(t *testing.T) {
	controllertest.RunOnNodes(t, 2, "", func(f *controllertest.Fixture) {
		f.Options.Zones = []string{"a", "b"}
		f.RestartWithNodes(3)
		f.Create("nodes", `{metadata: {name: gpu, labels: {mini-apiserver.io/simulated: "true", topology.kubernetes.io/zone: c}},
			spec: {taints: [{key: gpu, effect: NoSchedule}]}, status: {capacity: {memory: 1Gi, a.test/gpu: 1}}}`)
		for _, name := range []string{"one", "two"} {
			f.CreatePod(name, "a", "resources: {limits: {a.test/gpu: 1}}", "tolerations: [{key: gpu, operator: Exists}]")
		}
		f.RestartWithNodes(3)
		f.Sleep(time.Hour)
		f.Expect("nodes", `#.metadata.[name,labels.topology\.kubernetes\.io/zone]`, "[gpu,c] [sim-node-1,a] [sim-node-2,b] [sim-node-3,a]")
		f.Expect("nodes/gpu", "[spec.taints.#.key,status.allocatable.memory,status.allocatable.pods]", "[[gpu],1Gi,110]")
		f.Expect("pods", "#.status.[phase,hostIP,podIP]", "[Pending] [Running,172.19.0.2,100.64.0.2]")

		f.Delete("nodes/gpu", metav1.DeletePropagationBackground)
		f.ExpectNames("nodes", "sim-node-1 sim-node-2 sim-node-3")
		f.ExpectNames("pods", "two")
	})
}

func TestAPodStartsWithoutItsSecretsIfTheyAreAssumed(t *testing.T) {
	controllertest.RunOnNodes(t, 1, "", func(f *controllertest.Fixture) {
		f.CreatePod("volume", "a", "volumeMounts: [{name: v, mountPath: /keys}]",
			"volumes: [{name: v, secret: {secretName: keys}}]")
		f.CreatePod("env", "a", "env: [{name: A, valueFrom: {secretKeyRef: {name: keys, key: a}}}]", "")
		f.ExpectEvent("FailedMount", "--assume-secrets")
		f.ExpectEvent("Failed", "--assume-secrets")
		f.Options.AssumeSecrets = true
		f.RestartWithNodes(1)
		f.Expect("pods", "#.status.phase", "Running Running")
	})
}
