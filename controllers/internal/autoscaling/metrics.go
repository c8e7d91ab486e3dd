package autoscaling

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
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const defaultTolerance = 0.1

// computeReplicas returns the largest size that any metric asks for, and that metric's name.
// While a metric cannot be read, the others may only raise the size.
func (c *autoscalerController) computeReplicas(ctx context.Context, s hpaState, scale *autoscalingv1.Scale) (recommendation int32, name string, ok bool) {
	const what = "the HPA was unable to compute the replica count"
	selector, err := metav1.ParseToLabelSelector(scale.Status.Selector)
	if err != nil || scale.Status.Selector == "" {
		c.fail(s, autoscalingv2.ScalingActive, "InvalidSelector", what, fmt.Errorf("the target's scale has the selector %q", scale.Status.Selector))
		return 0, "", false
	}
	pods := apiutil.Filter(c.pods.Find(s.Namespace, selector), workloads.IsPodActive)

	var reason string
	var failure error
	s.Status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(s.Spec.Metrics))
	for i, metric := range s.Spec.Metrics {
		u, err := newResourceUsage(metric)
		if err == nil {
			err = u.read(pods, func(pod *corev1.Pod) *metricsv1beta1.PodMetrics {
				usage, _ := c.metrics.Fetch(ctx, loop.KeyOf(pod)) // nil, and so unmeasured, if there is none
				return usage
			})
		}
		if err != nil {
			reason, failure = "FailedGet"+string(metric.Type)+"Metric", err
			c.Events.Warning(s.HorizontalPodAutoscaler, reason, "%v", err)
			continue
		}
		s.Status.CurrentMetrics[i] = u.status()
		if replicas := u.recommendation(s); name == "" || replicas > recommendation {
			recommendation, name = replicas, u.String()
		}
	}
	if failure != nil && recommendation < scale.Spec.Replicas {
		s.setCondition(autoscalingv2.ScalingActive, false, reason, fmt.Sprintf("%s: %v", what, failure))
		return 0, "", false
	}
	s.setCondition(autoscalingv2.ScalingActive, true, "ValidMetricFound", "the HPA was able to successfully calculate a replica count from "+name)
	return recommendation, name, true
}

// resourceUsage is the use of one resource by a target's pods, or by one container of each.
type resourceUsage struct {
	autoscalingv2.ContainerResourceMetricSource
	// These are in thousandths. A pod's quota is what it would use at the target.
	used, requested            int64
	measured, unready, missing podGroup
}

type podGroup struct{ pods, target float64 }

func newResourceUsage(metric autoscalingv2.MetricSpec) (*resourceUsage, error) {
	u := &resourceUsage{}
	switch metric.Type {
	case autoscalingv2.ResourceMetricSourceType:
		u.Name, u.Target = metric.Resource.Name, metric.Resource.Target
	case autoscalingv2.ContainerResourceMetricSourceType:
		u.ContainerResourceMetricSource = *metric.ContainerResource
	default:
		return nil, fmt.Errorf("metrics of type %s are not evaluated: only Resource and ContainerResource metrics are served", metric.Type)
	}
	return u, nil
}

func (u *resourceUsage) String() string {
	name := string(u.Name) + " resource"
	if u.Container != "" {
		name = string(u.Name) + " container resource"
	}
	if u.Target.AverageValue == nil {
		name += " utilization (percentage of request)"
	}
	return name
}

func (u *resourceUsage) covers(container string) bool {
	return u.Container == "" || u.Container == container
}

func (u *resourceUsage) read(pods []*corev1.Pod, usageOf func(*corev1.Pod) *metricsv1beta1.PodMetrics) error {
	for _, pod := range pods {
		request, err := u.requestOf(pod)
		target := float64(request) * float64(ptr.Deref(u.Target.AverageUtilization, 0)) / 100
		if u.Target.AverageValue != nil {
			target = float64(u.Target.AverageValue.MilliValue())
		} else if err != nil {
			return err
		}
		group := &u.missing
		// A starting pod's CPU says nothing of the load.
		if pod.Status.Phase == corev1.PodPending || u.Name == corev1.ResourceCPU && !apiutil.IsPodReady(pod) {
			group = &u.unready
		} else if usage := usageOf(pod); usage != nil {
			for _, container := range usage.Containers {
				if amount, ok := container.Usage[u.Name]; ok && u.covers(container.Name) {
					group, u.used = &u.measured, u.used+amount.MilliValue()
				}
			}
		}
		group.pods++
		group.target += target
		if group == &u.measured {
			u.requested += request
		}
	}
	if u.measured.target == 0 {
		return errors.New("no metrics returned from resource metrics API for the target's ready pods")
	}
	return nil
}

func (u *resourceUsage) requestOf(pod *corev1.Pod) (sum int64, err error) {
	if whole, ok := apiutil.Deref(pod.Spec.Resources).Requests[u.Name]; ok && u.Container == "" {
		return whole.MilliValue(), nil
	}
	for container := range apiutil.LongRunningContainers(&pod.Spec) {
		if !u.covers(container.Name) {
			continue
		}
		request, ok := container.Resources.Requests[u.Name]
		if !ok {
			return 0, fmt.Errorf("missing request for %s in container %s", u.Name, container.Name)
		}
		sum += request.MilliValue()
	}
	return sum, nil
}

func (u *resourceUsage) status() autoscalingv2.MetricStatus {
	current := autoscalingv2.MetricValueStatus{AverageValue: resource.NewMilliQuantity(u.used/int64(u.measured.pods), resource.DecimalSI)}
	if u.Target.AverageValue == nil {
		current.AverageUtilization = new(int32(u.used * 100 / u.requested))
	}
	if u.Container == "" {
		return autoscalingv2.MetricStatus{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricStatus{Name: u.Name, Current: current}}
	}
	return autoscalingv2.MetricStatus{
		Type:              autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricStatus{Name: u.Name, Container: u.Container, Current: current},
	}
}

// recommendation returns the size at which the pods would be at the target. Pods that were not measured are taken to
// speak against a change: as idle when the others are busy, and as fully used when they are not.
func (u *resourceUsage) recommendation(s hpaState) int32 {
	current, used := float64(s.Status.CurrentReplicas), float64(u.used)
	all := podGroup{u.measured.pods + u.missing.pods, u.measured.target + u.missing.target}
	up := used > u.measured.target
	if up {
		all = podGroup{all.pods + u.unready.pods, all.target + u.unready.target}
	} else {
		used += u.missing.target * max(1, 100/float64(ptr.Deref(u.Target.AverageUtilization, 100)))
	}
	tolerance := defaultTolerance
	if own := s.rules(up).Tolerance; own != nil {
		tolerance = own.AsApproximateFloat64()
	}
	switch ratio, size := used/all.target, math.Ceil(used*all.pods/all.target); {
	case up && ratio > 1+tolerance:
		return int32(min(max(size, current), math.MaxInt32))
	case !up && ratio < 1-tolerance:
		return int32(min(size, current))
	default:
		return int32(current)
	}
}
