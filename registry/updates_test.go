package registry_test

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	onePod      = "spec: {containers: [{name: main, image: app}]}"
	oneTemplate = "selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, " + onePod + "}"
)

func TestAnEmptyMapIsAChangeWhereItIsOnACluster(t *testing.T) {
	a := open(t, registry.Options{})
	for _, c := range []struct {
		collection, object, empty string
		refused                   bool
	}{
		{"storage.k8s.io/v1 storageclasses ", "provisioner: p", "parameters: {}", true},
		{"v1 secrets default/", "immutable: true", "data: {}", true},
		{"v1 configmaps default/", "immutable: true", "binaryData: {}", true},
		{"v1 configmaps kube-system/", "immutable: true", "data: {}", false},
	} {
		object := "{metadata: {name: a}, " + c.object + ", " + c.empty + "}"
		a.create(c.collection, object).ok()
		if again := a.update(c.collection+"a", object); c.refused {
			again.fails(422, "Forbidden")
		} else {
			again.ok()
		}
	}
	a.admitPod("a", "overhead: {}").fails(403, "Overhead")
	a.admitPod("b", "resources: {claims: []}").fails(422, "spec.resources.claims")
}

func TestWhichKindsKeepLabelsSentToTheirStatus(t *testing.T) {
	a := open(t, registry.Options{})
	for _, c := range []struct{ collection, spec, label string }{
		{"networking.k8s.io/v1 servicecidrs ", "{cidrs: [10.9.0.0/24]}", ""},
		{"flowcontrol.apiserver.k8s.io/v1 flowschemas ", "{priorityLevelConfiguration: {name: p}}", ""},
		{"resource.k8s.io/v1 resourceclaims default/", "{}", ""},
		{"apps/v1 deployments default/", "{" + oneTemplate + "}", ""},
		{"apps/v1 replicasets default/", "{" + oneTemplate + "}", "v"},
	} {
		a.create(c.collection, "{metadata: {name: a}, spec: "+c.spec+"}").ok()
		a.merge(c.collection+"a/status", `{"metadata": {"labels": {"k": "v"}}}`).has("metadata.labels.k", c.label)
	}
	a.merge("flowcontrol.apiserver.k8s.io/v1 flowschemas a/status", `{"metadata": {"generateName": "x"}}`).
		has("metadata.generateName", "")
}

func TestAConflictNamesWhatAClusterNames(t *testing.T) {
	a := open(t, registry.Options{})
	conflicts := func(r result, want string) {
		t.Helper()
		r.fails(409)
		if status, _ := errors.AsType[*apierrors.StatusError](r.err); status.ErrStatus.Details.Kind != want {
			t.Errorf("%v has the kind %q, want %q", r.err, status.ErrStatus.Details.Kind, want)
		}
	}
	const binding = "v1 pods default/a/binding"
	a.admitPod("a", "").ok()
	conflicts(a.create(binding, "{metadata: {name: a, uid: other}, target: {name: node}}"), "pods")
	conflicts(a.create(binding, "{metadata: {name: a, resourceVersion: '1'}, target: {name: node}}"), "pods")
	a.create(binding, "{metadata: {name: a}, target: {name: node}}").ok()
	conflicts(a.create(binding, "{metadata: {name: a}, target: {name: node}}"), "pods/binding")

	a.create("apps/v1 replicasets default", "{metadata: {name: a}, spec: {"+oneTemplate+"}}").ok()
	conflicts(a.merge("apps/v1 replicasets default/a/scale", `{"metadata": {"uid": "other"}}`), "replicasets/scale")
}

func TestAnUpdateWarnsOnlyWhereAClustersDoes(t *testing.T) {
	a := open(t, registry.Options{})
	const endpointSlices, daemonSets = "discovery.k8s.io/v1 endpointslices default/", "apps/v1 daemonsets default/"
	a.create(endpointSlices, "{metadata: {name: a}, addressType: FQDN}").warnsAbout("FQDN")
	a.merge(endpointSlices+"a", `{"metadata": {"annotations": {"a": "b"}}}`).warnsAbout()

	a.create(daemonSets, "{metadata: {name: a}, spec: {"+oneTemplate+"}}").ok()
	a.merge(daemonSets+"a", `{"spec": {"template": {"spec": {"imagePullSecrets": [{}]}}}}`).warnsAbout("empty name")
	a.merge(daemonSets+"a", `{"spec": {"minReadySeconds": 1}}`).warnsAbout()
}

func TestAWriteThroughAutoscalingV1AddsNoAverageValue(t *testing.T) {
	a := open(t, registry.Options{})
	const v1, v2 = "autoscaling/v1 horizontalpodautoscalers default/", "autoscaling/v2 horizontalpodautoscalers default/"
	const current = "status.currentMetrics.0.resource.current"
	a.create(v1, "{metadata: {name: a}, spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: K, name: a}}}").ok()
	a.merge(v1+"a/status", `{"status": {"currentCPUUtilizationPercentage": 5}}`).ok()
	a.get(v2+"a").has(current, `{"averageUtilization":5}`)
	a.merge(v1+"a", `{"spec": {"maxReplicas": 3}}`).ok()
	a.get(v2+"a").has(current, `{"averageUtilization":5}`)
}
