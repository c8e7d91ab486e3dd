package quota_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/yamltest"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind/kindtest"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/quota"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// show returns sorted words such as "cpu=1".
func show(amounts corev1.ResourceList) string {
	var words []string
	for _, name := range slices.Sorted(maps.Keys(amounts)) {
		words = append(words, fmt.Sprintf("%s=%s", name, new(amounts[name])))
	}
	return strings.Join(words, " ")
}

func TestWhatAnObjectCosts(t *testing.T) {
	const claims, devices = "persistentvolumeclaims", "resourceclaims.resource.k8s.io"
	const gold, gpus = "gold.storageclass.storage.k8s.io/", "gpu.deviceclass.resource.k8s.io/devices"
	pod := func(fields string) kind.Object {
		return yamltest.Parse[corev1.Pod](t, `spec: {initContainers: [{resources: {requests: {cpu: 3}}}], containers: [
			{resources: {requests: {cpu: 1, memory: 1Gi, a.test/gpu: 2, hugepages-2Mi: 4Mi}, limits: {cpu: 4}}},
			{resources: {requests: {memory: 1Gi}}}]}, `+fields)
	}
	claim := func(fields string) kind.Object {
		return yamltest.Parse[corev1.PersistentVolumeClaim](t,
			"spec: {storageClassName: gold, resources: {requests: {storage: 2Gi}}}, "+fields)
	}
	deviceClaim := func(requests string) kind.Object {
		return yamltest.Parse[resourcev1.ResourceClaim](t, "spec: {devices: {requests: ["+requests+"]}}")
	}
	balancer := yamltest.Parse[schemas.Service](t, "spec: {type: LoadBalancer, ports: [{nodePort: 30001}, {port: 2}]}")
	overdue := pod("metadata: {deletionTimestamp: '2000-01-01T00:00:00Z', deletionGracePeriodSeconds: 30}")

	for _, test := range []struct {
		resource string
		object   kind.Object
		limited  corev1.ResourceName
		want     string // empty if such objects cannot use it up
	}{
		{"pods", pod(""), "pods", "1"},
		{"pods", pod(""), "cpu", "3"},
		{"pods", pod(""), "limits.cpu", "4"},
		{"pods", pod(""), "requests.memory", "2Gi"},
		{"pods", pod(""), "hugepages-2Mi", "4Mi"},
		{"pods", pod(""), "requests.a.test/gpu", "2"},
		{"pods", pod(""), "a.test/gpu", ""},
		{"pods", pod(""), "limits.a.test/gpu", ""},
		{"pods", pod(""), "requests.storage", ""},
		{"pods", pod("status: {phase: Failed}"), "pods", "0"},
		{"pods", pod("status: {phase: Failed}"), "count/pods", "1"},
		{"pods", overdue, "cpu", "0"},

		{"services", balancer, "services", "1"},
		{"services", balancer, "services.nodeports", "1"},
		{"services", balancer, "services.loadbalancers", "1"},

		{claims, claim(""), "requests.storage", "2Gi"},
		{claims, claim("status: {allocatedResources: {storage: 3Gi}}"), "requests.storage", "3Gi"},
		{claims, claim(""), gold + "requests.storage", "2Gi"},
		{claims, claim(""), gold + "persistentvolumeclaims", "1"},
		{claims, claim(""), "tin.storageclass.storage.k8s.io/requests.storage", "0"},

		{devices, deviceClaim("{exactly: {deviceClassName: gpu, allocationMode: All}}"), gpus, "32"},
		{devices, deviceClaim(`{exactly: {deviceClassName: gpu, count: 1}},
			{firstAvailable: [{deviceClassName: gpu, count: 4}, {deviceClassName: gpu, count: 2}]}`), gpus, "5"},

		{"secrets", &corev1.Secret{}, "count/secrets", "1"},
		{"secrets", &corev1.Secret{}, "configmaps", ""},
		{"events", &corev1.Event{}, "count/events", ""},
	} {
		meter := quota.MeterFor(test.resource)
		cost := meter.Cost(test.object, meter.Limited(corev1.ResourceList{test.limited: {}}))
		if got := strings.TrimPrefix(show(cost), string(test.limited)+"="); got != test.want {
			t.Errorf("%s against %s: got %q, want %q", test.resource, test.limited, got, test.want)
		}
	}
}

func TestScopesPickObjects(t *testing.T) {
	pod := func(fields string) kind.Object { return yamltest.Parse[corev1.Pod](t, fields) }
	near := func(term string) kind.Object {
		const required = "requiredDuringSchedulingIgnoredDuringExecution"
		return pod("spec: {affinity: {podAntiAffinity: {" + required + ": [" + term + "]}}}")
	}
	selector := func(fields string) string { return "scopeSelector: {matchExpressions: [{scopeName: " + fields + "}]}" }
	plain, high := pod("status: {qosClass: BestEffort}"), pod("spec: {priorityClassName: high}")
	timed := pod("spec: {activeDeadlineSeconds: 5}, status: {qosClass: Burstable}")
	changing := yamltest.Parse[corev1.PersistentVolumeClaim](t,
		"spec: {volumeAttributesClassName: fast}, status: {currentVolumeAttributesClassName: slow}")

	for _, test := range []struct {
		spec    string
		in, out kind.Object
	}{
		{"scopes: [BestEffort]", plain, timed},
		{"scopes: [NotBestEffort]", timed, plain},
		{"scopes: [Terminating]", timed, plain},
		{"scopes: [NotTerminating]", plain, timed},
		{"scopes: [NotTerminating]", plain, &corev1.Secret{}},
		{"scopes: [Terminating, NotBestEffort]", timed, high},
		{"scopes: [CrossNamespacePodAffinity]", near("{namespaces: [a]}"), near("{}")},
		{"scopes: [CrossNamespacePodAffinity]", near("{namespaceSelector: {}}"), plain},
		{selector("PriorityClass, operator: In, values: [high]"), high, plain},
		{selector("PriorityClass, operator: NotIn, values: [high]"), plain, high},
		{selector("PriorityClass, operator: Exists"), high, plain},
		{selector("PriorityClass, operator: DoesNotExist"), plain, high},
		{selector("VolumeAttributesClass, operator: In, values: [slow]"), changing, &corev1.PersistentVolumeClaim{}},
		{selector("VolumeAttributesClass, operator: DoesNotExist"), &corev1.PersistentVolumeClaim{}, changing},
	} {
		scoped := yamltest.Parse[corev1.ResourceQuota](t, "spec: {"+test.spec+"}")
		if in, out := quota.InScope(scoped, test.in), quota.InScope(scoped, test.out); !in || out {
			t.Errorf("%s: got %t and %t, want true and false", test.spec, in, out)
		}
	}
}

func TestWhichContainersMustStateTheirUse(t *testing.T) {
	const containers = "containers: [{name: b, resources: {requests: {cpu: 1}}}], initContainers: [{name: a}], "
	for _, test := range []struct {
		spec    string
		limited corev1.ResourceName
		want    []string
	}{
		{containers, "cpu", []string{"a"}},
		{containers, "requests.cpu", []string{"a"}},
		{containers, "limits.cpu", []string{"a", "b"}},
		{containers, "memory", []string{"a", "b"}},
		{containers, "ephemeral-storage", nil},
		{containers + "resources: {limits: {cpu: 1}}", "limits.cpu", nil},
	} {
		got := quota.Unstated(yamltest.Parse[corev1.Pod](t, "spec: {"+test.spec+"}"), test.limited)
		if !slices.Equal(got, test.want) {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}

func TestUsageAddsUpANamespace(t *testing.T) {
	cluster := kindtest.NewCluster(t, kind.Settings{})
	const oneCPU = "containers: [{resources: {requests: {cpu: 1}}}]"
	cluster.Put("pods", "metadata: {namespace: a, name: plain}, spec: {"+oneCPU+"}")
	cluster.Put("pods", "metadata: {namespace: a, name: timed}, spec: {activeDeadlineSeconds: 5, "+oneCPU+"}")
	cluster.Put("pods", "metadata: {namespace: a, name: done}, spec: {"+oneCPU+"}, status: {phase: Succeeded}")
	cluster.Put("pods", "metadata: {namespace: other, name: plain}, spec: {"+oneCPU+"}")
	cluster.Put("secrets", "metadata: {namespace: a, name: s}")
	cluster.Put("secrets", "metadata: {namespace: other, name: s}")

	for spec, want := range map[string]string{
		"hard: {pods: 9, count/pods: 9, cpu: 9, limits.cpu: 9}":   "count/pods=3 cpu=2 limits.cpu=0 pods=2",
		"hard: {secrets: 9, services.nodeports: 9}":               "secrets=1 services.nodeports=0",
		"hard: {cpu: 9, count/secrets: 9}, scopes: [Terminating]": "count/secrets=0 cpu=1",
		"hard: {count/unserved: 9, a.test/no-request: 9}":         "",
	} {
		limits := yamltest.Parse[corev1.ResourceQuota](t, "metadata: {namespace: a}, spec: {"+spec+"}")
		used := quota.Usage(cluster.Store(), limits, func(resource string) bool { return resource != "unserved" })
		if got := show(used); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestSubtractStopsAtZeroAndAddsNoName(t *testing.T) {
	total := *yamltest.Parse[corev1.ResourceList](t, "cpu: 2, pods: 1")
	quota.Subtract(total, *yamltest.Parse[corev1.ResourceList](t, "cpu: 500m, pods: 2, secrets: 1"))
	if got, want := show(total), "cpu=1500m pods=0"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestALockHoldsOneNamespaceUntilItsUnlock(t *testing.T) {
	cluster := kindtest.NewCluster(t, kind.Settings{})
	// With an ended context, Lock takes a free lock and does not wait for a held one.
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	lock := func(namespace string, want error) func() {
		t.Helper()
		unlock, err := quota.Lock(ended, cluster, namespace)
		if !errors.Is(err, want) {
			t.Fatalf("locking %s: got %v, want %v", namespace, err, want)
		}
		return unlock
	}
	unlock := lock("a", nil)
	lock("a", context.Canceled)
	lock("b", nil)
	unlock()
	lock("a", nil)
}
