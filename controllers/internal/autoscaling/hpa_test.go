package autoscaling_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

// carryLoad shares some CPU among the pods for a number of the autoscaler's periods.
func carryLoad(f *controllertest.Fixture, millicores, periods int) {
	f.Helper()
	for range periods {
		f.RunPods()
		pods, now := f.Read("pods", "#.metadata").Array(), time.Now().Format(time.RFC3339)
		var stats []string
		for _, pod := range pods {
			stats = append(stats, fmt.Sprintf(`{podRef: %s, startTime: %q, containers: [{name: c, startTime: %[2]q,
			  cpu: {time: %[2]q, usageNanoCores: %d}, memory: {time: %[2]q, workingSetBytes: 1000}}]}`,
				pod.Get("{namespace,name,uid}").Raw, now, millicores*1e6/len(pods)))
		}
		f.Create("nodes/node/status/stats", "{node: {nodeName: node, startTime: %q}, pods: [%s]}", now, strings.Join(stats, ","))
		f.Sleep(15 * time.Second)
	}
}

func createAutoscaled(f *controllertest.Fixture, spec string) {
	f.Helper()
	f.Create("nodes", "{metadata: {name: node}}")
	f.CreateWorkload("deployments", "replicas: 1")
	f.Create("horizontalpodautoscalers", "{metadata: {name: h}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: w}, maxReplicas: 6, %s}}", spec)
}

func TestAnAutoscalerGrowsAtOnceAndShrinksLate(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset,horizontalpodautoscaling", func(f *controllertest.Fixture) {
		const autoscaler, reasons = "horizontalpodautoscalers/h", "status.conditions.#.reason"
		createAutoscaled(f, "metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]")
		f.Expect(autoscaler, reasons, "[SucceededGetScale,FailedGetResourceMetric]")
		carryLoad(f, 54, 1)
		f.Expect(autoscaler, reasons, "[ReadyForNewScale,ValidMetricFound,DesiredWithinRange]")
		carryLoad(f, 600, 1)
		f.Expect(autoscaler, "status.[desiredReplicas,currentMetrics.0.resource.current.averageUtilization,conditions.2.reason]", "[4,600,ScaleUpLimit]")
		carryLoad(f, 600, 1)
		f.Expect(autoscaler, "status.[desiredReplicas,conditions.2.reason]", "[6,TooManyReplicas]")

		carryLoad(f, 90, 18)
		f.Expect("deployments/w", "spec.replicas", "6")
		carryLoad(f, 90, 3)
		f.Expect("deployments/w", "spec.replicas", "2")
		f.ExpectEvent("SuccessfulRescale", "New size: 2; reason: All metrics below target")
	})
}

func TestAnAutoscalerKeepsToItsPoliciesAndNamesWhatItCannotRead(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset,horizontalpodautoscaling", func(f *controllertest.Fixture) {
		createAutoscaled(f, `behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 50}]}, scaleDown: {stabilizationWindowSeconds: 0}},
		  metrics: [{type: ContainerResource, containerResource: {name: cpu, container: c, target: {type: AverageValue, averageValue: 10m}}},
		    {type: External, external: {metric: {name: queue}, target: {type: Value, value: 1}}}]`)
		carryLoad(f, 600, 6)
		f.Expect("deployments/w", "spec.replicas", "3")
		carryLoad(f, 1, 2)
		f.Expect("deployments/w", "spec.replicas", "3")
		f.ExpectEvent("FailedGetExternalMetric", "not evaluated")
	})
}

func TestTwoAutoscalersOfOneTargetStopEachOther(t *testing.T) {
	controllertest.Run(t, "deployment,replicaset,horizontalpodautoscaling", func(f *controllertest.Fixture) {
		createAutoscaled(f, "metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]")
		f.ExpectEvent("FailedComputeMetricsReplicas", "no metrics returned from resource metrics API")
		f.Patch("deployments/w", "{spec: {replicas: 2}}")
		carryLoad(f, 152, 1)
		f.Expect("deployments/w", "spec.replicas", "4")

		f.Create("horizontalpodautoscalers",
			"{metadata: {name: other}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: w}, maxReplicas: 6}}")
		carryLoad(f, 600, 1)
		f.Expect("horizontalpodautoscalers", "#.status.conditions.1.reason", "AmbiguousSelector AmbiguousSelector")
		f.Expect("deployments/w", "spec.replicas", "4")
	})
}
