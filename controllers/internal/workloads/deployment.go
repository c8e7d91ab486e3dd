package workloads

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// formerRevisionsAnnotation lists the numbers that a set had before it was rolled back to.
	formerRevisionsAnnotation = "deployment.kubernetes.io/revision-history"
	// These two record the Deployment's size when a set was last scaled, without and with the surge.
	desiredAnnotation = "deployment.kubernetes.io/desired-replicas"
	ceilingAnnotation = "deployment.kubernetes.io/max-replicas"

	formerRevisionsBytes = 2000
)

type deploymentController struct {
	base[*appsv1.Deployment]
	sets *family[*appsv1.Deployment, *appsv1.ReplicaSet]
	pods *loop.Cache[*corev1.Pod]
}

// Deployments rolls Deployments out through ReplicaSets.
func Deployments(h *loop.Hub) {
	c := &deploymentController{pods: loop.Watch[*corev1.Pod](h)}
	c.base = newBase(h, "deployment-controller", c.step)
	c.sets = newFamily[*appsv1.Deployment, *appsv1.ReplicaSet](h, c.base, func(d *appsv1.Deployment) *metav1.LabelSelector { return d.Spec.Selector })
	// The Recreate strategy waits for terminating pods, which no set's status counts.
	c.pods.OnChange(func(old, pod *corev1.Pod) {
		if old == nil || pod != nil && !loop.HasEnded(pod) || metav1.GetControllerOfNoCopy(old) == nil {
			return
		}
		if set := c.sets.Get(loop.Key{Namespace: old.Namespace, Name: metav1.GetControllerOfNoCopy(old).Name}); set != nil && size(set) == 0 {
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
		slices.ContainsFunc(c.pods.ControlledBy(set), func(pod *corev1.Pod) bool { return !loop.HasEnded(pod) })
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

// rollout is a Deployment and its sets as a step means to leave them.
type rollout struct {
	*appsv1.Deployment
	// sets are in the order of their revisions.
	sets []*appsv1.ReplicaSet
	// newest is the set of the present template, or nil. It has no UID if it is yet to be created.
	newest *appsv1.ReplicaSet
}

func newRollout(d *appsv1.Deployment, sets []*appsv1.ReplicaSet) *rollout {
	r := &rollout{Deployment: d}
	for _, stored := range sets {
		set := *stored // shallow: a step replaces what it changes
		set.Annotations = maps.Clone(set.Annotations)
		r.sets = append(r.sets, &set)
		if (r.newest == nil || loop.OldestFirst(&set, r.newest) < 0) && equality.Semantic.DeepEqual(unhashed(set.Spec.Template), unhashed(d.Spec.Template)) {
			r.newest = &set
		}
	}
	return r
}

func unhashed(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

func (r *rollout) old() []*appsv1.ReplicaSet {
	return where(r.sets, func(set *appsv1.ReplicaSet) bool { return set != r.newest })
}

// ensureNewest plans a set for the present template if there is none.
func (r *rollout) ensureNewest() {
	if r.newest != nil {
		return
	}
	hash := templateHash(&r.Spec.Template, r.Status.CollisionCount)
	label := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	template, selector := r.Spec.Template, r.Spec.Selector.DeepCopy()
	template.Labels, selector.MatchLabels = labels.Merge(template.Labels, label), labels.Merge(selector.MatchLabels, label)
	r.newest = &appsv1.ReplicaSet{
		ObjectMeta: childMeta(r.Deployment, hashedName(r.Name, hash), template.Labels, nil),
		Spec:       appsv1.ReplicaSetSpec{Selector: selector, Template: template},
	}
	r.sets = append(r.sets, r.newest)
	r.scale(r.newest, 0)
}

// promote gives the newest set the highest revision, and what it inherits from the Deployment.
func (r *rollout) promote() {
	if r.newest == nil {
		return
	}
	set := &r.newest.ObjectMeta
	r.newest.Spec.MinReadySeconds = r.Spec.MinReadySeconds
	for key, value := range r.Annotations {
		if !slices.Contains([]string{corev1.LastAppliedConfigAnnotation, revisionAnnotation, formerRevisionsAnnotation, desiredAnnotation, ceilingAnnotation}, key) {
			metav1.SetMetaDataAnnotation(set, key, value)
		}
	}
	next := int64(1)
	for _, old := range r.old() {
		next = max(next, revisionOf(old)+1)
	}
	if revisionOf(r.newest) < next {
		if was := set.Annotations[revisionAnnotation]; was != "" {
			former := strings.TrimPrefix(set.Annotations[formerRevisionsAnnotation]+","+was, ",")
			for len(former) > formerRevisionsBytes {
				_, former, _ = strings.Cut(former, ",")
			}
			set.Annotations[formerRevisionsAnnotation] = former
		}
		metav1.SetMetaDataAnnotation(set, revisionAnnotation, strconv.FormatInt(next, 10))
	}
	metav1.SetMetaDataAnnotation(&r.ObjectMeta, revisionAnnotation, set.Annotations[revisionAnnotation])
}

// expired returns the empty sets that are beyond the history limit.
func (r *rollout) expired() []*appsv1.ReplicaSet {
	old := where(r.old(), func(set *appsv1.ReplicaSet) bool { return set.DeletionTimestamp == nil })
	return where(beyond(old, *r.Spec.RevisionHistoryLimit), func(set *appsv1.ReplicaSet) bool {
		return size(set) == 0 && set.Status.Replicas == 0 && set.Status.ObservedGeneration >= set.Generation
	})
}

// beyond returns all but the last few items.
func beyond[T any](items []T, keep int32) []T { return items[:max(0, len(items)-int(max(0, keep)))] }

func revisionOf(set *appsv1.ReplicaSet) int64 { return annotatedNumber(set, revisionAnnotation) }

// annotatedNumber returns zero if the annotation is absent or no number.
func annotatedNumber(object metav1.Object, key string) int64 {
	n, _ := strconv.ParseInt(object.GetAnnotations()[key], 10, 64)
	return n
}
