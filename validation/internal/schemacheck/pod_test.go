package schemacheck

import (
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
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

func FuzzAccepts(f *testing.F) {
	f.Add(typicalPod)
	f.Add(strings.NewReplacer("8080", "70000", "name: web", "name: ''").Replace(typicalPod))
	f.Add("spec: {containers: [{name: a, image: i, ports: [{containerPort: 0}], resources: {limits: {cpu: -1}}}]}")
	gvk := corev1.SchemeGroupVersion.WithKind("Pod")
	vastExponent := regexp.MustCompile(`[eE][-+]?\d{4}`) // the server refuses such a quantity before it is decoded
	f.Fuzz(func(t *testing.T, text string) {
		pod := &corev1.Pod{}
		if vastExponent.MatchString(text) || yaml.Unmarshal([]byte(text), pod) != nil {
			return
		}
		tree, _ := codec.Of(pod).Tree()
		if errs := Validate(gvk, tree.(map[string]any)); Accepts(gvk, codec.Of(pod), codec.Value{}) && len(errs) > 0 {
			t.Fatalf("accepted in spite of %v", errs)
		}
	})
}

// BenchmarkFastPath validates a new Pod.
func BenchmarkFastPath(b *testing.B) {
	pod, gvk := &corev1.Pod{}, corev1.SchemeGroupVersion.WithKind("Pod")
	if err := yaml.Unmarshal([]byte(typicalPod), pod); err != nil || !Accepts(gvk, codec.Of(pod), codec.Value{}) {
		b.Fatal("not accepted: ", err)
	}
	b.Run("ours", func(b *testing.B) {
		for b.Loop() {
			Accepts(gvk, codec.Of(pod), codec.Value{})
		}
	})
	b.Run("library", func(b *testing.B) {
		for b.Loop() {
			tree, _ := codec.Of(pod).Tree()
			Validate(gvk, tree.(map[string]any))
		}
	})
}
