package autoscaling

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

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

const (
	defaultTolerance = 0.1
	// For this long after a pod starts, its CPU counts only while it is ready.
	cpuInitializationPeriod = 5 * time.Minute
	// A pod that became unready within this time of its start has never been ready.
	initialReadinessDelay = 30 * time.Second
)

// computeReplicas returns the largest size that any metric asks for, and that metric's name.
// While a metric cannot be read, the others may only raise the size.
func (c *autoscalerController) computeReplicas(
	ctx context.Context, s hpaState, scale *autoscalingv1.Scale,
) (recommendation int32, name string, err error) {
	pods, err := c.targetPods(s, scale)
	if err != nil {
		return 0, "", err
	}
	usageOf := func(pod *corev1.Pod) *metricsv1beta1.PodMetrics {
		usage, _ := c.metrics.Fetch(ctx, loop.KeyOf(pod)) // nil, and so missing, if there is none
		return usage
	}

	var firstReason string
	var errs []error
	s.Status.CurrentMetrics = make([]autoscalingv2.MetricStatus, len(s.Spec.Metrics))
	for i, metric := range s.Spec.Metrics {
		u, err := newResourceUsage(metric)
		if err == nil {
			err = u.read(pods, usageOf)
		}
		if err != nil {
			reason := "FailedGet" + string(metric.Type) + "Metric"
			c.Events.Warning(s.HorizontalPodAutoscaler, reason, "%v", err)
			firstReason = cmp.Or(firstReason, reason)
			errs = append(errs, err)
			continue
		}
		s.Status.CurrentMetrics[i] = u.status()
		replicas := u.recommendation(s, c.Profile.Enabled("HPAConfigurableTolerance"))
		if name == "" || replicas > recommendation {
			recommendation, name = replicas, u.String()
		}
	}
	if len(errs) > 0 && (name == "" || recommendation < scale.Spec.Replicas) {
		s.setCondition(autoscalingv2.ScalingActive, false, firstReason,
			fmt.Sprintf("the HPA was unable to compute the replica count: %v", errs[0]))
		return 0, "", fmt.Errorf("invalid metrics (%d invalid out of %d), first error is: %w",
			len(errs), len(s.Spec.Metrics), errs[0])
	}
	s.setCondition(autoscalingv2.ScalingActive, true, "ValidMetricFound",
		"the HPA was able to successfully calculate a replica count from "+name)
	return recommendation, name, nil
}

// targetPods returns the pods that a scale selects, unless another autoscaler's target selects one of them too.
func (c *autoscalerController) targetPods(s hpaState, scale *autoscalingv1.Scale) ([]*corev1.Pod, error) {
	fail := func(eventReason, reason string, err error) ([]*corev1.Pod, error) {
		c.Events.Warning(s.HorizontalPodAutoscaler, eventReason, "%v", err)
		s.setCondition(autoscalingv2.ScalingActive, false, reason, err.Error())
		return nil, err
	}
	if scale.Status.Selector == "" {
		return fail("SelectorRequired", "InvalidSelector", errors.New("the HPA target's scale is missing a selector"))
	}
	selector, err := metav1.ParseToLabelSelector(scale.Status.Selector)
	if err != nil {
		return fail("InvalidSelector", "InvalidSelector", err)
	}
	s.history.selector.Store(selector)
	pods := c.pods.Find(s.Namespace, selector)
	var sharing []string
	for _, hpa := range c.Objects.In(s.Namespace) {
		if other := c.histories.Peek(hpa.UID); other != nil {
			selects := loop.Selects(other.selector.Load())
			if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return selects(pod) }) {
				sharing = append(sharing, loop.KeyOf(hpa).String())
			}
		}
	}
	if len(sharing) > 1 {
		slices.Sort(sharing)
		return fail("AmbiguousSelector", "AmbiguousSelector",
			fmt.Errorf("pods by selector %s are controlled by multiple HPAs: %v", scale.Status.Selector, sharing))
	}
	return apiutil.Filter(pods, func(pod *corev1.Pod) bool {
		return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodFailed
	}), nil
}

// resourceUsage is the use of one resource by a target's pods, or by one container of each.
type resourceUsage struct {
	autoscalingv2.ContainerResourceMetricSource
	measured, unready, missing podGroup
}

// podGroup adds up some pods. Amounts are in thousandths.
type podGroup struct{ pods, used, requested int64 }

func (g *podGroup) add(other podGroup) {
	g.pods += other.pods
	g.used += other.used
	g.requested += other.requested
}

func newResourceUsage(metric autoscalingv2.MetricSpec) (*resourceUsage, error) {
	u := &resourceUsage{}
	switch metric.Type {
	case autoscalingv2.ResourceMetricSourceType:
		u.Name, u.Target = metric.Resource.Name, metric.Resource.Target
	case autoscalingv2.ContainerResourceMetricSourceType:
		u.ContainerResourceMetricSource = *metric.ContainerResource
	default:
		return nil, fmt.Errorf("metrics of type %s are not evaluated: only Resource and ContainerResource are served",
			metric.Type)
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
	var requestErr error
	anyMetrics := false
	for _, pod := range pods {
		request, err := u.requestOf(pod)
		if u.Target.AverageValue == nil {
			requestErr = cmp.Or(requestErr, err)
		}
		used, found := u.usedIn(usageOf(pod))
		anyMetrics = anyMetrics || found
		switch {
		case pod.Status.Phase == corev1.PodPending || found && u.Name == corev1.ResourceCPU && isStarting(pod):
			u.unready.add(podGroup{1, 0, request})
		case found:
			u.measured.add(podGroup{1, used, request})
		default:
			u.missing.add(podGroup{1, 0, request})
		}
	}
	var err error
	switch {
	case !anyMetrics:
		err = fmt.Errorf("unable to get metrics for resource %s: no metrics returned from resource metrics API", u.Name)
	case u.measured.pods == 0:
		err = errors.New("did not receive metrics for targeted pods (pods might be unready)")
	case requestErr != nil:
		err = requestErr
	case u.Target.AverageValue == nil && u.measured.requested == 0:
		err = errors.New("no metrics returned matched known pods")
	default:
		return nil
	}
	if u.Target.AverageValue != nil {
		return fmt.Errorf("failed to get %s usage: %w", u.Name, err)
	}
	return fmt.Errorf("failed to get %s utilization: %w", u.Name, err)
}

// isStarting reports whether a pod's CPU is that of its start, which says nothing of the load.
func isStarting(pod *corev1.Pod) bool {
	ready, started := apiutil.PodCondition(&pod.Status, corev1.PodReady), pod.Status.StartTime
	if apiutil.IsPodReady(pod) {
		return false
	}
	return ready == nil || started == nil || time.Since(started.Time) < cpuInitializationPeriod ||
		ready.LastTransitionTime.Sub(started.Time) < initialReadinessDelay
}

func (u *resourceUsage) usedIn(usage *metricsv1beta1.PodMetrics) (sum int64, found bool) {
	for _, container := range apiutil.Deref(usage).Containers {
		if amount, ok := container.Usage[u.Name]; ok && u.covers(container.Name) {
			sum += amount.MilliValue()
			found = true
		}
	}
	return sum, found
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
			return 0, fmt.Errorf("missing request for %s in container %s of Pod %s", u.Name, container.Name, pod.Name)
		}
		sum += request.MilliValue()
	}
	return sum, nil
}

func (u *resourceUsage) status() autoscalingv2.MetricStatus {
	average := resource.NewMilliQuantity(u.measured.used/u.measured.pods, resource.DecimalSI)
	current := autoscalingv2.MetricValueStatus{AverageValue: average}
	if u.Target.AverageValue == nil {
		current.AverageUtilization = new(int32(u.measured.used * 100 / u.measured.requested))
	}
	if u.Container == "" {
		return autoscalingv2.MetricStatus{
			Type:     autoscalingv2.ResourceMetricSourceType,
			Resource: &autoscalingv2.ResourceMetricStatus{Name: u.Name, Current: current},
		}
	}
	return autoscalingv2.MetricStatus{
		Type: autoscalingv2.ContainerResourceMetricSourceType,
		ContainerResource: &autoscalingv2.ContainerResourceMetricStatus{
			Name: u.Name, Container: u.Container, Current: current,
		},
	}
}

// ratio returns a group's usage over the target. The usage is rounded down first, as the status shows it.
func (u *resourceUsage) ratio(g podGroup) float64 {
	if value := u.Target.AverageValue; value != nil {
		return float64(g.used/g.pods) / float64(value.MilliValue())
	}
	return float64(g.used*100/g.requested) / float64(ptr.Deref(u.Target.AverageUtilization, 0))
}

// recommendation returns the size at which the pods would be at the target. Pods that were not measured are taken to
// speak against a change: as idle when the others are busy, and as fully used when they are not.
func (u *resourceUsage) recommendation(s hpaState, ownTolerance bool) int32 {
	all, missing := u.measured, u.missing
	up := u.ratio(u.measured) > 1
	switch {
	case up:
		all.add(u.unready)
	case u.Target.AverageValue != nil:
		missing.used = missing.pods * u.Target.AverageValue.MilliValue()
	default:
		missing.used = missing.requested * int64(max(100, ptr.Deref(u.Target.AverageUtilization, 0))) / 100
	}
	all.add(missing)

	tolerance := defaultTolerance
	if own := s.rules(up).Tolerance; own != nil && ownTolerance {
		tolerance = own.AsApproximateFloat64()
	}
	current, ratio := s.Status.CurrentReplicas, u.ratio(all)
	size := int32(min(math.Ceil(ratio*float64(all.pods)), math.MaxInt32))
	switch {
	case up && ratio <= 1+tolerance || !up && ratio >= 1-tolerance:
		return current
	case all == u.measured:
		return size
	case up:
		return max(size, current)
	default:
		return min(size, current)
	}
}
