// Package disruption keeps the status of PodDisruptionBudgets, by which the registry grants or refuses evictions.
package disruption

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/sets"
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
	deployments *loop.Cache[*appsv1.Deployment]
}

// PodDisruptionBudgets works out how many evictions each PodDisruptionBudget allows.
func PodDisruptionBudgets(mgr *loop.Manager) {
	c := &disruptionController{
		mgr:         mgr,
		pods:        workloads.PodsByLabel(mgr),
		replicaSets: loop.Watch[*appsv1.ReplicaSet](mgr),
		deployments: loop.Watch[*appsv1.Deployment](mgr),
	}
	c.Controller = workloads.NewController(mgr, "controllermanager", c.sync)
	loop.Watch[*corev1.Pod](mgr).OnChange(func(old, pod *corev1.Pod) {
		if old != nil {
			c.enqueueSelecting(old)
		}
		if pod != nil && c.enqueueSelecting(pod) > 1 {
			c.Events.Warning(pod, "MultiplePodDisruptionBudgets", "Pod %q/%q matches multiple PodDisruptionBudgets.",
				pod.Namespace, pod.Name)
		}
	})
	resetStaleConditions(mgr)
}

// enqueueSelecting queues the PodDisruptionBudgets that select a pod, and returns their number.
func (c *disruptionController) enqueueSelecting(pod *corev1.Pod) (n int) {
	for _, pdb := range c.Objects.In(pod.Namespace) {
		if loop.Selects(pdb.Spec.Selector)(pod) {
			c.Queue.Add(loop.KeyOf(pdb))
			n++
		}
	}
	return n
}

// resetStaleConditions takes back the DisruptionTarget condition of a pod that nobody went on to delete.
func resetStaleConditions(mgr *loop.Manager) {
	pending := func(pod *corev1.Pod) *corev1.PodCondition {
		if pod == nil || !workloads.IsPodActive(pod) {
			return nil
		}
		return apiutil.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue &&
				c.Reason != corev1.PodReasonTerminationByKubelet
		})
	}
	var c workloads.Controller[*corev1.Pod]
	c = workloads.NewUnwatchedController(mgr, "stale-pod-disruption", func(ctx context.Context, pod *corev1.Pod) error {
		condition := pending(pod)
		if condition == nil {
			return nil
		}
		if left := time.Until(condition.LastTransitionTime.Add(deletionTimeout)); left > 0 {
			c.Queue.AddAfter(loop.KeyOf(pod), left)
			return nil
		}
		next := pod.DeepCopy()
		apiutil.SetPodCondition(&next.Status, corev1.PodCondition{
			Type: corev1.DisruptionTarget, Status: corev1.ConditionFalse, ObservedGeneration: pod.Generation,
		})
		return c.Objects.UpdateStatus(ctx, next)
	})
	c.Objects.OnChange(func(_, pod *corev1.Pod) {
		if pending(pod) != nil {
			c.Queue.Add(loop.KeyOf(pod))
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
		granted, wasGranted := stored.Status.DisruptedPods[pod.Name]
		if left := time.Until(granted.Add(deletionTimeout)); left > 0 {
			status.DisruptedPods[pod.Name] = granted
			c.Queue.AddAfter(loop.KeyOf(pdb), left)
			continue
		}
		if wasGranted {
			c.Events.Warning(pod, "NotDeleted", "Pod was expected by PDB %s to be deleted but it wasn't", loop.KeyOf(pdb))
		}
		status.CurrentHealthy += workloads.OneIf(apiutil.IsPodReady(pod))
	}
	if expected > 0 {
		status.DisruptionsAllowed = max(0, status.CurrentHealthy-desired)
	}
	poddisruptionbudget.UpdateDisruptionAllowedCondition(pdb)
	return c.UpdateStatus(ctx, stored, pdb)
}

// expectedPods returns how many pods there should be, and how many of them must be healthy.
func (c *disruptionController) expectedPods(
	ctx context.Context, pdb *policyv1.PodDisruptionBudget, pods []*corev1.Pod,
) (expected, desired int32, err error) {
	minAvailable, maxUnavailable := pdb.Spec.MinAvailable, pdb.Spec.MaxUnavailable
	if minAvailable == nil && maxUnavailable == nil {
		return 0, 0, nil
	}
	if minAvailable != nil && minAvailable.Type == intstr.Int {
		return int32(len(pods)), minAvailable.IntVal, nil
	}

	counted := sets.New[types.UID]()
	unmanaged := false
	for _, pod := range pods {
		owner := c.scalableOwnerOf(pod)
		unmanaged = unmanaged || owner == nil
		if owner == nil || counted.Has(owner.UID) {
			continue
		}
		if strings.Contains(pod.Annotations[apiutil.AbsentOwnersAnnotation], string(owner.UID)) {
			expected = max(pdb.Status.ExpectedPods, int32(len(pods))) // as it was dumped, for want of a scale
			break
		}
		key := loop.Key{Namespace: pod.Namespace, Name: owner.Name}
		scale, _, err := workloads.GetScale(ctx, c.mgr, owner.APIVersion, owner.Kind, key)
		if err != nil {
			return 0, 0, fmt.Errorf("found no controllers for pod %q that implement the scale subresource: %w", pod.Name, err)
		}
		if scale.UID != owner.UID {
			return 0, 0, fmt.Errorf("found no controllers for pod %q", pod.Name)
		}
		counted.Insert(owner.UID)
		expected += scale.Spec.Replicas
	}
	if unmanaged {
		c.Events.Warning(pdb, "UnmanagedPods",
			"Some selected pods were found to be unmanaged, so only a number in minAvailable can count them")
	}
	if minAvailable != nil {
		return expected, workloads.ScaledValue(minAvailable, expected, true), nil
	}
	return expected, max(0, expected-workloads.ScaledValue(maxUnavailable, expected, true)), nil
}

// scalableOwnerOf returns a pod's controller, or nil. A Deployment stands for all its ReplicaSets.
func (c *disruptionController) scalableOwnerOf(pod *corev1.Pod) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(pod)
	if rs := resolve(c.replicaSets, pod.Namespace, owner); rs != nil {
		if parent := metav1.GetControllerOfNoCopy(rs); resolve(c.deployments, pod.Namespace, parent) != nil {
			return parent
		}
	}
	return owner
}

// resolve returns the object that a reference names by kind, name and uid, or nil.
func resolve[T loop.Object](cache *loop.Cache[T], namespace string, ref *metav1.OwnerReference) (none T) {
	if ref == nil || ref.Kind != cache.Kind() {
		return none
	}
	if object := cache.Get(loop.Key{Namespace: namespace, Name: ref.Name}); object != none && object.GetUID() == ref.UID {
		return object
	}
	return none
}
