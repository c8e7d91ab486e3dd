package apps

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
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

type deploymentController struct {
	workloads.Controller[*appsv1.Deployment]
	replicaSets *workloads.ControllerRefManager[*appsv1.Deployment, *appsv1.ReplicaSet]
	pods        *loop.Cache[*corev1.Pod]
	registry    *registry.Registry
}

// Deployments rolls Deployments out through ReplicaSets. This file reads and writes; the [rollout] decides.
func Deployments(mgr *loop.Manager) {
	c := &deploymentController{pods: loop.Watch[*corev1.Pod](mgr), registry: mgr.Registry}
	c.Controller = workloads.NewController(mgr, "deployment-controller", c.sync)
	c.replicaSets = workloads.NewControllerRefManager[*appsv1.Deployment, *appsv1.ReplicaSet](mgr, c.Controller,
		func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	// The Recreate strategy waits for terminating pods, which a ReplicaSet's replicas leave out.
	c.pods.OnChange(func(old, pod *corev1.Pod) {
		if old == nil || pod != nil && !apiutil.IsPodTerminal(pod) {
			return
		}
		owner := apiutil.Deref(metav1.GetControllerOfNoCopy(old))
		rs := c.replicaSets.Get(loop.Key{Namespace: old.Namespace, Name: owner.Name})
		if rs != nil && specReplicas(rs) == 0 {
			c.EnqueueControllerOf(rs)
		}
	})
}

// sync plans on copies of the Deployment and its ReplicaSets, and then writes those that have changed.
func (c *deploymentController) sync(ctx context.Context, stored *appsv1.Deployment) error {
	replicaSets, ok, err := c.replicaSets.Claim(ctx, stored)
	if !ok {
		return err
	}
	slices.SortFunc(replicaSets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), byRevision(a, b))
	})
	r := newRollout(stored.DeepCopy(), replicaSets)
	if r.newRS == nil {
		if r.newRS, err = c.findWithoutDisabledFields(ctx, r); err != nil {
			return err
		}
	}
	deleting := stored.DeletionTimestamp != nil
	rollingBack := !deleting && !r.Spec.Paused && metav1.HasAnnotation(r.ObjectMeta, appsv1.DeprecatedRollbackTo)

	if !deleting {
		r.syncPausedCondition()
	}
	switch {
	case deleting:
	case rollingBack:
		r.ensureNewRS()
	case r.Spec.Paused || r.isScalingEvent():
		r.scaleOnly()
	case r.Spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType:
		r.recreate(slices.ContainsFunc(r.old(), c.hasRunningPods))
	default:
		r.rollingUpdate()
	}
	r.syncRevision()
	if err := c.updateReplicaSets(ctx, r, replicaSets); err != nil {
		return err
	}
	if r.newRS != nil && r.newRS.UID == "" {
		return c.createReplicaSet(ctx, stored, r)
	}
	if rollingBack {
		return c.rollback(ctx, r)
	}

	c.calculateStatus(r)
	if !deleting && !r.Spec.Paused {
		if wait, due := r.syncProgressCondition(stored.Status); due {
			c.Queue.AddAfter(loop.KeyOf(stored), wait)
		}
		r.syncReplicaFailureCondition()
	}
	if !deleting && (r.Spec.Paused || r.isComplete()) && !metav1.HasAnnotation(r.ObjectMeta, appsv1.DeprecatedRollbackTo) {
		err = loop.Each(r.overHistoryLimit(), func(rs *appsv1.ReplicaSet) error { return c.replicaSets.Delete(ctx, rs) })
	}
	return errors.Join(err, c.UpdateStatus(ctx, stored, r.Deployment))
}

func (c *deploymentController) calculateStatus(r *rollout) {
	r.calculateStatus()
	if c.Profile.Enabled("DeploymentReplicaSetTerminatingReplicas") {
		r.Status.TerminatingReplicas = new(sumOf(r.replicaSets, terminatingReplicas))
	}
}

// findWithoutDisabledFields returns the ReplicaSet of the present template if it lacks only what the server drops,
// or else nil. A stored Deployment keeps the fields of a closed feature gate, but a new ReplicaSet loses them, and
// taking that for a hash collision would make ReplicaSets without end.
func (c *deploymentController) findWithoutDisabledFields(ctx context.Context, r *rollout) (*appsv1.ReplicaSet, error) {
	wanted := r.replicaSetForTemplate()
	i := slices.IndexFunc(r.replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs.Name == wanted.Name })
	if i < 0 {
		return nil, nil
	}
	probe := *r.replicaSets[i]
	probe.Spec.Template = wanted.Spec.Template
	response, err := c.registry.Update(ctx, c.replicaSets.Request(ctx, loop.KeyOf(&probe), ""), registry.Body{Object: &probe},
		metav1.UpdateOptions{DryRun: []string{metav1.DryRunAll}})
	if err != nil {
		return nil, utilerrors.FilterOut(err, apierrors.IsInvalid)
	}
	asStored, err := loop.Decode[*appsv1.ReplicaSet](response.Object)
	if err != nil || !hasTemplate(r.replicaSets[i], asStored.Spec.Template) {
		return nil, err
	}
	return r.replicaSets[i], nil
}

// rollback carries out the annotation that stands for the rollbackTo field of extensions/v1beta1, and removes it.
func (c *deploymentController) rollback(ctx context.Context, r *rollout) error {
	const notFound = "DeploymentRollbackRevisionNotFound"
	d := r.Deployment
	revision := workloads.IntAnnotation(d, appsv1.DeprecatedRollbackTo)
	if old := r.old(); revision == 0 && len(old) > 0 {
		revision = revisionOf(slices.MaxFunc(old, byRevision))
	}
	target := apiutil.Deref(apiutil.Find(r.replicaSets, func(rs *appsv1.ReplicaSet) bool {
		return revisionOf(rs) == revision
	}))
	switch {
	case revision == 0:
		c.Events.Warning(d, notFound, "Unable to find last revision.")
	case target == nil:
		c.Events.Warning(d, notFound, "Unable to find the revision to rollback to.")
	case target == r.newRS:
		c.Events.Warning(d, "DeploymentRollbackTemplateUnchanged",
			"The rollback revision contains the same template as current deployment %q", d.Name)
	default:
		d.Spec.Template = withoutHash(target.Spec.Template)
		maps.DeleteFunc(d.Annotations, func(key, _ string) bool { return isCopiedAnnotation(key) })
		copyAnnotations(&d.ObjectMeta, target.Annotations)
		c.Events.Normal(d, "DeploymentRollback", "Rolled back deployment %q to revision %d", d.Name, revision)
	}
	delete(d.Annotations, appsv1.DeprecatedRollbackTo)
	return c.Objects.Update(ctx, d)
}

func (c *deploymentController) hasRunningPods(rs *appsv1.ReplicaSet) bool {
	return rs.Status.Replicas > 0 || rs.Status.ObservedGeneration < rs.Generation ||
		slices.ContainsFunc(c.pods.ControlledBy(rs), func(pod *corev1.Pod) bool { return !apiutil.IsPodTerminal(pod) })
}

func (c *deploymentController) updateReplicaSets(ctx context.Context, r *rollout, stored []*appsv1.ReplicaSet) error {
	for i, was := range slices.Backward(stored) {
		rs := r.replicaSets[i]
		if specReplicas(rs) == specReplicas(was) && rs.Spec.MinReadySeconds == was.Spec.MinReadySeconds &&
			maps.Equal(rs.Annotations, was.Annotations) {
			continue
		}
		if err := c.replicaSets.Update(ctx, rs); err != nil {
			return err
		}
		c.recordScaling(r.Deployment, rs, specReplicas(was))
	}
	return nil
}

func (c *deploymentController) recordScaling(d *appsv1.Deployment, rs *appsv1.ReplicaSet, from int32) {
	direction := "up"
	if specReplicas(rs) < from {
		direction = "down"
	}
	if specReplicas(rs) != from {
		c.Events.Normal(d, "ScalingReplicaSet", "Scaled %s replica set %s from %d to %d",
			direction, rs.Name, from, specReplicas(rs))
	}
}

func (c *deploymentController) createReplicaSet(ctx context.Context, stored *appsv1.Deployment, r *rollout) error {
	_, err := c.replicaSets.Create(ctx, r.newRS)
	switch {
	case err == nil:
		c.recordScaling(stored, r.newRS, 0)
		r.setProgress(corev1.ConditionTrue, "NewReplicaSetCreated", fmt.Sprintf("Created new replica set %q", r.newRS.Name))
		c.calculateStatus(r) // with no updated pods, so that the first counts as progress however soon it comes
		return c.UpdateStatus(ctx, stored, r.Deployment)
	case apierrors.IsAlreadyExists(err): // and it is not this template's, or the sync would have begun with it
		next := stored.DeepCopy()
		next.Status.CollisionCount = new(ptr.Deref(next.Status.CollisionCount, 0) + 1)
		return c.UpdateStatus(ctx, stored, next)
	case loop.IsRace(err):
		return err
	default:
		message := fmt.Sprintf("Failed to create new replica set %q: %v", r.newRS.Name, err)
		c.Events.Warning(stored, "ReplicaSetCreateError", "%s", message)
		r.Annotations = stored.Annotations
		r.setProgress(corev1.ConditionFalse, "ReplicaSetCreateError", message)
		return errors.Join(err, c.UpdateStatus(ctx, stored, r.Deployment))
	}
}
