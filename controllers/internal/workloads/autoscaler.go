package workloads

import (
	"context"
	"fmt"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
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
	mgr     *loop.Manager
	pods    loop.LabelIndex[*corev1.Pod]
	metrics loop.Client[*metricsv1beta1.PodMetrics]
	pasts   sync.Map // UID → *past
}

// Autoscalers scales the targets of HorizontalPodAutoscalers by the resource usage of their pods.
// autoscaler_metrics.go works out the size that is called for, and autoscaler_behavior.go how far to go towards it.
func Autoscalers(mgr *loop.Manager) {
	c := &autoscalerController{mgr: mgr, pods: podsByLabel(mgr), metrics: loop.For[*metricsv1beta1.PodMetrics](mgr)}
	c.base = newBase(mgr, "horizontal-pod-autoscaler", c.step)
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
	scale, request, err := readScale(ctx, c.mgr, target.APIVersion, target.Kind, loop.Key{Namespace: s.Namespace, Name: target.Name})
	if err != nil {
		c.fail(s, autoscalingv2.AbleToScale, "FailedGetScale", "the HPA controller was unable to get the target's current scale", err)
		return
	}
	s.setCondition(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the HPA controller was able to get the target's current scale")
	current, least := scale.Spec.Replicas, ptr.Deref(s.Spec.MinReplicas, 1)
	s.Status.CurrentReplicas = current
	if s.past.advice == nil {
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
		desired, why = s.limit(s.stabilize(advice)), metric+" above target"
		if desired < current {
			why = "All metrics below target"
		}
	}

	if desired != current {
		scale.Spec.Replicas = desired
		if _, err := c.mgr.Registry.Update(ctx, request, registry.Body{Object: scale}, metav1.UpdateOptions{}); err != nil {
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

func (s scaling) setCondition(kind autoscalingv2.HorizontalPodAutoscalerConditionType, holds bool, reason, message string) {
	c := apiutil.FindOrAdd(&s.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool { return c.Type == kind })
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if c.Status != status {
		c.LastTransitionTime = metav1.Now()
	}
	c.Type, c.Status, c.Reason, c.Message = kind, status, reason, message
}
