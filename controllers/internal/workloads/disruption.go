package workloads

import (
	"context"
	"errors"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/component-helpers/apps/poddisruptionbudget"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// evictionPatience is how long a pod whose eviction was granted counts as disrupted without being deleted.
const evictionPatience = 2 * time.Minute

type disruptionController struct {
	base[*policyv1.PodDisruptionBudget]
	mgr  *loop.Manager
	pods loop.LabelIndex[*corev1.Pod]
	sets *loop.Cache[*appsv1.ReplicaSet]
}

// DisruptionBudgets works out how many evictions each PodDisruptionBudget allows.
func DisruptionBudgets(mgr *loop.Manager) {
	c := &disruptionController{mgr: mgr, pods: podsByLabel(mgr), sets: loop.Watch[*appsv1.ReplicaSet](mgr)}
	c.base = newBase(mgr, "controllermanager", c.step)
	loop.Watch[*corev1.Pod](mgr).OnEither(func(pod *corev1.Pod) {
		for _, budget := range c.objects.In(pod.Namespace) {
			if loop.Selects(budget.Spec.Selector)(pod) {
				c.queue.Add(loop.KeyOf(budget))
			}
		}
	})
}

func (c *disruptionController) step(ctx context.Context, stored *policyv1.PodDisruptionBudget) error {
	budget, pods := stored.DeepCopy(), c.pods.Find(stored.Namespace, stored.Spec.Selector)
	c.queue.Rest(loop.KeyOf(budget), len(pods))
	if len(pods) == 0 {
		c.events.Normal(budget, "NoPods", "No matching pods found")
	}
	status := &budget.Status
	expected, desired, err := c.demand(ctx, budget, pods)
	if err != nil {
		c.events.Warning(budget, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", err)
		status.DisruptionsAllowed = 0
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.SyncFailedReason,
			Message: err.Error(), ObservedGeneration: status.ObservedGeneration,
		})
		return errors.Join(err, c.saveStatus(ctx, stored, budget))
	}

	*status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: budget.Generation, ExpectedPods: expected, DesiredHealthy: desired,
		Conditions: status.Conditions, DisruptedPods: map[string]metav1.Time{},
	}
	for _, pod := range apiutil.Filter(pods, isStaying) {
		granted := stored.Status.DisruptedPods[pod.Name]
		if left := time.Until(granted.Add(evictionPatience)); left > 0 {
			status.DisruptedPods[pod.Name] = granted
			c.queue.AddAfter(loop.KeyOf(budget), left)
		} else if apiutil.IsPodReady(pod) {
			status.CurrentHealthy++
		}
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-desired)
	}
	poddisruptionbudget.UpdateDisruptionAllowedCondition(budget)
	return c.saveStatus(ctx, stored, budget)
}

// demand returns how many pods there should be, and how many of them must be healthy.
func (c *disruptionController) demand(ctx context.Context, budget *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (expected, desired int32, err error) {
	least, most := budget.Spec.MinAvailable, budget.Spec.MaxUnavailable
	if least == nil && most == nil {
		return 0, 0, nil
	}
	if least != nil && least.Type == intstr.Int {
		return int32(len(pods)), least.IntVal, nil
	}

	scales := map[types.UID]int32{}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			c.events.Warning(budget, "UnmanagedPods", "Some selected pods have no controller, so only a number in minAvailable can count them")
			continue
		}
		if set := c.sets.Get(loop.Key{Namespace: pod.Namespace, Name: owner.Name}); set != nil && set.UID == owner.UID {
			if above := metav1.GetControllerOfNoCopy(set); above != nil && above.Kind == "Deployment" {
				owner = above
			}
		}
		if _, known := scales[owner.UID]; known {
			continue
		}
		scale, _, err := readScale(ctx, c.mgr, owner.APIVersion, owner.Kind, loop.Key{Namespace: pod.Namespace, Name: owner.Name})
		if err != nil {
			return 0, 0, fmt.Errorf("found no scale for the %s that controls the pods: %w", owner.Kind, err)
		}
		scales[owner.UID] = scale.Spec.Replicas
		expected += scale.Spec.Replicas
	}
	if least != nil {
		return expected, share(least, expected, true), nil
	}
	return expected, max(0, expected-share(most, expected, true)), nil
}
