package workloads

import (
	"context"
	"errors"
	"fmt"
	"math"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const defaultTolerance = 0.1

// advise returns the largest size that any metric asks for, and that metric's name.
// While a metric cannot be read, the others may only raise the size.
func (c *autoscalerController) advise(ctx context.Context, s scaling, scale *autoscalingv1.Scale) (advice int32, name string, ok bool) {
	const what = "the HPA was unable to compute the replica count"
	selector, err := metav1.ParseToLabelSelector(scale.Status.Selector)
	if err != nil || scale.Status.Selector == "" {
		c.fail(s, autoscalingv2.ScalingActive, "InvalidSelector", what, fmt.Errorf("the target's scale has the selector %q", scale.Status.Selector))
		return 0, "", false
	}
	pods := apiutil.Filter(c.pods.Find(s.Namespace, selector), isActive)

	var reason string
	var failure error
	s.Status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(s.Spec.Metrics))
	for i, metric := range s.Spec.Metrics {
		g, err := gaugeOf(metric)
		if err == nil {
			err = g.read(pods, func(pod *corev1.Pod) *metricsv1beta1.PodMetrics {
				usage, _ := c.metrics.Fetch(ctx, loop.KeyOf(pod)) // nil, and so unmeasured, if there is none
				return usage
			})
		}
		if err != nil {
			reason, failure = "FailedGet"+string(metric.Type)+"Metric", err
			c.events.Warning(s.HorizontalPodAutoscaler, reason, "%v", err)
			continue
		}
		s.Status.CurrentMetrics[i] = g.status()
		if replicas := g.advice(s); name == "" || replicas > advice {
			advice, name = replicas, g.String()
		}
	}
	if failure != nil && advice < scale.Spec.Replicas {
		s.setCondition(autoscalingv2.ScalingActive, false, reason, fmt.Sprintf("%s: %v", what, failure))
		return 0, "", false
	}
	s.setCondition(autoscalingv2.ScalingActive, true, "ValidMetricFound", "the HPA was able to successfully calculate a replica count from "+name)
	return advice, name, true
}

// gauge is the use of one resource by a target's pods, or by one container of each.
type gauge struct {
	autoscalingv2.ContainerResourceMetricSource
	// These are in thousandths. A pod's quota is what it would use at the target.
	used, requested            int64
	measured, unready, unknown tally
}

type tally struct{ pods, quota float64 }

func gaugeOf(metric autoscalingv2.MetricSpec) (*gauge, error) {
	g := &gauge{}
	switch metric.Type {
	case autoscalingv2.ResourceMetricSourceType:
		g.Name, g.Target = metric.Resource.Name, metric.Resource.Target
	case autoscalingv2.ContainerResourceMetricSourceType:
		g.ContainerResourceMetricSource = *metric.ContainerResource
	default:
		return nil, fmt.Errorf("metrics of type %s are not evaluated: only Resource and ContainerResource metrics are served", metric.Type)
	}
	return g, nil
}

func (g *gauge) String() string {
	name := string(g.Name) + " resource"
	if g.Container != "" {
		name = string(g.Name) + " container resource"
	}
	if g.Target.AverageValue == nil {
		name += " utilization (percentage of request)"
	}
	return name
}

func (g *gauge) covers(container string) bool { return g.Container == "" || g.Container == container }

func (g *gauge) read(pods []*corev1.Pod, usageOf func(*corev1.Pod) *metricsv1beta1.PodMetrics) error {
	for _, pod := range pods {
		request, err := g.requestOf(pod)
		quota := float64(request) * float64(ptr.Deref(g.Target.AverageUtilization, 0)) / 100
		if g.Target.AverageValue != nil {
			quota = float64(g.Target.AverageValue.MilliValue())
		} else if err != nil {
			return err
		}
		group := &g.unknown
		// A starting pod's CPU says nothing of the load.
		if pod.Status.Phase == corev1.PodPending || g.Name == corev1.ResourceCPU && !apiutil.IsPodReady(pod) {
			group = &g.unready
		} else if usage := usageOf(pod); usage != nil {
			for _, container := range usage.Containers {
				if amount, ok := container.Usage[g.Name]; ok && g.covers(container.Name) {
					group, g.used = &g.measured, g.used+amount.MilliValue()
				}
			}
		}
		group.pods++
		group.quota += quota
		if group == &g.measured {
			g.requested += request
		}
	}
	if g.measured.quota == 0 {
		return errors.New("no metrics returned from resource metrics API for the target's ready pods")
	}
	return nil
}

func (g *gauge) requestOf(pod *corev1.Pod) (sum int64, err error) {
	if whole, ok := apiutil.Deref(pod.Spec.Resources).Requests[g.Name]; ok && g.Container == "" {
		return whole.MilliValue(), nil
	}
	for container := range apiutil.LongRunningContainers(&pod.Spec) {
		if !g.covers(container.Name) {
			continue
		}
		request, ok := container.Resources.Requests[g.Name]
		if !ok {
			return 0, fmt.Errorf("missing request for %s in container %s", g.Name, container.Name)
		}
		sum += request.MilliValue()
	}
	return sum, nil
}

func (g *gauge) status() autoscalingv2.MetricStatus {
	current := autoscalingv2.MetricValueStatus{AverageValue: resource.NewMilliQuantity(g.used/int64(g.measured.pods), resource.DecimalSI)}
	if g.Target.AverageValue == nil {
		current.AverageUtilization = new(int32(g.used * 100 / g.requested))
	}
	if g.Container == "" {
		return autoscalingv2.MetricStatus{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{Name: g.Name, Current: current}}
	}
	return autoscalingv2.MetricStatus{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricStatus{Name: g.Name, Container: g.Container, Current: current},
	}
}

// advice returns the size at which the pods would be at the target. Pods that were not measured are taken to
// speak against a change: as idle when the others are busy, and as fully used when they are not.
func (g *gauge) advice(s scaling) int32 {
	current, used := float64(s.Status.CurrentReplicas), float64(g.used)
	all := tally{g.measured.pods + g.unknown.pods, g.measured.quota + g.unknown.quota}
	up := used > g.measured.quota
	if up {
		all = tally{all.pods + g.unready.pods, all.quota + g.unready.quota}
	} else {
		used += g.unknown.quota * max(1, 100/float64(ptr.Deref(g.Target.AverageUtilization, 100)))
	}
	tolerance := defaultTolerance
	if own := s.rules(up).Tolerance; own != nil {
		tolerance = own.AsApproximateFloat64()
	}
	switch ratio, size := used/all.quota, math.Ceil(used*all.pods/all.quota); {
	case up && ratio > 1+tolerance:
		return int32(min(max(size, current), math.MaxInt32))
	case !up && ratio < 1-tolerance:
		return int32(min(size, current))
	default:
		return int32(current)
	}
}
