package workloads

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func size(set *appsv1.ReplicaSet) int32 { return *set.Spec.Replicas }

// serving leaves out the available pods that a set has been told to remove.
func serving(set *appsv1.ReplicaSet) int32 { return min(set.Status.AvailableReplicas, size(set)) }

func isInUse(set *appsv1.ReplicaSet) bool { return size(set) > 0 }

func total(sets []*appsv1.ReplicaSet, of func(*appsv1.ReplicaSet) int32) (sum int32) {
	for _, set := range sets {
		sum += of(set)
	}
	return sum
}

// bounds returns the fewest available pods and the most pods that the strategy allows.
func (r *rollout) bounds() (floor, ceiling int32) {
	wanted, rolling := *r.Spec.Replicas, r.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return wanted, wanted
	}
	surge, unavailable := share(rolling.MaxSurge, wanted, true), share(rolling.MaxUnavailable, wanted, false)
	if surge == 0 && unavailable == 0 { // by rounding; nothing could move
		unavailable = 1
	}
	return max(0, wanted-unavailable), wanted + min(surge, math.MaxInt32-wanted)
}

func (r *rollout) scale(set *appsv1.ReplicaSet, replicas int32) {
	_, ceiling := r.bounds()
	set.Spec.Replicas = &replicas
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, desiredAnnotation, strconv.Itoa(int(*r.Spec.Replicas)))
	metav1.SetMetaDataAnnotation(&set.ObjectMeta, ceilingAnnotation, strconv.Itoa(int(ceiling)))
}

// roll makes one move of a rolling update: it grows the newest set if there is room, or else shrinks the old ones.
func (r *rollout) roll() {
	r.ensureNewest()
	floor, ceiling := r.bounds()
	room := max(0, ceiling-total(r.sets, size))
	if next := min(*r.Spec.Replicas, size(r.newest)+room); next != size(r.newest) {
		r.scale(r.newest, next)
		return
	}
	if r.newest.UID == "" {
		return
	}

	shrinkOld := func(budget int32, removable func(*appsv1.ReplicaSet) int32) {
		for _, set := range r.old() {
			if n := min(budget, removable(set)); n > 0 {
				r.scale(set, size(set)-n)
				budget -= n
			}
		}
	}
	// Old pods that serve nobody go first, but no faster than new ones become available.
	shrinkOld(total(r.old(), size)+serving(r.newest)-floor, func(set *appsv1.ReplicaSet) int32 { return size(set) - serving(set) })
	shrinkOld(total(r.sets, serving)-floor, size)
}

// recreate empties the old sets, and fills the newest once their pods have ended.
func (r *rollout) recreate(oldPodsRun bool) {
	inUse := apiutil.Filter(r.old(), isInUse)
	for _, set := range inUse {
		r.scale(set, 0)
	}
	if len(inUse) == 0 && !oldPodsRun {
		r.ensureNewest()
		r.scale(r.newest, *r.Spec.Replicas)
	}
}

// wasResized reports whether the Deployment's replicas have changed since a set was last scaled.
func (r *rollout) wasResized() bool {
	return slices.ContainsFunc(r.sets, func(set *appsv1.ReplicaSet) bool {
		return isInUse(set) && metav1.HasAnnotation(set.ObjectMeta, desiredAnnotation) && annotatedNumber(set, desiredAnnotation) != int64(*r.Spec.Replicas)
	})
}

// resize follows a change of replicas without moving the rollout on.
func (r *rollout) resize() {
	wanted, inUse := *r.Spec.Replicas, apiutil.Filter(r.sets, isInUse)
	switch {
	case len(r.sets) == 0:
	case len(inUse) == 0:
		r.scale(cmp.Or(r.newest, r.sets[len(r.sets)-1]), wanted)
	case len(inUse) == 1:
		r.scale(inUse[0], wanted)
	case wanted == 0 || r.newest != nil && size(r.newest) == wanted && serving(r.newest) == wanted:
		for _, set := range inUse {
			r.scale(set, wanted*oneIf(set == r.newest))
		}
	default:
		r.resizeInProportion(inUse)
	}
}

func (r *rollout) resizeInProportion(sets []*appsv1.ReplicaSet) {
	_, ceiling := r.bounds()
	before := total(sets, size)
	left := ceiling - before
	// The largest set takes what rounding leaves. Among equals, growth favours the newer and shrinking the older.
	if left > 0 {
		slices.Reverse(sets)
	}
	slices.SortStableFunc(sets, func(a, b *appsv1.ReplicaSet) int { return cmp.Compare(size(b), size(a)) })
	for _, set := range sets {
		oldCeiling := cmp.Or(annotatedNumber(set, ceilingAnnotation), int64(before))
		change := int32(math.Round(float64(size(set))*float64(ceiling)/float64(oldCeiling))) - size(set)
		change = min(max(change, min(left, 0)), max(left, 0))
		r.scale(set, max(0, size(set)+change))
		left -= change
	}
	r.scale(sets[0], max(0, size(sets[0])+left))
}
