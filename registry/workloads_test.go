package registry_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	appTemplate = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: main, image: app}]}}"
	appWorkload = "{metadata: {name: a}, spec: {selector: {matchLabels: {app: a}}, " + appTemplate + "}}"
	oneOffPods  = "template: {metadata: {labels: {app: a}}, spec: {restartPolicy: Never, containers: [{name: main, image: app}]}}"
	newImage    = `{"spec": {"template": {"spec": {"containers": [{"name": "main", "image": "app:2"}]}}}}`
)

func TestWorkloadsGetTheirDefaults(t *testing.T) {
	a := open(t, registry.Options{})
	for _, c := range []struct{ resource, object, paths, want string }{
		{"v1 replicationcontrollers", "{metadata: {name: a}, spec: {" + appTemplate + "}}",
			"spec.replicas,spec.selector,metadata.labels", `1,{"app":"a"},{"app":"a"}`},
		{"apps/v1 deployments", appWorkload,
			"spec.strategy.rollingUpdate.maxSurge,spec.progressDeadlineSeconds,spec.template.spec.dnsPolicy", `"25%",600,"ClusterFirst"`},
		{"apps/v1 daemonsets", appWorkload, "spec.updateStrategy.rollingUpdate", `{"maxUnavailable":1,"maxSurge":0}`},
		{"apps/v1 statefulsets", appWorkload,
			"spec.updateStrategy.rollingUpdate,spec.persistentVolumeClaimRetentionPolicy.whenScaled",
			`{"partition":0,"maxUnavailable":1},"Retain"`},
		{"batch/v1 jobs", "{metadata: {name: a}, spec: {" + oneOffPods + "}}",
			"spec.completions,spec.backoffLimit,spec.podReplacementPolicy", `1,6,"TerminatingOrFailed"`},
		{"batch/v1 jobs", "{metadata: {name: b}, spec: {completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1, " + oneOffPods +
			", podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}}}",
			"spec.backoffLimit,spec.podReplacementPolicy,spec.podFailurePolicy.rules.0.onPodConditions.0.status", `2147483647,"Failed","True"`},
		{"batch/v1 cronjobs", "{metadata: {name: a}, spec: {schedule: '@daily', jobTemplate: {spec: {" + oneOffPods + "}}}}",
			"spec.concurrencyPolicy,spec.failedJobsHistoryLimit,spec.jobTemplate.spec.backoffLimit", `"Allow",1`},
	} {
		a.create(c.resource+" default", c.object).has("["+c.paths+"]", "["+c.want+"]")
	}
}

func TestWorkloadsScale(t *testing.T) {
	a := open(t, registry.Options{})
	for resource, object := range map[string]string{
		"v1 replicationcontrollers": "{metadata: {name: a}, spec: {" + appTemplate + "}}",
		"apps/v1 deployments":       appWorkload, "apps/v1 replicasets": appWorkload, "apps/v1 statefulsets": appWorkload,
	} {
		a.create(resource+" default", object).ok()
		a.merge(resource+" default/a/status", `{"status": {"replicas": 2}}`).ok()
		a.merge(resource+" default/a/scale", `{"spec": {"replicas": 3}}`).has("status", `{"replicas":2,"selector":"app=a"}`)
		a.get(resource+" default/a").has("spec.replicas", "3").has("metadata.generation", "2")
		a.merge(resource+" default/a/scale", `{"spec": {"replicas": -1}}`).fails(422, "spec.replicas")
	}
}

func TestADeploymentsAnnotationsCountAsAChangeAndItsStatusCannotRelabelIt(t *testing.T) {
	a := open(t, registry.Options{})
	a.create("apps/v1 deployments default", appWorkload).ok()
	a.merge("apps/v1 deployments default/a", `{"metadata": {"labels": {"k": "v"}}}`).has("metadata.generation", "1")
	a.merge("apps/v1 deployments default/a", `{"metadata": {"annotations": {"k": "v"}}}`).has("metadata.generation", "2")
	a.merge("apps/v1 deployments default/a/status", `{"metadata": {"labels": {"k": "w"}}}`).has("metadata.labels.k", "v")
}

func TestADaemonSetNumbersItsTemplates(t *testing.T) {
	a := open(t, registry.Options{})
	const path, number = "apps/v1 daemonsets default/a", `metadata.annotations.deprecated\.daemonset\.template\.generation`
	a.create("apps/v1 daemonsets default", appWorkload).has(number, "1")
	a.merge(path, newImage).has(number, "2")
	a.merge(path, `{"metadata": {"annotations": null}, "spec": {"minReadySeconds": 1}}`).has(number, "2").has("metadata.generation", "3")
}

func TestAJobIsTiedToItsPodsByItsUID(t *testing.T) {
	a := open(t, registry.Options{})
	job := a.create("batch/v1 jobs default", "{metadata: {generateName: a-}, spec: {"+oneOffPods+"}}").ok()
	uid, name := job.Get("metadata.uid").String(), job.Get("metadata.name").String()
	job.has("spec.selector.matchLabels", fmt.Sprintf(`{"batch.kubernetes.io/controller-uid":%q}`, uid)).
		has("spec.template.metadata.labels.job-name", name).has("metadata.labels.controller-uid", uid)

	a.create("batch/v1 jobs default", "{metadata: {name: own, labels: {app: a}}, spec: {"+oneOffPods+"}}").has("metadata.labels", `{"app":"a"}`)
	a.create("batch/v1 jobs default", "{metadata: {name: b}, spec: {selector: {matchLabels: {app: a}}, "+oneOffPods+"}}").
		fails(422, "`selector` not auto-generated")

	a.merge("batch/v1 jobs default/own/status", `{"status": {"succeeded": 1}}`).ok()
	if got := a.names("batch/v1 jobs default", metav1.ListOptions{FieldSelector: "status.successful=0"}); !slices.Equal(got, []string{name}) {
		t.Errorf("jobs without a success: %v", got)
	}
}

func TestADeletedJobOrphansItsPodsAndSaysSo(t *testing.T) {
	a := open(t, registry.Options{})
	a.create("batch/v1 jobs default", "{metadata: {name: a, finalizers: [example.test/hold]}, spec: {"+oneOffPods+"}}").ok()
	deleted := a.delete("batch/v1 jobs default/a", metav1.DeleteOptions{}).has("metadata.finalizers", `["example.test/hold","orphan"]`)
	if !strings.Contains(strings.Join(deleted.warnings, ""), "child pods are preserved") {
		t.Errorf("warnings: %q", deleted.warnings)
	}
}

func TestAnAutoscalerLosesNothingThroughV1(t *testing.T) {
	a := open(t, registry.Options{})
	const v1, v2 = "autoscaling/v1 horizontalpodautoscalers default/a", "autoscaling/v2 horizontalpodautoscalers default/a"
	a.create("autoscaling/v2 horizontalpodautoscalers default", `
metadata: {name: a}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 5
  behavior: {scaleDown: {selectPolicy: Min, stabilizationWindowSeconds: 9}}
  metrics:
  - {type: Object, object: {describedObject: {kind: Service, name: s}, metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}
  - {type: Pods, pods: {metric: {name: m, selector: {matchLabels: {k: v}}}, target: {type: AverageValue, averageValue: 2}}}
  - {type: External, external: {metric: {name: m}, target: {type: Value, value: 3}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: c, target: {type: Utilization, averageUtilization: 4}}}
  - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 5}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}`).ok()
	before := a.merge(v2+"/status", `{"status": {"conditions": [{"type": "AbleToScale", "status": "True"}], "currentMetrics": [
		{"type": "Resource", "resource": {"name": "cpu", "current": {"averageValue": "1", "averageUtilization": 7}}}]}}`).ok()

	a.get(v1).has("spec.targetCPUUtilizationPercentage", "60").has("status.currentCPUUtilizationPercentage", "7")
	a.merge(v1, `{"spec": {"maxReplicas": 9}, "metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/conditions": null}}}`).ok()
	a.merge(v1+"/status", `{"metadata": {"annotations": {"autoscaling.alpha.kubernetes.io/metrics": null}}}`).ok()

	const kept = "[spec.metrics,spec.behavior,status]"
	a.get(v2).has("spec.maxReplicas", "9").has(kept, before.Get(kept).String()).has("metadata.annotations", "")
}
