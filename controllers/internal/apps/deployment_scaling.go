package apps

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/workloads"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

func specReplicas(rs *appsv1.ReplicaSet) int32 { return *rs.Spec.Replicas }

// availableReplicas leaves out the available pods that a ReplicaSet has been told to remove.
func availableReplicas(rs *appsv1.ReplicaSet) int32 {
	return min(rs.Status.AvailableReplicas, specReplicas(rs))
}

func terminatingReplicas(rs *appsv1.ReplicaSet) int32 {
	return apiutil.Deref(rs.Status.TerminatingReplicas)
}

func isActive(rs *appsv1.ReplicaSet) bool { return specReplicas(rs) > 0 }

func sumOf(replicaSets []*appsv1.ReplicaSet, of func(*appsv1.ReplicaSet) int32) (total int32) {
	for _, rs := range replicaSets {
		total += of(rs)
	}
	return total
}

// bounds returns the fewest available pods and the most pods that the strategy allows.
func (r *rollout) bounds() (minAvailable, maxReplicas int32) {
	wanted, rolling := *r.Spec.Replicas, r.Spec.Strategy.RollingUpdate
	if rolling == nil {
		return wanted, wanted
	}
	surge := workloads.ScaledValue(rolling.MaxSurge, wanted, true)
	unavailable := workloads.ScaledValue(rolling.MaxUnavailable, wanted, false)
	if surge == 0 && unavailable == 0 { // by rounding; nothing could move
		unavailable = 1
	}
	return max(0, wanted-unavailable), wanted + min(surge, math.MaxInt32-wanted)
}

func (r *rollout) scale(rs *appsv1.ReplicaSet, replicas int32) {
	_, maxReplicas := r.bounds()
	rs.Spec.Replicas = &replicas
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, desiredReplicasAnnotation, strconv.Itoa(int(*r.Spec.Replicas)))
	metav1.SetMetaDataAnnotation(&rs.ObjectMeta, maxReplicasAnnotation, strconv.Itoa(int(maxReplicas)))
}

// resize is scale that leaves a ReplicaSet alone if nothing is out of date but its record of the surge.
func (r *rollout) resize(rs *appsv1.ReplicaSet, replicas int32) {
	if specReplicas(rs) != replicas || r.wasScaledForOtherSize(rs) {
		r.scale(rs, replicas)
	}
}

// rollingUpdate makes one move: it grows the new ReplicaSet if there is room, or else shrinks the old ones.
func (r *rollout) rollingUpdate() {
	r.ensureNewRS()
	minAvailable, maxReplicas := r.bounds()
	room := max(0, maxReplicas-sumOf(r.replicaSets, specReplicas))
	if next := min(*r.Spec.Replicas, specReplicas(r.newRS)+room); next != specReplicas(r.newRS) {
		r.scale(r.newRS, next)
		return
	}
	if r.newRS.UID == "" {
		return
	}

	scaleDownOld := func(allowed int32, removable func(*appsv1.ReplicaSet) int32) {
		for _, rs := range r.old() {
			if n := min(allowed, removable(rs)); n > 0 {
				r.scale(rs, specReplicas(rs)-n)
				allowed -= n
			}
		}
	}
	// Old pods that serve nobody go first, but no faster than new ones become available.
	unavailableReplicas := func(rs *appsv1.ReplicaSet) int32 { return specReplicas(rs) - availableReplicas(rs) }
	scaleDownOld(sumOf(r.old(), specReplicas)+availableReplicas(r.newRS)-minAvailable, unavailableReplicas)
	scaleDownOld(sumOf(r.replicaSets, availableReplicas)-minAvailable, specReplicas)
}

// recreate empties the old ReplicaSets, and fills the new one once their pods have ended.
func (r *rollout) recreate(oldPodsRun bool) {
	active := apiutil.Filter(r.old(), isActive)
	for _, rs := range active {
		r.scale(rs, 0)
	}
	if len(active) == 0 && !oldPodsRun {
		r.ensureNewRS()
		r.resize(r.newRS, *r.Spec.Replicas)
	}
}

// isScalingEvent reports whether the Deployment's replicas have changed since a ReplicaSet was last scaled.
func (r *rollout) isScalingEvent() bool {
	active := apiutil.Filter(r.replicaSets, isActive)
	// Recreate does not scale several ReplicaSets, so it would wait for ever.
	canScale := len(active) == 1 || r.Spec.Strategy.RollingUpdate != nil
	return canScale && slices.ContainsFunc(active, r.wasScaledForOtherSize)
}

func (r *rollout) wasScaledForOtherSize(rs *appsv1.ReplicaSet) bool {
	return isActive(rs) && metav1.HasAnnotation(rs.ObjectMeta, desiredReplicasAnnotation) &&
		workloads.IntAnnotation(rs, desiredReplicasAnnotation) != int64(*r.Spec.Replicas)
}

// isSaturated reports whether the new ReplicaSet alone has all the pods that are wanted.
func (r *rollout) isSaturated() bool {
	wanted, rs := *r.Spec.Replicas, r.newRS
	return rs != nil && specReplicas(rs) == wanted && availableReplicas(rs) == wanted && !r.wasScaledForOtherSize(rs)
}

// scaleOnly follows a change of replicas without moving the rollout on.
func (r *rollout) scaleOnly() {
	wanted, active := *r.Spec.Replicas, apiutil.Filter(r.replicaSets, isActive)
	switch {
	case len(r.replicaSets) == 0:
	case len(active) == 0:
		r.resize(cmp.Or(r.newRS, r.replicaSets[len(r.replicaSets)-1]), wanted)
	case len(active) == 1:
		r.resize(active[0], wanted)
	case wanted == 0 || r.isSaturated():
		for _, rs := range active {
			r.resize(rs, wanted*workloads.OneIf(rs == r.newRS))
		}
	case r.Spec.Strategy.RollingUpdate != nil:
		r.scaleProportionally(active)
	}
}

func (r *rollout) scaleProportionally(replicaSets []*appsv1.ReplicaSet) {
	_, maxReplicas := r.bounds()
	before := sumOf(replicaSets, specReplicas)
	left := maxReplicas - before
	// The largest takes what rounding leaves. Among equals, growth favours the newer and shrinking the older.
	if left > 0 {
		slices.Reverse(replicaSets)
	}
	slices.SortStableFunc(replicaSets, func(a, b *appsv1.ReplicaSet) int {
		return cmp.Compare(specReplicas(b), specReplicas(a))
	})
	for _, rs := range replicaSets {
		oldMaxReplicas := cmp.Or(workloads.IntAnnotation(rs, maxReplicasAnnotation), int64(before))
		share := math.Round(float64(specReplicas(rs)) * float64(maxReplicas) / float64(oldMaxReplicas))
		var change int32
		if left > 0 {
			change = min(int32(share)-specReplicas(rs), left)
		} else if left < 0 {
			change = max(int32(share)-specReplicas(rs), left)
		}
		r.scale(rs, max(0, specReplicas(rs)+change))
		left -= change
	}
	r.scale(replicaSets[0], max(0, specReplicas(replicaSets[0])+left))
}
