package autoscaling

import (
	"fmt"
	"strconv"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

type autoscaler = autoscalingv2.HorizontalPodAutoscaler

func autoscalers() *kind.Kind {
	return &kind.Kind{
		Type:         kind.TypeOf(autoscalingv2.SchemeGroupVersion, defaultAutoscaler),
		Plural:       "horizontalpodautoscalers",
		ShortNames:   []string{"hpa"},
		Categories:   []string{"all"},
		Namespaced:   true,
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table:        autoscalerTable(func(a *autoscaler) *autoscaler { return a }),
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("HPAGeneration") {
				k.NewGeneration = kind.SpecChanged
			}
		},
	}
}

func defaultAutoscaler(a *autoscaler) {
	dropCarriers(a.Annotations)
	kind.NilIfEmpty(&a.Status.CurrentMetrics)
	kind.FillPointer(&a.Spec.MinReplicas, 1)
	if len(a.Spec.Metrics) == 0 {
		a.Spec.Metrics = []autoscalingv2.MetricSpec{cpuMetric(80)}
	}
	behavior := a.Spec.Behavior
	if behavior == nil {
		return
	}
	fourPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PodsScalingPolicy, Value: 4, PeriodSeconds: 15}
	allPods := autoscalingv2.HPAScalingPolicy{Type: autoscalingv2.PercentScalingPolicy, Value: 100, PeriodSeconds: 15}
	defaultScalingRules(&behavior.ScaleUp, fourPods, allPods)
	defaultScalingRules(&behavior.ScaleDown, allPods)
	// The window for scaling down has no default here: it is a setting of the controller.
	kind.FillPointer(&behavior.ScaleUp.StabilizationWindowSeconds, 0)
}

func defaultScalingRules(rules **autoscalingv2.HPAScalingRules, policies ...autoscalingv2.HPAScalingPolicy) {
	kind.FillPointer(rules, autoscalingv2.HPAScalingRules{})
	kind.FillPointer(&(*rules).SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if (*rules).Policies == nil {
		(*rules).Policies = policies
	}
}

func cpuMetric(percent int32) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{
		Type: autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: &percent},
		},
	}
}

func autoscalerTable[P kind.Object](asV2 func(P) *autoscaler) kind.Table {
	return kind.TableOf(
		kind.Cells("Reference", "What is scaled.", func(a P) string {
			target := asV2(a).Spec.ScaleTargetRef
			return target.Kind + "/" + target.Name
		}),
		kind.Cells("Targets", "Each metric's reading and its goal.", func(a P) string { return showMetrics(asV2(a)) }),
		kind.Cells("MinPods", "The fewest replicas.", func(a P) string { return strconv.Itoa(int(*asV2(a).Spec.MinReplicas)) }),
		kind.Int32Cells("MaxPods", "The most replicas.", func(a P) int32 { return asV2(a).Spec.MaxReplicas }).As("string"),
		kind.Int32Cells("Replicas", "The replicas last seen.", func(a P) int32 { return asV2(a).Status.CurrentReplicas }).As("string"),
	)
}

func showMetrics(a *autoscaler) string {
	const room = 2
	var shown []string
	for i, metric := range a.Spec.Metrics {
		if i == room {
			return fmt.Sprintf("%s + %d more...", strings.Join(shown, ", "), len(a.Spec.Metrics)-room)
		}
		var reading autoscalingv2.MetricStatus
		if i < len(a.Status.CurrentMetrics) {
			reading = a.Status.CurrentMetrics[i]
		}
		shown = append(shown, showMetric(metric, reading))
	}
	return strings.Join(shown, ", ")
}

// showMetric relies on validation: a stored metric has the one source that its type names.
func showMetric(metric autoscalingv2.MetricSpec, reading autoscalingv2.MetricStatus) string {
	switch metric.Type {
	case autoscalingv2.ResourceMetricSourceType:
		return string(metric.Resource.Name) + ": " + showReading(apiutil.Deref(reading.Resource).Current, metric.Resource.Target, "")
	case autoscalingv2.ContainerResourceMetricSourceType:
		source := metric.ContainerResource
		return string(source.Name) + ": " + showReading(apiutil.Deref(reading.ContainerResource).Current, source.Target, "")
	case autoscalingv2.PodsMetricSourceType:
		return showReading(apiutil.Deref(reading.Pods).Current, metric.Pods.Target, "")
	case autoscalingv2.ObjectMetricSourceType:
		return showReading(apiutil.Deref(reading.Object).Current, metric.Object.Target, " (avg)")
	default:
		return showReading(apiutil.Deref(reading.External).Current, metric.External.Target, " (avg)")
	}
}

func showReading(current autoscalingv2.MetricValueStatus, target autoscalingv2.MetricTarget, averageMark string) string {
	const unknown = "<unknown>"
	show := func(amount *resource.Quantity) string {
		if amount == nil {
			return unknown
		}
		copied := *amount // String writes to its receiver
		return copied.String()
	}
	switch {
	case target.AverageValue != nil:
		return show(current.AverageValue) + "/" + show(target.AverageValue) + averageMark
	case target.AverageUtilization == nil:
		return show(current.Value) + "/" + show(target.Value)
	case current.AverageUtilization == nil:
		return fmt.Sprintf("%s/%d%%", unknown, *target.AverageUtilization)
	default:
		return fmt.Sprintf("%d%%/%d%%", *current.AverageUtilization, *target.AverageUtilization)
	}
}
