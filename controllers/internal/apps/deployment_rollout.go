package apps

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

const (
	revisionAnnotation = "deployment.kubernetes.io/revision"
	// revisionHistoryAnnotation lists the numbers that a ReplicaSet had before it was rolled back to.
	revisionHistoryAnnotation = "deployment.kubernetes.io/revision-history"
	// These two record the Deployment's size when a ReplicaSet was last scaled, without and with the surge.
	desiredReplicasAnnotation = "deployment.kubernetes.io/desired-replicas"
	maxReplicasAnnotation     = "deployment.kubernetes.io/max-replicas"

	maxRevisionHistoryBytes = 2000
)

// rollout is a Deployment and its ReplicaSets as a sync means to leave them.
type rollout struct {
	*appsv1.Deployment
	// replicaSets are in the order of their creation.
	replicaSets []*appsv1.ReplicaSet
	// newRS is the ReplicaSet of the present template, or nil. It has no UID if it is yet to be created.
	newRS *appsv1.ReplicaSet
}

func newRollout(d *appsv1.Deployment, replicaSets []*appsv1.ReplicaSet) *rollout {
	r := &rollout{Deployment: d}
	for _, stored := range replicaSets {
		rs := *stored // shallow: a sync replaces what it changes
		rs.Annotations = maps.Clone(rs.Annotations)
		r.replicaSets = append(r.replicaSets, &rs)
		if (r.newRS == nil || loop.OldestFirst(&rs, r.newRS) < 0) && hasTemplate(&rs, d.Spec.Template) {
			r.newRS = &rs
		}
	}
	return r
}

func hasTemplate(rs *appsv1.ReplicaSet, template corev1.PodTemplateSpec) bool {
	return codec.Equal(new(withoutHash(rs.Spec.Template)), new(withoutHash(template)))
}

func withoutHash(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template.Labels = maps.Clone(template.Labels)
	delete(template.Labels, appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

func (r *rollout) old() []*appsv1.ReplicaSet {
	return apiutil.Filter(r.replicaSets, func(rs *appsv1.ReplicaSet) bool { return rs != r.newRS })
}

// ensureNewRS plans a ReplicaSet for the present template if there is none.
func (r *rollout) ensureNewRS() {
	if r.newRS == nil {
		r.newRS = r.replicaSetForTemplate()
		r.replicaSets = append(r.replicaSets, r.newRS)
		r.scale(r.newRS, 0)
	}
}

func (r *rollout) replicaSetForTemplate() *appsv1.ReplicaSet {
	hash := templateHash(&r.Spec.Template, r.Status.CollisionCount)
	label := labels.Set{appsv1.DefaultDeploymentUniqueLabelKey: hash}
	template, selector := r.Spec.Template, r.Spec.Selector.DeepCopy()
	template.Labels = labels.Merge(template.Labels, label)
	selector.MatchLabels = labels.Merge(selector.MatchLabels, label)
	return &appsv1.ReplicaSet{
		ObjectMeta: workloads.ChildMeta(r.Deployment, hashedName(r.Name, hash), template.Labels, nil),
		Spec:       appsv1.ReplicaSetSpec{Selector: selector, Template: template},
	}
}

// isCopiedAnnotation reports whether an annotation passes between a Deployment and its ReplicaSets.
func isCopiedAnnotation(key string) bool {
	return !slices.Contains([]string{
		corev1.LastAppliedConfigAnnotation, appsv1.DeprecatedRollbackTo,
		revisionAnnotation, revisionHistoryAnnotation, desiredReplicasAnnotation, maxReplicasAnnotation,
	}, key)
}

func copyAnnotations(to *metav1.ObjectMeta, annotations map[string]string) {
	for key, value := range annotations {
		if isCopiedAnnotation(key) {
			metav1.SetMetaDataAnnotation(to, key, value)
		}
	}
}

// syncRevision gives the new ReplicaSet the highest revision, and what it inherits from the Deployment.
func (r *rollout) syncRevision() {
	if r.newRS == nil {
		return
	}
	rs := &r.newRS.ObjectMeta
	r.newRS.Spec.MinReadySeconds = r.Spec.MinReadySeconds
	copyAnnotations(rs, r.Annotations)
	next := int64(1)
	for _, old := range r.old() {
		next = max(next, revisionOf(old)+1)
	}
	if revisionOf(r.newRS) < next {
		if was := rs.Annotations[revisionAnnotation]; was != "" {
			former := strings.TrimPrefix(rs.Annotations[revisionHistoryAnnotation]+","+was, ",")
			for len(former) > maxRevisionHistoryBytes {
				_, former, _ = strings.Cut(former, ",")
			}
			rs.Annotations[revisionHistoryAnnotation] = former
		}
		metav1.SetMetaDataAnnotation(rs, revisionAnnotation, strconv.FormatInt(next, 10))
	}
	metav1.SetMetaDataAnnotation(&r.ObjectMeta, revisionAnnotation, rs.Annotations[revisionAnnotation])
}

// overHistoryLimit returns the empty ReplicaSets that are beyond the history limit.
func (r *rollout) overHistoryLimit() []*appsv1.ReplicaSet {
	old := apiutil.Filter(r.old(), func(rs *appsv1.ReplicaSet) bool { return rs.DeletionTimestamp == nil })
	slices.SortFunc(old, byRevision)
	return apiutil.Filter(workloads.OverLimit(old, *r.Spec.RevisionHistoryLimit), func(rs *appsv1.ReplicaSet) bool {
		return specReplicas(rs) == 0 && rs.Status.Replicas == 0 && rs.Status.ObservedGeneration >= rs.Generation
	})
}

func revisionOf(rs *appsv1.ReplicaSet) int64 { return workloads.IntAnnotation(rs, revisionAnnotation) }

func byRevision(a, b *appsv1.ReplicaSet) int {
	return cmp.Or(cmp.Compare(revisionOf(a), revisionOf(b)), loop.OldestFirst(a, b))
}
