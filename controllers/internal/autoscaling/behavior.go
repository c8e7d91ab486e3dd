package autoscaling

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// history is what an autoscaler remembers of the last hour. After a restart it begins from the present size.
type history struct {
	measured                time.Time
	spec                    autoscalingv2.HorizontalPodAutoscalerSpec
	recommendation, changes []sample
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
		{Type: autoscalingv2.PercentScalingPolicy, Value: 100}, {Type: autoscalingv2.PodsScalingPolicy, Value: 4 - s.Status.CurrentReplicas},
	}})
}

// stabilize moves only as far as all advice within the window agrees.
func (s hpaState) stabilize(recommendation int32) int32 {
	lowest, highest := recommendation, recommendation
	for _, earlier := range within(s.history.recommendation, loop.Seconds(ptr.Deref(s.rules(true).StabilizationWindowSeconds, 0))) {
		lowest = min(lowest, earlier.replicas)
	}
	for _, earlier := range within(s.history.recommendation, loop.Seconds(ptr.Deref(s.rules(false).StabilizationWindowSeconds, defaultDownscaleWindow))) {
		highest = max(highest, earlier.replicas)
	}
	s.history.recommendation = append(within(s.history.recommendation, maxWindow), sample{time.Now(), recommendation})

	stable := min(max(s.Status.CurrentReplicas, lowest), highest)
	switch {
	case stable > recommendation:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleDownStabilized", "recent recommendations were higher than current one, applying the highest recent recommendation")
	case stable < recommendation:
		s.setCondition(autoscalingv2.AbleToScale, true, "ScaleUpStabilized", "recent recommendations were lower than current one, applying the lowest recent recommendation")
	default:
		s.setCondition(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "recommended size matches current size")
	}
	return stable
}

// normalize keeps a size within the autoscaler's range and rates.
func (s hpaState) normalize(wanted int32) int32 {
	current, least := s.Status.CurrentReplicas, ptr.Deref(s.Spec.MinReplicas, 1)
	allowed, reason, message := wanted, "DesiredWithinRange", "the desired count is within the acceptable range"
	if wanted > s.Spec.MaxReplicas {
		allowed, reason, message = s.Spec.MaxReplicas, "TooManyReplicas", "the desired replica count is more than the maximum replica count"
	} else if wanted < least {
		allowed, reason, message = least, "TooFewReplicas", "the desired replica count is less than the minimum replica count"
	}
	if most := s.maxChange(true); float64(allowed-current) > most {
		allowed, reason, message = current+int32(most), "ScaleUpLimit", "the desired replica count is increasing faster than the maximum scale rate"
	} else if most := s.maxChange(false); float64(current-allowed) > most {
		allowed, reason, message = current-int32(most), "ScaleDownLimit", "the desired replica count is decreasing faster than the maximum scale rate"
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
