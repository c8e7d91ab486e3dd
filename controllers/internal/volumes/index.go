package volumes

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// The annotations by which Kubernetes' storage components talk to each other. The library that names them
// would bring client-go's scheme along.
const (
	// SelectedNode is how the scheduler tells a claim where its first pod will run.
	SelectedNode      = "volume.kubernetes.io/selected-node"
	bindCompleted     = "pv.kubernetes.io/bind-completed"
	boundByController = "pv.kubernetes.io/bound-by-controller"
	provisionedBy     = "pv.kubernetes.io/provisioned-by"
	wantedProvisioner = "volume.kubernetes.io/storage-provisioner"
	betaProvisioner   = "volume.beta.kubernetes.io/storage-provisioner"
)

// VolumeIndex is the cache of volumes.
type VolumeIndex struct {
	*loop.Cache[*corev1.PersistentVolume]
	// byClaim has the volumes that name no claim under "".
	byClaim *loop.Index[*corev1.PersistentVolume]
}

// NewVolumeIndex returns the manager's volumes. It is for set-up.
func NewVolumeIndex(mgr *loop.Manager) VolumeIndex {
	cache := loop.Watch[*corev1.PersistentVolume](mgr)
	return VolumeIndex{cache, cache.Index("claim", func(volume *corev1.PersistentVolume) []string {
		if volume.Spec.ClaimRef == nil {
			return []string{""}
		}
		return []string{claimKeyOf(volume).String()}
	})}
}

func claimKeyOf(volume *corev1.PersistentVolume) loop.Key {
	return loop.Key{Namespace: volume.Spec.ClaimRef.Namespace, Name: volume.Spec.ClaimRef.Name}
}

func isReservedFor(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) bool {
	reference := volume.Spec.ClaimRef
	return reference != nil && claimKeyOf(volume) == loop.KeyOf(claim) && (reference.UID == "" || reference.UID == claim.UID)
}

// FindMatching returns the volumes that a claim could have, best first: those reserved for it, or else the smallest free ones.
func (s VolumeIndex) FindMatching(claim *corev1.PersistentVolumeClaim) []*corev1.PersistentVolume {
	matching := slices.DeleteFunc(s.byClaim.List(loop.KeyOf(claim).String()), func(volume *corev1.PersistentVolume) bool {
		return !isReservedFor(volume, claim) || mismatchReason(volume, claim) != ""
	})
	if len(matching) == 0 {
		selects := loop.Selects(cmp.Or(claim.Spec.Selector, &metav1.LabelSelector{}))
		matching = slices.DeleteFunc(s.byClaim.List(""), func(volume *corev1.PersistentVolume) bool {
			return mismatchReason(volume, claim) != "" || !selects(volume)
		})
	}
	slices.SortFunc(matching, func(a, b *corev1.PersistentVolume) int {
		return cmp.Or(len(a.Spec.AccessModes)-len(b.Spec.AccessModes),
			a.Spec.Capacity.Storage().Cmp(*b.Spec.Capacity.Storage()), cmp.Compare(a.Name, b.Name))
	})
	return matching
}

// mismatchReason says why a volume cannot serve a claim, or returns "". One that is reserved for it may be of any class.
func mismatchReason(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) string {
	lacks := func(mode corev1.PersistentVolumeAccessMode) bool {
		return !slices.Contains(volume.Spec.AccessModes, mode)
	}
	switch {
	case volume.DeletionTimestamp != nil:
		return "the volume is marked for deletion"
	case volume.Spec.Capacity.Storage().Cmp(*claim.Spec.Resources.Requests.Storage()) < 0:
		return "requested PV is too small"
	case volume.Spec.ClaimRef == nil && apiutil.PVClass(volume) != ClassOf(claim):
		return "storageClassName does not match"
	case ptr.Deref(volume.Spec.VolumeAttributesClassName, "") != ptr.Deref(claim.Spec.VolumeAttributesClassName, ""):
		return "volumeAttributesClassName does not match"
	case !ptr.Equal(volume.Spec.VolumeMode, claim.Spec.VolumeMode):
		return "incompatible volumeMode"
	case slices.ContainsFunc(claim.Spec.AccessModes, lacks):
		return "incompatible accessMode"
	}
	return ""
}

// ClassOf returns the name of a claim's class, or "".
func ClassOf(claim *corev1.PersistentVolumeClaim) string {
	name, _ := apiutil.PVCClass(claim)
	return name
}

// IsBound reports whether a claim has been given its volume.
func IsBound(claim *corev1.PersistentVolumeClaim) bool {
	return claim.Spec.VolumeName != "" && metav1.HasAnnotation(claim.ObjectMeta, bindCompleted)
}

// WaitsForConsumer reports whether the claims of a class, which may be nil, are bound only once a pod has a node.
func WaitsForConsumer(class *storagev1.StorageClass) bool {
	return class != nil && ptr.Deref(class.VolumeBindingMode, "") == storagev1.VolumeBindingWaitForFirstConsumer
}

// CanProvision reports whether a class makes volumes for a node, or with nil for any.
func CanProvision(class *storagev1.StorageClass, node *corev1.Node) bool {
	allows := func(term corev1.TopologySelectorTerm) bool {
		return !slices.ContainsFunc(term.MatchLabelExpressions, func(rule corev1.TopologySelectorLabelRequirement) bool {
			return !slices.Contains(rule.Values, node.Labels[rule.Key])
		})
	}
	return class.Provisioner != "kubernetes.io/no-provisioner" &&
		(node == nil || len(class.AllowedTopologies) == 0 || slices.ContainsFunc(class.AllowedTopologies, allows))
}

// MatchesNode reports whether a volume can be used from a node.
func MatchesNode(volume *corev1.PersistentVolume, node *corev1.Node) bool {
	if volume.Spec.NodeAffinity == nil || volume.Spec.NodeAffinity.Required == nil {
		return true
	}
	matches, _ := nodeaffinity.NewLazyErrorNodeSelector(volume.Spec.NodeAffinity.Required).Match(node) // an unreadable term matches nothing
	return matches
}

func referenceTo(claim *corev1.PersistentVolumeClaim) *corev1.ObjectReference {
	return &corev1.ObjectReference{
		APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: claim.Namespace, Name: claim.Name,
		UID: claim.UID, ResourceVersion: claim.ResourceVersion,
	}
}
