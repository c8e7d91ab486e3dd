package workloads

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	// measureEvery is how often an autoscaler reads its metrics, which cannot be watched.
	measureEvery           = 15 * time.Second
	defaultDownscaleWindow = 300
	// longestWindow is the most that validation allows for a stabilization window or a policy's period.
	longestWindow = time.Hour
)

type autoscalerController struct {
	base[*autoscalingv2.HorizontalPodAutoscaler]
	hub     *loop.Hub
	pods    loop.LabelIndex[*corev1.Pod]
	metrics loop.Client[*metricsv1beta1.PodMetrics]
	pasts   sync.Map // UID → *past
}

// past is what an autoscaler remembers of the last hour. After a restart it begins from the present size.
type past struct {
	measured        time.Time
	spec            autoscalingv2.HorizontalPodAutoscalerSpec
	advice, changes []sample
}

type sample struct {
	at       time.Time
	replicas int32
}

func within(samples []sample, window time.Duration) []sample {
	return where(samples, func(s sample) bool { return time.Since(s.at) < window })
}

// Autoscalers scales the targets of HorizontalPodAutoscalers by the resource usage of their pods.
func Autoscalers(h *loop.Hub) {
	c := &autoscalerController{hub: h, pods: podsByLabel(h), metrics: loop.For[*metricsv1beta1.PodMetrics](h)}
	c.base = newBase(h, "horizontal-pod-autoscaler", c.step)
	c.objects.OnChange(func(old, current *autoscalingv2.HorizontalPodAutoscaler) {
		if current == nil {
			c.pasts.Delete(old.UID)
		}
	})
}

// scaling is a copy of an autoscaler, whose status a step brings up to date.
type scaling struct {
	*autoscalingv2.HorizontalPodAutoscaler
	past *past
}

func (c *autoscalerController) step(ctx context.Context, stored *autoscalingv2.HorizontalPodAutoscaler) error {
	remembered, _ := c.pasts.LoadOrStore(stored.UID, &past{})
	s := scaling{stored.DeepCopy(), remembered.(*past)}
	if wait := measureEvery - time.Since(s.past.measured); wait > 0 && equality.Semantic.DeepEqual(s.past.spec, s.Spec) {
		c.queue.AddAfter(loop.KeyOf(s), wait) // its own status brought this step
		return nil
	}
	s.past.measured, s.past.spec = time.Now(), s.Spec
	c.queue.AddAfter(loop.KeyOf(s), measureEvery)
	c.adjust(ctx, s)
	return c.saveStatus(ctx, stored, s.HorizontalPodAutoscaler)
}

func (c *autoscalerController) fail(s scaling, kind autoscalingv2.HorizontalPodAutoscalerConditionType, reason, what string, err error) {
	c.events.Warning(s.HorizontalPodAutoscaler, reason, "%v", err)
	s.setCondition(kind, false, reason, fmt.Sprintf("%s: %v", what, err))
}

func (c *autoscalerController) adjust(ctx context.Context, s scaling) {
	target := s.Spec.ScaleTargetRef
	scale, request, err := readScale(ctx, c.hub, target.APIVersion, target.Kind, loop.Key{Namespace: s.Namespace, Name: target.Name})
	if err != nil {
		c.fail(s, autoscalingv2.AbleToScale, "FailedGetScale", "the HPA controller was unable to get the target's current scale", err)
		return
	}
	s.setCondition(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the HPA controller was able to get the target's current scale")
	current, least := scale.Spec.Replicas, ptr.Deref(s.Spec.MinReplicas, 1)
	if s.Status.CurrentReplicas = current; s.past.advice == nil {
		s.past.advice = []sample{{time.Now(), current}}
	}

	var desired int32
	var why string
	switch {
	case current == 0 && least > 0:
		s.setCondition(autoscalingv2.ScalingActive, false, "ScalingDisabled", "scaling is disabled since the replica count of the target is zero")
	case current > s.Spec.MaxReplicas:
		desired, why = s.Spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas"
	case current < least:
		desired, why = least, "Current number of replicas below Spec.MinReplicas"
	default:
		advice, metric, ok := c.advise(ctx, s, scale)
		if !ok {
			return
		}
		if desired, why = s.limit(s.stabilize(advice)), metric+" above target"; desired < current {
			why = "All metrics below target"
		}
	}

	if desired != current {
		scale.Spec.Replicas = desired
		if _, err := c.hub.Registry.Update(ctx, request, registry.Body{Object: scale}, metav1.UpdateOptions{}); err != nil {
			c.fail(s, autoscalingv2.AbleToScale, "FailedUpdateScale", "the HPA controller was unable to update the target scale", err)
			return
		}
		s.setCondition(autoscalingv2.AbleToScale, true, "SucceededRescale", fmt.Sprintf("the HPA controller was able to update the target scale to %d", desired))
		c.events.Normal(s.HorizontalPodAutoscaler, "SuccessfulRescale", "New size: %d; reason: %s", desired, why)
		s.past.changes = append(within(s.past.changes, longestWindow), sample{time.Now(), desired - current})
		s.Status.LastScaleTime = new(metav1.Now())
	}
	s.Status.DesiredReplicas = desired
}

// rules returns the behavior for a direction. Where none is given, growth is at most a doubling, or up to four pods.
func (s scaling) rules(up bool) autoscalingv2.HPAScalingRules {
	behavior := ptr.Deref(s.Spec.Behavior, autoscalingv2.HorizontalPodAutoscalerBehavior{})
	if !up {
		return ptr.Deref(behavior.ScaleDown, autoscalingv2.HPAScalingRules{})
	}
	return ptr.Deref(behavior.ScaleUp, autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{
		{Type: autoscalingv2.PercentScalingPolicy, Value: 100}, {Type: autoscalingv2.PodsScalingPolicy, Value: 4 - s.Status.CurrentReplicas},
	}})
}

// stabilize moves only as far as all advice within the window agrees.
func (s scaling) stabilize(advice int32) int32 {
	lowest, highest := advice, advice
	for _, earlier := range within(s.past.advice, loop.Seconds(ptr.Deref(s.rules(true).StabilizationWindowSeconds, 0))) {
		lowest = min(lowest, earlier.replicas)
	}
	for _, earlier := range within(s.past.advice, loop.Seconds(ptr.Deref(s.rules(false).StabilizationWindowSeconds, defaultDownscaleWindow))) {
		highest = max(highest, earlier.replicas)
	}
	s.past.advice = append(within(s.past.advice, longestWindow), sample{time.Now(), advice})

	stable := min(max(s.Status.CurrentReplicas, lowest), highest)
	switch {
	case stable > advice:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleDownStabilized", "recent recommendations were higher than current one, applying the highest recent recommendation")
	case stable < advice:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleUpStabilized", "recent recommendations were lower than current one, applying the lowest recent recommendation")
	default:
		s.setCondition(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "recommended size matches current size")
	}
	return stable
}

// limit keeps a size within the autoscaler's range and rates.
func (s scaling) limit(wanted int32) int32 {
	current, least := s.Status.CurrentReplicas, ptr.Deref(s.Spec.MinReplicas, 1)
	allowed, reason, message := wanted, "DesiredWithinRange", "the desired count is within the acceptable range"
	if wanted > s.Spec.MaxReplicas {
		allowed, reason, message = s.Spec.MaxReplicas, "TooManyReplicas", "the desired replica count is more than the maximum replica count"
	} else if wanted < least {
		allowed, reason, message = least, "TooFewReplicas", "the desired replica count is less than the minimum replica count"
	}
	if most := s.stride(true); float64(allowed-current) > most {
		allowed, reason, message = current+int32(most), "ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate"
	} else if most := s.stride(false); float64(current-allowed) > most {
		allowed, reason, message = current-int32(most), "ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate"
	}
	s.setCondition(autoscalingv2.ScalingLimited, allowed != wanted, reason, message)
	return allowed
}

// stride returns by how many pods the policies let the size move in a direction now.
func (s scaling) stride(up bool) float64 {
	rules := s.rules(up)
	var strides []float64
	for _, policy := range rules.Policies {
		var moved float64
		for _, change := range within(s.past.changes, loop.Seconds(policy.PeriodSeconds)) {
			moved += float64(change.replicas)
		}
		amount := float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			amount = math.Ceil((float64(s.Status.CurrentReplicas) - moved) * amount / 100)
		}
		if !up {
			moved = -moved
		}
		strides = append(strides, max(0, amount-moved))
	}
	switch choice := ptr.Deref(rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect); {
	case choice == autoscalingv2.DisabledPolicySelect:
		return 0
	case len(strides) == 0:
		return math.Inf(1)
	case choice == autoscalingv2.MinChangePolicySelect:
		return slices.Min(strides)
	default:
		return slices.Max(strides)
	}
}

func (s scaling) setCondition(kind autoscalingv2.HorizontalPodAutoscalerConditionType, holds bool, reason, message string) {
	conditions := &s.Status.Conditions
	i := slices.IndexFunc(*conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == kind })
	if i < 0 {
		i, *conditions = len(*conditions), append(*conditions, autoscalingv2.HorizontalPodAutoscalerCondition{Type: kind})
	}
	c, status := &(*conditions)[i], corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if c.Status != status {
		c.LastTransitionTime = metav1.Now()
	}
	c.Status, c.Reason, c.Message = status, reason, message
}
