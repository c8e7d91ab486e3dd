package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const thePod = "v1 pods default/p"

// withPod opens a registry and creates thePod. Of two equal keys in its spec, the later counts.
func withPod(t *testing.T, spec string) (api, result) {
	t.Helper()
	a := open(t, registry.Options{})
	return a, a.create("v1 pods default", "apiVersion: v1\nkind: Pod\nmetadata: {name: p, labels: {app: a}}\n"+
		"spec: {containers: [{name: c, image: i}], "+spec+"}").ok()
}

func (a api) row(path string) string {
	a.t.Helper()
	answer, err := a.Get(a.t.Context(), a.request(path), metav1.GetOptions{})
	if err != nil {
		a.t.Fatal(err)
	}
	return rowAfterName(a.t, answer.Object)
}

func TestNewPodsAreCompleted(t *testing.T) {
	const limited = "containers: [{name: c, image: i, resources: {limits: {cpu: 0.0001, memory: 1Gi}}}]"
	for _, c := range []struct{ spec, path, want string }{
		{"", "spec.containers.0.imagePullPolicy", "Always"},
		{"containers: [{name: c, image: 'host:5000/i'}]", "spec.containers.0.imagePullPolicy", "Always"},
		{"containers: [{name: c, image: 'i:1'}]", "spec.containers.0.imagePullPolicy", "IfNotPresent"},
		{"serviceAccount: old", "spec.serviceAccountName", "old"},
		{"terminationGracePeriodSeconds: -5", "spec.terminationGracePeriodSeconds", "1"},
		{"volumes: [{name: v}]", "spec.volumes.0.emptyDir", "{}"},
		{"hostNetwork: true, containers: [{name: c, image: i, ports: [{containerPort: 80}]}]", "spec.containers.0.ports.0.hostPort", "80"},
		{limited, "spec.containers.0.resources.requests.cpu", "1m"},
		{limited, "status.qosClass", "Guaranteed"},
		{limited + ", initContainers: [{name: d, image: i}]", "status.qosClass", "Burstable"},
		{limited + ", resources: {limits: {cpu: 2}}", "spec.resources.requests.cpu", "1m"},
		{"", "status.qosClass", "BestEffort"},
		{"schedulingGates: [{name: g}]", "status.conditions.0.reason", "SchedulingGated"},
		{"topologySpreadConstraints: [{maxSkew: 1, topologyKey: z, whenUnsatisfiable: DoNotSchedule, labelSelector: {}, matchLabelKeys: [app]}]",
			"spec.topologySpreadConstraints.0.labelSelector.matchExpressions.0.values.0", "a"},
	} {
		_, pod := withPod(t, c.spec)
		pod.has(c.path, c.want)
	}
}

func TestPodIsBoundOnceAndLingersUnlessFinished(t *testing.T) {
	const binding = "apiVersion: v1\nkind: Binding\nmetadata: {name: p, annotations: {by: me}}\ntarget: {name: node}"
	a, _ := withPod(t, "")
	a.create(thePod+"/binding", binding).ok()
	a.get(thePod).has("spec.nodeName", "node").has("metadata.annotations.by", "me").has("status.conditions.0.type", "PodScheduled")
	a.create("v1 bindings default", binding).fails(409, "already assigned")
	if got := a.names("v1 pods default", metav1.ListOptions{FieldSelector: "spec.nodeName=node,spec.hostNetwork=false"}); !slices.Equal(got, []string{"p"}) {
		t.Errorf("the node has %q", got)
	}
	a.delete(thePod, metav1.DeleteOptions{}).has("metadata.deletionGracePeriodSeconds", "30")
	a.get(thePod).ok()

	a, _ = withPod(t, "nodeName: node")
	a.merge(thePod+"/status", `{"status": {"phase": "Failed"}}`).ok()
	a.delete(thePod, metav1.DeleteOptions{}).ok()
	a.get(thePod).fails(404)
}

func TestPodSubresourcesChangeOnlyTheirPart(t *testing.T) {
	a, _ := withPod(t, "containers: [{name: c, image: i, resources: {requests: {cpu: 1, memory: 1}}}]")
	a.merge(thePod+"/resize", `{"spec": {"containers": [{"name": "c", "image": "j", "resources": {"requests": {"cpu": 2, "memory": 1}}}]}}`).
		has("spec.containers.0.resources.requests.cpu", "2").has("spec.containers.0.image", "i").has("metadata.generation", "2")
	a.merge(thePod+"/resize", `{"spec": {"containers": [{"name": "c", "resources": {"limits": {"cpu": 2, "memory": 1}}}]}}`).fails(422, "QOS")
	a.merge(thePod+"/ephemeralcontainers", `{"metadata": {"labels": null}, "spec": {"ephemeralContainers": [{"name": "d", "image": "i"}]}}`).
		has("spec.ephemeralContainers.0.name", "d").has("metadata.labels.app", "a")
	a.merge(thePod+"/status", `{"status": {"podIP": "192.0.2.1", "qosClass": null}}`).has("status.podIPs.0.ip", "192.0.2.1").has("status.qosClass", "Burstable")
	a.get(thePod+"/exec").fails(400, "runs no containers")
}

func TestPodRows(t *testing.T) {
	const done = `{"name": "c", "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}`
	for status, want := range map[string]string{
		`"phase": "Failed", "reason": "Evicted"`:                                                                        "0/2|Evicted|0|",
		`"initContainerStatuses": [{"name": "d", "restartCount": 2, "state": {"running": {}}}]`:                         "0/2|Init:0/1|2|",
		`"initContainerStatuses": [{"name": "d", "state": {"terminated": {"exitCode": 3}}}]`:                            "0/2|Init:ExitCode:3|0|",
		`"containerStatuses": [{"name": "c", "restartCount": 4, "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]`: "0/2|CrashLoopBackOff|4|",
		`"containerStatuses": [` + done + `, {"name": "e", "ready": true, "state": {"running": {}}}]`:                   "1/2|NotReady|0|",
	} {
		a, _ := withPod(t, "initContainers: [{name: d, image: i}], containers: [{name: c, image: i}, {name: e, image: i}]")
		a.merge(thePod+"/status", `{"status": {`+status+`}}`).ok()
		if got := a.row(thePod); !strings.HasPrefix(got, want) {
			t.Errorf("with %s the row is %q, want %q", status, got, want)
		}
	}
}

func TestClaimGetsTheDefaultClassAndGrowsOnlyIfAllowed(t *testing.T) {
	const claim, grow = "v1 persistentvolumeclaims default/c", `{"spec": {"resources": {"requests": {"storage": "2Gi"}}}}`
	a := open(t, registry.Options{})
	for name, isDefault := range map[string]bool{"fast": true, "cheap": false} {
		a.create("storage.k8s.io/v1 storageclasses", fmt.Sprintf("apiVersion: storage.k8s.io/v1\nkind: StorageClass\nprovisioner: p\n"+
			"metadata: {name: %s, annotations: {storageclass.kubernetes.io/is-default-class: '%t'}}", name, isDefault)).ok()
	}
	a.create("v1 persistentvolumeclaims default", "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: c}\n"+
		"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}, dataSource: {kind: PersistentVolumeClaim, name: d}}").
		has("spec.storageClassName", "fast").has("metadata.finalizers.0", "kubernetes.io/pvc-protection").
		has("spec.dataSourceRef.name", "d").has("status.phase", "Pending")
	a.merge(claim+"/status", `{"status": {"phase": "Bound"}}`).ok()
	a.merge(claim, grow).fails(403, "must support resize")
	a.merge("storage.k8s.io/v1 storageclasses fast", `{"allowVolumeExpansion": true}`).ok()
	a.merge(claim, grow).has("spec.resources.requests.storage", "2Gi")
}

func TestVolumeRecordsItsChangesOfPhase(t *testing.T) {
	const status, then = "v1 persistentvolumes v/status", "2020-01-02T03:04:05Z"
	a := open(t, registry.Options{})
	a.create("v1 persistentvolumes", "apiVersion: v1\nkind: PersistentVolume\nmetadata: {name: v}\n"+
		"spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, hostPath: {path: /v}}").
		has("spec.persistentVolumeReclaimPolicy", "Retain").has("metadata.finalizers.0", "kubernetes.io/pv-protection")
	a.merge(status, `{"status": {"phase": "Available", "lastPhaseTransitionTime": "`+then+`"}}`).ok()
	a.merge(status, `{"status": {"lastPhaseTransitionTime": null}}`).has("status.lastPhaseTransitionTime", then)
	if got := a.merge(status, `{"status": {"phase": "Bound"}}`).ok().Get("status.lastPhaseTransitionTime").String(); got <= then {
		t.Errorf("a new phase left the time at %q", got)
	}
}

func TestPodStatusIgnoresADeletionTimestamp(t *testing.T) {
	a, _ := withPod(t, "")
	a.merge(thePod+"/status", `{"metadata": {"deletionTimestamp": "2020-01-02T03:04:05Z"}, "status": {"phase": "Running"}}`).
		has("metadata.deletionTimestamp", "").has("status.phase", "Running")
}

func TestAForbiddenPodUpdateShowsWhatChanged(t *testing.T) {
	a, _ := withPod(t, "")
	a.merge(thePod, `{"spec": {"hostname": "other"}}`).fails(422, "pod updates may not change", `{"hostname":"other"}`)
}
