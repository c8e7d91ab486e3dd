package autoscaling_test

import (
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/ruletest"
)

func TestAutoscalerRules(t *testing.T) {
	base := []string{"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler}",
		"spec: {minReplicas: 2, maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}"}
	metric := func(text string) string { return "spec: {metrics: [" + text + "]}" }
	const cpu = "resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}"
	ruletest.RunPatchCases[autoscalingv2.HorizontalPodAutoscaler](t, base, []ruletest.PatchCase{
		{"maximum below minimum", "", "spec: {maxReplicas: 1}", "spec.maxReplicas Invalid"},
		{"scaling to zero", "", "spec: {minReplicas: 0}", "spec.metrics Forbidden"},
		{"target without a group", "", "spec: {scaleTargetRef: {apiVersion: v1}}", "spec.scaleTargetRef.apiVersion Invalid"},
		{"a core target", "", "spec: {scaleTargetRef: {apiVersion: v1, kind: ReplicationController}}", ""},
		{"the wrong source", "", metric("{type: Pods, " + cpu + "}"), "spec.metrics[0].pods Required"},
		{"two sources", "", metric("{type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: 1}}, " + cpu + "}"),
			"spec.metrics[0].resource Forbidden"},
		{"no amount", "", metric("{type: Resource, resource: {name: cpu, target: {type: Utilization}}}"), "spec.metrics[0].resource.target.averageUtilization Required"},
		{"two amounts", "", metric("{type: External, external: {metric: {name: m}, target: {type: Value, value: 1, averageValue: 1}}}"),
			"spec.metrics[0].external.target.value Forbidden"},
		{"long period", "", "spec: {behavior: {scaleUp: {policies: [{type: Pods, value: 1, periodSeconds: 1801}]}}}",
			"spec.behavior.scaleUp.policies[0].periodSeconds Invalid"},
	})
}
