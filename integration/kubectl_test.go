package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const webPod = `
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec:
  containers:
  - {name: main, image: "example.test/web:1", ports: [{containerPort: 80}]}
  - {name: side, image: "example.test/side:1"}
`

const webController = `
apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: "example.test/web:1"}]}
`

func bare(t testing.TB) *process { return serve(t, "--in-memory", "--controllers", "none") }

func TestKubectlApplyAndDiff(t *testing.T) {
	t.Parallel()
	s := bare(t)
	wantText(t, s.kubectlWith(webPod, "apply", "-f", "-"), "pod/web created")
	s.kubectlWith(webPod, "diff", "-f", "-")

	changed := strings.Replace(webPod, "web:1", "web:2", 1)
	diff, err := s.tryKubectl(changed, "diff", "-f", "-")
	if err == nil {
		t.Error("diff saw no difference")
	}
	wantText(t, diff, "+  - image: example.test/web:2")
	wantText(t, s.kubectlWith(changed, "apply", "-f", "-"), "pod/web configured")
	wantText(t, s.kubectl("get", "pod", "web", "-o", "jsonpath={.spec.containers[*].image}"), "example.test/web:2 example.test/side:1")

	refusal, _ := s.tryKubectl(webPod+"  colour: red\n", "apply", "-f", "-")
	wantText(t, refusal, `unknown field "spec.colour"`)
}

func TestKubectlServerSideApply(t *testing.T) {
	t.Parallel()
	s := bare(t)
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {colour: red}}"
	s.kubectlWith("---\n"+settings, "apply", "-f", "-")
	wantText(t, s.kubectlWith("---\n"+settings, "apply", "--server-side", "-f", "-"), "serverside-applied")

	blue := "---\n" + strings.Replace(settings, "red", "blue", 1)
	conflict, _ := s.tryKubectl(blue, "apply", "--server-side", "--field-manager", "other", "-f", "-")
	wantText(t, conflict, `conflict with "kubectl"`, ".data.colour")
	s.kubectlWith(blue, "apply", "--server-side", "--field-manager", "other", "--force-conflicts", "-f", "-")
	wantText(t, s.kubectl("get", "cm", "settings", "-o", "jsonpath={.data.colour}"), "blue")
}

func TestKubectlAppliesAList(t *testing.T) {
	t.Parallel()
	wantText(t, bare(t).kubectlWith(`
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: one}}
- {apiVersion: v1, kind: Service, metadata: {name: two}, spec: {ports: [{port: 80}], deprecatedPublicIPs: [192.0.2.1]}}
`, "apply", "-f", "-"), "serviceaccount/one created", "service/two created")
}

func TestKubectlCreateEditAndWatch(t *testing.T) {
	t.Parallel()
	s := bare(t)
	s.kubectl("create", "configmap", "first", "--from-literal", "colour=red")

	var watched output
	watch := s.kubectlCommand(t.Context(), "get", "configmaps", "-w", "--output-watch-events")
	watch.Stdout = &watched
	if err := watch.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = watch.Wait() })
	eventually(t, "the watch shows what exists", func() bool { return strings.Contains(watched.String(), "first") })

	editor := filepath.Join(t.TempDir(), "editor")
	if err := os.WriteFile(editor, []byte(`sed 's/colour: red/colour: blue/' "$1" >"$1.new" && mv "$1.new" "$1"`), 0o600); err != nil {
		t.Fatal(err)
	}
	edit := s.kubectlCommand(t.Context(), "edit", "configmap", "first")
	edit.Env = append(edit.Env, "KUBE_EDITOR=sh "+editor)
	if printed, err := edit.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	wantText(t, s.kubectl("get", "cm", "first", "-o", "jsonpath={.data.colour}"), "blue")

	s.kubectl("delete", "configmap", "first")
	eventually(t, "the watch shows the deletion", func() bool { return strings.Contains(watched.String(), "DELETED") })
	wantText(t, watched.String(), "DATA", "ADDED", "MODIFIED")
}

func TestKubectlScaleExposeDescribeExplain(t *testing.T) {
	t.Parallel()
	s := bare(t)
	s.kubectlWith(webController, "create", "-f", "-")
	s.kubectl("scale", "rc", "web", "--replicas", "3")
	s.kubectl("scale", "rc", "web", "--current-replicas", "3", "--replicas", "4")
	s.kubectl("expose", "rc", "web", "--port", "80", "--type", "NodePort")
	wantText(t, s.kubectl("get", "all"), "replicationcontroller/web   4", "service/web", "NodePort", "10.0.")
	wantText(t, s.kubectl("describe", "rc/web", "service/web"), "0 current / 4 desired", "app=web")
	wantText(t, s.kubectl("explain", "pod.spec.containers.image"), "FIELD: image <string>")
	wantText(t, s.kubectl("explain", "service.spec", "--output", "plaintext-openapiv2"), "deprecatedPublicIPs")
	wantText(t, s.kubectl("get", "componentstatuses"), "Healthy")
}

func TestKubectlWaitAndDrain(t *testing.T) {
	t.Parallel()
	s := bare(t)
	s.kubectlWith("---\n{apiVersion: v1, kind: Node, metadata: {name: worker}}", "create", "-f", "-")
	s.kubectlWith(webPod+"  nodeName: worker\n  terminationGracePeriodSeconds: 0\n", "create", "-f", "-")

	wait := s.kubectlCommand(t.Context(), "wait", "pod/web", "--for", "condition=Ready")
	if err := wait.Start(); err != nil {
		t.Fatal(err)
	}
	s.kubectl("patch", "pod", "web", "--subresource", "status", "-p", `{"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
	if err := wait.Wait(); err != nil {
		t.Fatalf("kubectl wait: %v", err)
	}

	wantText(t, s.kubectl("describe", "node", "worker"), "Non-terminated Pods:", "web")
	wantText(t, s.kubectl("drain", "worker", "--force"), "pod/web evicted", "node/worker drained")
	wantText(t, s.kubectl("get", "nodes"), "SchedulingDisabled")
	wantText(t, s.kubectl("get", "pods"), "No resources found")
}

func TestKubectlDeletesANamespace(t *testing.T) {
	t.Parallel()
	s := serve(t, "--in-memory", "--controllers", "namespace")
	s.kubectl("create", "namespace", "scratch")
	s.kubectl("create", "secret", "generic", "token", "--from-literal", "k=v", "-n", "scratch")
	s.kubectl("delete", "namespace", "scratch")
	wantText(t, s.kubectl("get", "secrets", "-A"), "No resources found")
}
