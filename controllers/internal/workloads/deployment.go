package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

type deploymentController struct {
	base[*appsv1.Deployment]
	sets *family[*appsv1.Deployment, *appsv1.ReplicaSet]
	pods *loop.Cache[*corev1.Pod]
}

// Deployments rolls Deployments out through ReplicaSets. This file reads and writes; the [rollout] decides.
func Deployments(mgr *loop.Manager) {
	c := &deploymentController{pods: loop.Watch[*corev1.Pod](mgr)}
	c.base = newBase(mgr, "deployment-controller", c.step)
	c.sets = newFamily[*appsv1.Deployment, *appsv1.ReplicaSet](mgr, c.base, func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	// The Recreate strategy waits for terminating pods, which no set's status counts.
	c.pods.OnChange(func(old, pod *corev1.Pod) {
		if old == nil || pod != nil && !apiutil.IsPodTerminal(pod) {
			return
		}
		owner := apiutil.Deref(metav1.GetControllerOfNoCopy(old))
		if set := c.sets.Get(loop.Key{Namespace: old.Namespace, Name: owner.Name}); set != nil && size(set) == 0 {
			c.wakeController(set)
		}
	})
}

// step plans on copies of the Deployment and its sets, and then writes those that have changed.
func (c *deploymentController) step(ctx context.Context, stored *appsv1.Deployment) error {
	sets, ok, err := c.sets.claim(ctx, stored)
	if !ok {
		return err
	}
	slices.SortFunc(sets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(cmp.Compare(revisionOf(a), revisionOf(b)), loop.OldestFirst(a, b))
	})
	r := newRollout(stored.DeepCopy(), sets)
	if stored.DeletionTimestamp != nil {
		r.tally()
		return c.saveStatus(ctx, stored, r.Deployment)
	}

	r.notePause()
	switch {
	case r.Spec.Paused || r.wasResized():
		r.resize()
	case r.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.recreate(slices.ContainsFunc(r.old(), c.runsPods))
	default:
		r.roll()
	}
	r.promote()
	if err := c.saveSets(ctx, r, sets); err != nil {
		return err
	}
	if r.newest != nil && r.newest.UID == "" {
		return c.createSet(ctx, stored, r)
	}

	r.tally()
	if wait, due := r.noteProgress(stored.Status); due {
		c.queue.AddAfter(loop.KeyOf(stored), wait)
	}
	if r.Spec.Paused || r.isComplete() {
		err = loop.Each(r.expired(), func(set *appsv1.ReplicaSet) error { return c.sets.Delete(ctx, set) })
	}
	return errors.Join(err, c.saveStatus(ctx, stored, r.Deployment))
}

func (c *deploymentController) runsPods(set *appsv1.ReplicaSet) bool {
	return set.Status.Replicas > 0 || set.Status.ObservedGeneration < set.Generation ||
		slices.ContainsFunc(c.pods.ControlledBy(set), func(pod *corev1.Pod) bool { return !apiutil.IsPodTerminal(pod) })
}

func (c *deploymentController) saveSets(ctx context.Context, r *rollout, stored []*appsv1.ReplicaSet) error {
	for i, was := range slices.Backward(stored) {
		set := r.sets[i]
		if size(set) == size(was) && set.Spec.MinReadySeconds == was.Spec.MinReadySeconds && maps.Equal(set.Annotations, was.Annotations) {
			continue
		}
		if err := c.sets.Update(ctx, set); err != nil {
			return err
		}
		c.reportScaling(r.Deployment, set, size(was))
	}
	return nil
}

func (c *deploymentController) reportScaling(d *appsv1.Deployment, set *appsv1.ReplicaSet, from int32) {
	direction := "up"
	if size(set) < from {
		direction = "down"
	}
	if size(set) != from {
		c.events.Normal(d, "ScalingReplicaSet", "Scaled %s replica set %s from %d to %d", direction, set.Name, from, size(set))
	}
}

func (c *deploymentController) createSet(ctx context.Context, stored *appsv1.Deployment, r *rollout) error {
	_, err := c.sets.Create(ctx, r.newest)
	switch {
	case err == nil:
		c.reportScaling(stored, r.newest, 0)
		r.setProgress(corev1.ConditionTrue, "NewReplicaSetCreated", fmt.Sprintf("Created new replica set %q", r.newest.Name))
		return c.saveStatus(ctx, stored, r.Deployment)
	case apierrors.IsAlreadyExists(err): // and it is not this template's, or the step would have begun with it
		next := stored.DeepCopy()
		next.Status.CollisionCount = new(ptr.Deref(next.Status.CollisionCount, 0) + 1)
		return c.saveStatus(ctx, stored, next)
	case loop.IsRace(err):
		return err
	default:
		message := fmt.Sprintf("Failed to create new replica set %q: %v", r.newest.Name, err)
		c.events.Warning(stored, "ReplicaSetCreateError", "%s", message)
		r.Annotations = stored.Annotations
		r.setProgress(corev1.ConditionFalse, "ReplicaSetCreateError", message)
		return errors.Join(err, c.saveStatus(ctx, stored, r.Deployment))
	}
}
