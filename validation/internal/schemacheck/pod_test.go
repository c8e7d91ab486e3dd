package schemacheck

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

const typicalPod = `
apiVersion: v1
kind: Pod
metadata: {name: web-5d9c7b-x2x4z, namespace: shop, labels: {app: web, tier: front}}
spec:
  dnsPolicy: ClusterFirst
  restartPolicy: Always
  nodeName: node-1
  serviceAccountName: default
  securityContext: {runAsUser: 1000}
  terminationGracePeriodSeconds: 30
  tolerations:
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  - {key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}
  volumes: [{name: settings, configMap: {name: web, defaultMode: 420}}]
  containers:
  - name: web
    image: web:1
    imagePullPolicy: IfNotPresent
    terminationMessagePolicy: File
    env: [{name: MODE, value: live}, {name: POD, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}]
    ports: [{name: http, containerPort: 8080, protocol: TCP}]
    resources: {requests: {cpu: 100m, memory: 64Mi}, limits: {cpu: "1", memory: 128Mi}}
    readinessProbe: {httpGet: {path: /, port: http, scheme: HTTP}, periodSeconds: 10, timeoutSeconds: 1, successThreshold: 1, failureThreshold: 3}
    volumeMounts: [{name: settings, mountPath: /etc/web}]
status: {phase: Running, podIP: 10.244.0.5, podIPs: [{ip: 10.244.0.5}], conditions: [{type: Ready, status: "True"}]}
`

func podTree(tb testing.TB, edit func(*corev1.Container)) map[string]any {
	tb.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(typicalPod), pod); err != nil {
		tb.Fatal(err)
	}
	edit(&pod.Spec.Containers[0])
	tree, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		tb.Fatal(err)
	}
	return tree
}

func TestFaultsAreFoundThroughSharedDefinitions(t *testing.T) {
	var got []string
	for _, err := range Validate(corev1.SchemeGroupVersion.WithKind("Pod"), podTree(t, func(c *corev1.Container) {
		c.Name, c.Ports[0].ContainerPort = "", 70000
	})) {
		got = append(got, err.Error())
	}
	want := []string{
		"spec.containers[0].name: Required value",
		"spec.containers[0].ports[0].containerPort: Invalid value: 70000: must be between 1 and 65535, inclusive",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func BenchmarkCheckPod(b *testing.B) {
	tree := podTree(b, func(*corev1.Container) {})
	for b.Loop() {
		if errs := Validate(corev1.SchemeGroupVersion.WithKind("Pod"), tree); errs != nil {
			b.Fatal(errs)
		}
	}
}
