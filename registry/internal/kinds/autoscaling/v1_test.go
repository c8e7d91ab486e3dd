package autoscaling

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"
)

func TestEverySortOfMetricSurvivesV1(t *testing.T) {
	var want autoscaler
	if err := yaml.UnmarshalStrict([]byte(`
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
spec:
  behavior: {scaleUp: {tolerance: "0.2"}}
  metrics:
  - {type: Object, object: {describedObject: {kind: K, name: a}, metric: {name: m}, target: {type: AverageValue, averageValue: 1}}}
  - {type: Pods, pods: {metric: {name: m}, target: {type: AverageValue, averageValue: 2}}}
  - {type: External, external: {metric: {name: m}, target: {type: Value, value: 3}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: c, target: {type: Utilization, averageUtilization: 4}}}
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 5}}}
status:
  conditions: [{type: AbleToScale, status: "True"}]
  currentMetrics: [{type: Pods, pods: {metric: {name: m}, current: {averageValue: 6}}}]
`), &want); err != nil {
		t.Fatal(err)
	}
	defaultAutoscaler(&want)
	v1, err := autoscalerToV1(want.DeepCopy())
	if err != nil {
		t.Fatal(err)
	}
	if got := autoscalerToV2(v1); !equality.Semantic.DeepEqual(got, &want) {
		t.Errorf("got %v\nwant %v", got, &want)
	}
}
