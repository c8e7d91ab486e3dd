package workloads

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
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
	return apiutil.Filter(r.sets, func(set *appsv1.ReplicaSet) bool { return set != r.newest })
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
	old := apiutil.Filter(r.old(), func(set *appsv1.ReplicaSet) bool { return set.DeletionTimestamp == nil })
	return apiutil.Filter(beyond(old, *r.Spec.RevisionHistoryLimit), func(set *appsv1.ReplicaSet) bool {
		return size(set) == 0 && set.Status.Replicas == 0 && set.Status.ObservedGeneration >= set.Generation
	})
}

func revisionOf(set *appsv1.ReplicaSet) int64 { return annotatedNumber(set, revisionAnnotation) }
