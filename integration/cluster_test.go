package integration

import (
	"strings"
	"testing"
)

const statefulAndDaemons = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: "example.test/db:1"}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}, annotations: {mini-apiserver.io/cpu: 250m, mini-apiserver.io/memory: 64Mi}}
    spec: {containers: [{name: main, image: "example.test/agent:1"}]}
`

func TestKubectlRunsAClusterFromStartToEnd(t *testing.T) {
	t.Parallel()
	s := serve(t, "--nodes", "2")
	s.kubectl("create", "namespace", "shop")
	run := func(command string) string {
		t.Helper()
		return s.kubectl(append([]string{"-n", "shop"}, strings.Fields(command)...)...)
	}
	// await compares words, so that it does not depend on the widths of columns.
	await := func(command, want string) {
		t.Helper()
		eventually(t, command+" prints "+want, func() bool {
			printed, err := s.tryKubectl("", append([]string{"-n", "shop"}, strings.Fields(command)...)...)
			return err == nil && strings.Contains("<"+strings.Join(strings.Fields(printed), " ")+">", want)
		})
	}
	const webPods = "get pods -l app=web -o jsonpath="

	run("create deployment web --image example.test/web:1 --replicas 2")
	run("rollout status deployment/web")
	run("set image deployment/web web=example.test/web:2")
	run("rollout status deployment/web")
	await(webPods+"{.items[*].status.containerStatuses[*].image}", "<example.test/web:2 example.test/web:2>")
	run("rollout undo deployment/web")
	await(webPods+"{.items[*].status.containerStatuses[*].image}", "<example.test/web:1 example.test/web:1>")
	wantText(t, run("logs deployment/web"), "[simulated]", `started from image "example.test/web:1"`)

	run("expose deployment web --port 80 --type LoadBalancer")
	await("get service web", "198.18.0.1")
	await("get endpointslices -o jsonpath={.items[*].endpoints[*].conditions.ready}", "<true true>")

	s.kubectlWith(statefulAndDaemons, "apply", "-n", "shop", "-f", "-")
	run("rollout status statefulset/db")
	await("get pvc data-db-0 data-db-1 -o jsonpath={.items[*].status.phase}", "<Bound Bound>")
	wantText(t, run("rollout status daemonset/agent"), "successfully rolled out")
	await("top pods -l app=agent --sum", "500m 128Mi")
	wantText(t, run("top nodes"), "sim-node-1", "sim-node-2")

	run("create job task --image example.test/task:1")
	run("wait job/task --for condition=Complete")

	wantText(t, run("drain sim-node-1 --ignore-daemonsets"), "node/sim-node-1 drained")
	await("get pods -l app!=agent --field-selector status.phase=Running -o jsonpath={.items[*].spec.nodeName}", "<sim-node-2 sim-node-2 sim-node-2 sim-node-2>")

	run("delete deployment web --cascade=foreground")
	wantText(t, run("get pods,replicasets -l app=web"), "No resources found")
	run("delete namespace shop")
	await("get pods,pvc,pv -A", "No resources found")
}
