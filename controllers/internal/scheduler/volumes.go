package scheduler

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// storage is what a pod's claims ask of a node.
type storage struct {
	bound   []*corev1.PersistentVolume
	unbound []*corev1.PersistentVolumeClaim
	// obtainable tells, for each unbound claim, whether a node could get a volume for it.
	obtainable []func(*corev1.Node) bool
	// taken says that another pod has a claim which only one may use.
	taken bool
}

// storageOf returns a refusal if the claims keep the pod off every node.
func (s *scheduler) storageOf(pod *corev1.Pod) (needs storage, refusal string) {
	for _, key := range apiutil.PodPVCs(pod) {
		claim := s.claims.Get(key)
		if claim == nil {
			return needs, fmt.Sprintf("persistentvolumeclaim %q not found", key.Name)
		}
		needs.taken = needs.taken || s.ledger.claimUsers[key] > 0 && slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteOncePod)
		volume, class := s.volumes.Get(loop.Key{Name: claim.Spec.VolumeName}), s.classes.Get(loop.Key{Name: volumes.ClassOf(claim)})
		switch {
		case claim.DeletionTimestamp != nil:
			return needs, fmt.Sprintf("persistentvolumeclaim %q is being deleted", key.Name)
		case claim.Status.Phase == corev1.ClaimLost:
			return needs, fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", key.Name, claim.Spec.VolumeName)
		case volume != nil && volumes.IsBound(claim):
			needs.bound = append(needs.bound, volume)
		case claim.Spec.VolumeName == "" && volumes.WaitsForConsumer(class):
			needs.unbound, needs.obtainable = append(needs.unbound, claim), append(needs.obtainable, s.obtainable(claim, class))
		default:
			return needs, "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	return needs, ""
}

func (s *scheduler) obtainable(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) func(*corev1.Node) bool {
	if selected := claim.Annotations[volumes.SelectedNode]; selected != "" {
		return func(node *corev1.Node) bool { return node.Name == selected }
	}
	offers := s.volumes.FindMatching(claim)
	return func(node *corev1.Node) bool {
		return volumes.CanProvision(class, node) ||
			slices.ContainsFunc(offers, func(volume *corev1.PersistentVolume) bool { return volumes.MatchesNode(volume, node) })
	}
}

func (s *storage) objection(node *corev1.Node) string {
	switch {
	case s.taken:
		return "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"
	case slices.ContainsFunc(s.bound, func(volume *corev1.PersistentVolume) bool { return !volumes.MatchesNode(volume, node) }):
		return "node(s) didn't match PersistentVolume's node affinity"
	case slices.ContainsFunc(s.obtainable, func(on func(*corev1.Node) bool) bool { return !on(node) }):
		return "node(s) didn't find available persistent volumes to bind"
	}
	return ""
}
