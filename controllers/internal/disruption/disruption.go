// Package disruption keeps the status of PodDisruptionBudgets, by which the registry grants or refuses evictions.
package disruption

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
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// deletionTimeout is how long a pod whose eviction was granted counts as disrupted without being deleted.
const deletionTimeout = 2 * time.Minute

type disruptionController struct {
	workloads.Controller[*policyv1.PodDisruptionBudget]
	mgr         *loop.Manager
	pods        loop.LabelIndex[*corev1.Pod]
	replicaSets *loop.Cache[*appsv1.ReplicaSet]
}

// PodDisruptionBudgets works out how many evictions each PodDisruptionBudget allows.
func PodDisruptionBudgets(mgr *loop.Manager) {
	c := &disruptionController{mgr: mgr, pods: workloads.PodsByLabel(mgr), replicaSets: loop.Watch[*appsv1.ReplicaSet](mgr)}
	c.Controller = workloads.NewController(mgr, "controllermanager", c.sync)
	loop.Watch[*corev1.Pod](mgr).OnEither(func(pod *corev1.Pod) {
		for _, pdb := range c.Objects.In(pod.Namespace) {
			if loop.Selects(pdb.Spec.Selector)(pod) {
				c.Queue.Add(loop.KeyOf(pdb))
			}
		}
	})
}

func (c *disruptionController) sync(ctx context.Context, stored *policyv1.PodDisruptionBudget) error {
	pdb, pods := stored.DeepCopy(), c.pods.Find(stored.Namespace, stored.Spec.Selector)
	c.Queue.Throttle(loop.KeyOf(pdb), len(pods))
	if len(pods) == 0 {
		c.Events.Normal(pdb, "NoPods", "No matching pods found")
	}
	status := &pdb.Status
	expected, desired, err := c.expectedPods(ctx, pdb, pods)
	if err != nil {
		c.Events.Warning(pdb, "CalculateExpectedPodCountFailed", "Failed to calculate the number of expected pods: %v", err)
		status.DisruptionsAllowed = 0
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: policyv1.DisruptionAllowedCondition, Status: metav1.ConditionFalse, Reason: policyv1.SyncFailedReason,
			Message: err.Error(), ObservedGeneration: status.ObservedGeneration,
		})
		return errors.Join(err, c.UpdateStatus(ctx, stored, pdb))
	}

	*status = policyv1.PodDisruptionBudgetStatus{
		ObservedGeneration: pdb.Generation, ExpectedPods: expected, DesiredHealthy: desired,
		Conditions: status.Conditions, DisruptedPods: map[string]metav1.Time{},
	}
	for _, pod := range apiutil.Filter(pods, workloads.HasNoDeletionTimestamp) {
		granted := stored.Status.DisruptedPods[pod.Name]
		if left := time.Until(granted.Add(deletionTimeout)); left > 0 {
			status.DisruptedPods[pod.Name] = granted
			c.Queue.AddAfter(loop.KeyOf(pdb), left)
		} else if apiutil.IsPodReady(pod) {
			status.CurrentHealthy++
		}
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-desired)
	}
	poddisruptionbudget.UpdateDisruptionAllowedCondition(pdb)
	return c.UpdateStatus(ctx, stored, pdb)
}

// expectedPods returns how many pods there should be, and how many of them must be healthy.
func (c *disruptionController) expectedPods(ctx context.Context, pdb *policyv1.PodDisruptionBudget, pods []*corev1.Pod) (expected, desired int32, err error) {
	minAvailable, maxUnavailable := pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable
	if minAvailable == nil && maxUnavailable == nil {
		return 0, 0, nil
	}
	if minAvailable != nil && minAvailable.Type == intstr.Int {
		return int32(len(pods)), minAvailable.IntVal, nil
	}

	scales := map[types.UID]int32{}
	for _, pod := range pods {
		owner := metav1.GetControllerOfNoCopy(pod)
		if owner == nil {
			c.Events.Warning(pdb, "UnmanagedPods", "Some selected pods have no controller, so only a number in minAvailable can count them")
			continue
		}
		if rs := c.replicaSets.Get(loop.Key{Namespace: pod.Namespace, Name: owner.Name}); rs != nil && rs.UID == owner.UID {
			if deployment := metav1.GetControllerOfNoCopy(rs); deployment != nil && deployment.Kind == "Deployment" {
				owner = deployment
			}
		}
		if _, known := scales[owner.UID]; known {
			continue
		}
		scale, _, err := workloads.GetScale(ctx, c.mgr, owner.APIVersion, owner.Kind, loop.Key{Namespace: pod.Namespace, Name: owner.Name})
		if err != nil {
			return 0, 0, fmt.Errorf("found no scale for the %s that controls the pods: %w", owner.Kind, err)
		}
		scales[owner.UID] = scale.Spec.Replicas
		expected += scale.Spec.Replicas
	}
	if minAvailable != nil {
		return expected, workloads.ScaledValue(minAvailable, expected, true), nil
	}
	return expected, max(0, expected-workloads.ScaledValue(maxUnavailable, expected, true)), nil
}
