package controllers_test

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

// carryLoad shares some CPU among the pods for a number of the autoscaler's periods.
func (s *stage) carryLoad(millicores, periods int) {
	s.Helper()
	for range periods {
		s.runPods()
		pods, now := s.read("pods", "#.metadata").Array(), time.Now().Format(time.RFC3339)
		var stats []string
		for _, pod := range pods {
			stats = append(stats, fmt.Sprintf(`{podRef: %s, startTime: %q, containers: [{name: c, startTime: %[2]q,
			  cpu: {time: %[2]q, usageNanoCores: %d}, memory: {time: %[2]q, workingSetBytes: 1000}}]}`,
				pod.Get("{namespace,name,uid}").Raw, now, millicores*1e6/len(pods)))
		}
		s.create("nodes/node/status/stats", "{node: {nodeName: node, startTime: %q}, pods: [%s]}", now, strings.Join(stats, ","))
		s.pass(15 * time.Second)
	}
}

func (s *stage) createAutoscaled(spec string) {
	s.Helper()
	s.create("nodes", "{metadata: {name: node}}")
	s.createWorkload("deployments", "replicas: 1")
	s.create("horizontalpodautoscalers", "{metadata: {name: h}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: w}, maxReplicas: 6, %s}}", spec)
}

func TestAnAutoscalerGrowsAtOnceAndShrinksLate(t *testing.T) {
	onStage(t, "deployment,replicaset,horizontalpodautoscaling", func(s *stage) {
		const autoscaler, reasons = "horizontalpodautoscalers/h", "status.conditions.#.reason"
		s.createAutoscaled("metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]")
		s.expect(autoscaler, reasons, "[SucceededGetScale,FailedGetResourceMetric]")
		s.carryLoad(54, 1)
		s.expect(autoscaler, reasons, "[ReadyForNewScale,ValidMetricFound,DesiredWithinRange]")
		s.carryLoad(600, 1)
		s.expect(autoscaler, "status.[desiredReplicas,currentMetrics.0.resource.current.averageUtilization,conditions.2.reason]", "[4,600,ScaleUpLimit]")
		s.carryLoad(600, 1)
		s.expect(autoscaler, "status.[desiredReplicas,conditions.2.reason]", "[6,TooManyReplicas]")

		s.carryLoad(90, 18)
		s.expect("deployments/w", "spec.replicas", "6")
		s.carryLoad(90, 3)
		s.expect("deployments/w", "spec.replicas", "2")
		s.expectEvent("SuccessfulRescale", "New size: 2; reason: All metrics below target")
	})
}

func TestAnAutoscalerKeepsToItsPoliciesAndNamesWhatItCannotRead(t *testing.T) {
	onStage(t, "deployment,replicaset,horizontalpodautoscaling", func(s *stage) {
		s.createAutoscaled(`behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 50}]}, scaleDown: {stabilizationWindowSeconds: 0}},
		  metrics: [{type: ContainerResource, containerResource: {name: cpu, container: c, target: {type: AverageValue, averageValue: 10m}}},
		    {type: External, external: {metric: {name: queue}, target: {type: Value, value: 1}}}]`)
		s.carryLoad(600, 6)
		s.expect("deployments/w", "spec.replicas", "3")
		s.carryLoad(1, 2)
		s.expect("deployments/w", "spec.replicas", "3")
		s.expectEvent("FailedGetExternalMetric", "not evaluated")
	})
}
