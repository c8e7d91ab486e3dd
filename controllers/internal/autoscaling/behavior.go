package autoscaling

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// history is what an autoscaler remembers of the last hour. After a restart it begins from the present size.
type history struct {
	measured                 time.Time
	spec                     autoscalingv2.HorizontalPodAutoscalerSpec
	recommendations, changes []sample
	// selector is that of the target's pods. The syncs of other autoscalers read it.
	selector atomic.Pointer[metav1.LabelSelector]
}

type sample struct {
	at       time.Time
	replicas int32
}

func within(samples []sample, window time.Duration) []sample {
	return apiutil.Filter(samples, func(s sample) bool { return time.Since(s.at) < window })
}

// rules returns the behavior for a direction. Where none is given, growth is at most a doubling, or up to four pods.
func (s hpaState) rules(up bool) autoscalingv2.HPAScalingRules {
	behavior := apiutil.Deref(s.Spec.Behavior)
	if !up {
		return apiutil.Deref(behavior.ScaleDown)
	}
	return ptr.Deref(behavior.ScaleUp, autoscalingv2.HPAScalingRules{Policies: []autoscalingv2.HPAScalingPolicy{
		{Type: autoscalingv2.PercentScalingPolicy, Value: 100},
		{Type: autoscalingv2.PodsScalingPolicy, Value: 4 - s.Status.CurrentReplicas},
	}})
}

// stabilize moves only as far as all recommendations within the window agree.
func (s hpaState) stabilize(recommendation int32) int32 {
	lowest, highest := recommendation, recommendation
	upWindow := loop.Seconds(ptr.Deref(s.rules(true).StabilizationWindowSeconds, 0))
	for _, earlier := range within(s.history.recommendations, upWindow) {
		lowest = min(lowest, earlier.replicas)
	}
	downWindow := loop.Seconds(ptr.Deref(s.rules(false).StabilizationWindowSeconds, defaultDownscaleWindow))
	for _, earlier := range within(s.history.recommendations, downWindow) {
		highest = max(highest, earlier.replicas)
	}
	s.history.recommendations = append(within(s.history.recommendations, maxWindow), sample{time.Now(), recommendation})

	stable := min(max(s.Status.CurrentReplicas, lowest), highest)
	if s.Spec.Behavior == nil {
		stable = highest // even if that is a step up
	}
	switch {
	case stable > recommendation:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleDownStabilized",
			"recent recommendations were higher than current one, applying the highest recent recommendation")
	case stable < recommendation:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleUpStabilized",
			"recent recommendations were lower than current one, applying the lowest recent recommendation")
	default:
		s.setCondition(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "recommended size matches current size")
	}
	return stable
}

// normalize keeps a size within the autoscaler's range and rates.
func (s hpaState) normalize(wanted int32) int32 {
	const count = "the desired replica count is "
	current := s.Status.CurrentReplicas
	allowed := min(max(wanted, ptr.Deref(s.Spec.MinReplicas, 1)), s.Spec.MaxReplicas)
	reason, message := "DesiredWithinRange", "the desired count is within the acceptable range"
	switch up, down := s.maxChange(true), s.maxChange(false); {
	case float64(allowed-current) > up:
		allowed = current + int32(up)
		reason, message = "ScaleUpLimit", count+"increasing faster than the maximum scale rate"
	case float64(current-allowed) > down:
		allowed = current - int32(down)
		reason, message = "ScaleDownLimit", count+"decreasing faster than the maximum scale rate"
	case wanted > allowed:
		reason, message = "TooManyReplicas", count+"more than the maximum replica count"
	case wanted < allowed:
		reason, message = "TooFewReplicas", count+"less than the minimum replica count"
	}
	s.setCondition(autoscalingv2.ScalingLimited, allowed != wanted, reason, message)
	return allowed
}

// maxChange returns by how many pods the policies let the size move in a direction now.
func (s hpaState) maxChange(up bool) float64 {
	rules := s.rules(up)
	var changes []float64
	for _, policy := range rules.Policies {
		var moved float64
		for _, change := range within(s.history.changes, loop.Seconds(policy.PeriodSeconds)) {
			moved += float64(change.replicas)
		}
		amount := float64(policy.Value)
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			amount = math.Ceil((float64(s.Status.CurrentReplicas) - moved) * amount / 100)
		}
		if !up {
			moved = -moved
		}
		changes = append(changes, max(0, amount-moved))
	}
	switch choice := ptr.Deref(rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect); {
	case choice == autoscalingv2.DisabledPolicySelect:
		return 0
	case len(changes) == 0:
		return math.Inf(1)
	case choice == autoscalingv2.MinChangePolicySelect:
		return slices.Min(changes)
	default:
		return slices.Max(changes)
	}
}
