// Package autoscaling holds the controller of HorizontalPodAutoscalers.
package autoscaling

import (
	"context"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	// syncPeriod is how often an autoscaler reads its metrics, which cannot be watched.
	syncPeriod             = 15 * time.Second
	defaultDownscaleWindow = 300
	// maxWindow is the most that validation allows for a stabilization window or a policy's period.
	maxWindow = time.Hour
)

type autoscalerController struct {
	workloads.Controller[*autoscalingv2.HorizontalPodAutoscaler]
	mgr       *loop.Manager
	pods      loop.LabelIndex[*corev1.Pod]
	metrics   loop.Client[*metricsv1beta1.PodMetrics]
	histories *workloads.Memory[*autoscalingv2.HorizontalPodAutoscaler, history]
}

// HorizontalPodAutoscalers scales the targets of HorizontalPodAutoscalers by the resource usage of their pods.
// metrics.go works out the size that is called for, and behavior.go how far to go towards it.
func HorizontalPodAutoscalers(mgr *loop.Manager) {
	c := &autoscalerController{
		mgr: mgr, pods: workloads.PodsByLabel(mgr), metrics: loop.For[*metricsv1beta1.PodMetrics](mgr),
	}
	c.Controller = workloads.NewController(mgr, "horizontal-pod-autoscaler", c.sync)
	c.histories = workloads.NewMemory[history](c.Objects)
}

// hpaState is a copy of an autoscaler, whose status a sync brings up to date.
type hpaState struct {
	*autoscalingv2.HorizontalPodAutoscaler
	history *history
}

func (c *autoscalerController) sync(ctx context.Context, stored *autoscalingv2.HorizontalPodAutoscaler) error {
	remembered, _ := c.histories.Of(stored)
	s := hpaState{stored.DeepCopy(), remembered}
	wait := syncPeriod - time.Since(s.history.measured)
	if wait > 0 && equality.Semantic.DeepEqual(s.history.spec, s.Spec) {
		c.Queue.AddAfter(loop.KeyOf(s), wait) // its own status brought this sync
		return nil
	}
	s.history.measured, s.history.spec = time.Now(), s.Spec
	c.Queue.AddAfter(loop.KeyOf(s), syncPeriod)
	c.reconcile(ctx, s)
	s.Status.ObservedGeneration = s.observedGeneration()
	return c.UpdateStatus(ctx, stored, s.HorizontalPodAutoscaler)
}

// observedGeneration is nil in the releases whose autoscalers have no generation.
func (s hpaState) observedGeneration() *int64 {
	if s.Generation == 0 {
		return nil
	}
	return &s.Generation
}

func (c *autoscalerController) reconcile(ctx context.Context, s hpaState) {
	target := s.Spec.ScaleTargetRef
	key := loop.Key{Namespace: s.Namespace, Name: target.Name}
	scale, request, err := workloads.GetScale(ctx, c.mgr, target.APIVersion, target.Kind, key)
	if err != nil {
		c.Events.Warning(s.HorizontalPodAutoscaler, "FailedGetScale", "%v", err)
		s.setCondition(autoscalingv2.AbleToScale, false, "FailedGetScale",
			fmt.Sprintf("the HPA controller was unable to get the target's current scale: %v", err))
		return
	}
	s.setCondition(autoscalingv2.AbleToScale, true, "SucceededGetScale",
		"the HPA controller was able to get the target's current scale")
	s.Status.CurrentMetrics = nil
	current, least := scale.Spec.Replicas, ptr.Deref(s.Spec.MinReplicas, 1)
	s.Status.CurrentReplicas = current
	if s.history.recommendations == nil {
		s.history.recommendations = []sample{{time.Now(), current}}
	}

	var desired int32
	var why string
	switch {
	case current == 0 && least > 0:
		s.setCondition(autoscalingv2.ScalingActive, false, "ScalingDisabled",
			"scaling is disabled since the replica count of the target is zero")
	case current > s.Spec.MaxReplicas:
		desired, why = s.Spec.MaxReplicas, "Current number of replicas above Spec.MaxReplicas"
	case current < least:
		desired, why = least, "Current number of replicas below Spec.MinReplicas"
	default:
		recommendation, metric, err := c.computeReplicas(ctx, s, scale)
		if err != nil {
			c.Events.Warning(s.HorizontalPodAutoscaler, "FailedComputeMetricsReplicas", "%v", err)
			return
		}
		desired, why = s.normalize(s.stabilize(recommendation)), metric+" above target"
		if desired < current && s.Annotations[apiutil.NoScaleDownAnnotation] == "true" {
			desired = current
			s.setCondition(autoscalingv2.ScalingLimited, true, "LoadedFromDump",
				"simulated pods are idle, so it does not scale down while it has the annotation "+apiutil.NoScaleDownAnnotation)
		} else if desired < current {
			why = "All metrics below target"
		}
	}

	if desired != current {
		scale.Spec.Replicas = desired
		_, err := c.mgr.Registry.Update(ctx, request, registry.Body{Object: scale}, metav1.UpdateOptions{})
		if err != nil {
			c.Events.Warning(s.HorizontalPodAutoscaler, "FailedRescale", "New size: %d; reason: %s; error: %v", desired, why, err)
			s.setCondition(autoscalingv2.AbleToScale, false, "FailedUpdateScale",
				fmt.Sprintf("the HPA controller was unable to update the target scale: %v", err))
			return
		}
		s.setCondition(autoscalingv2.AbleToScale, true, "SucceededRescale",
			fmt.Sprintf("the HPA controller was able to update the target scale to %d", desired))
		c.Events.Normal(s.HorizontalPodAutoscaler, "SuccessfulRescale", "New size: %d; reason: %s", desired, why)
		s.history.changes = append(within(s.history.changes, maxWindow), sample{time.Now(), desired - current})
		s.Status.LastScaleTime = new(metav1.Now())
	}
	s.Status.DesiredReplicas = desired
}

func (s hpaState) setCondition(
	kind autoscalingv2.HorizontalPodAutoscalerConditionType, holds bool, reason, message string,
) {
	c := apiutil.FindOrAdd(&s.Status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
		return c.Type == kind
	})
	status := corev1.ConditionFalse
	if holds {
		status = corev1.ConditionTrue
	}
	if c.Status != status {
		c.LastTransitionTime = metav1.Now()
	}
	c.Type, c.Status, c.Reason, c.Message = kind, status, reason, message
	c.ObservedGeneration = s.observedGeneration()
}
