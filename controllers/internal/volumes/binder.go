package volumes

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// binder makes one write in each sync, and the change brings on the next. The volume is written first, so of
// two claims that want it, one meets a conflict.
type binder struct {
	volumes VolumeIndex
	claims  *loop.Cache[*corev1.PersistentVolumeClaim]
	classes *loop.Cache[*storagev1.StorageClass]
	nodes   *loop.Cache[*corev1.Node]
	pods    *loop.Index[*corev1.Pod]
	events  loop.Recorder
	// expandEvents stands for kube-controller-manager's expander, which only reports that it waits.
	expandEvents loop.Recorder
	// anyClaim says that the provisioner serves every claim, so there is nothing to report.
	anyClaim bool
}

// Binder binds claims to volumes, and reclaims the volumes whose claims are gone.
func Binder(mgr *loop.Manager) {
	b := &binder{
		volumes: NewVolumeIndex(mgr), claims: loop.Watch[*corev1.PersistentVolumeClaim](mgr),
		classes: loop.Watch[*storagev1.StorageClass](mgr), nodes: loop.Watch[*corev1.Node](mgr), pods: podsByClaim(mgr),
		events:   mgr.Recorder("persistentvolume-controller"),
		anyClaim: mgr.AnyClaimIsMet, expandEvents: mgr.Recorder("volume_expand"),
	}
	claims := loop.NewQueue(mgr, "persistentvolumeclaim", b.syncClaim)
	volumes := loop.NewQueue(mgr, "persistentvolume", b.syncVolume)
	loop.Watch[*corev1.Pod](mgr).OnChange(func(old, pod *corev1.Pod) {
		if old == nil && pod.Spec.NodeName == "" {
			for _, key := range apiutil.PodPVCs(pod) {
				claims.Add(key)
			}
		}
	})
	b.claims.Notify(claims)
	b.volumes.Notify(volumes)
	b.claims.OnEither(func(claim *corev1.PersistentVolumeClaim) {
		for _, volume := range b.volumes.byClaim.List(loop.KeyOf(claim).String()) {
			volumes.Add(loop.KeyOf(volume))
		}
	})
	b.volumes.OnEither(func(volume *corev1.PersistentVolume) {
		if volume.Spec.ClaimRef != nil {
			claims.Add(claimKeyOf(volume))
		}
	})
	notifyUnbound(mgr, b.classes, claims, anyClass)
	notifyUnbound(mgr, b.volumes.Cache, claims, func(volume *corev1.PersistentVolume) bool { return volume.Spec.ClaimRef == nil })
}

func (b *binder) syncClaim(ctx context.Context, key loop.Key) error {
	claim := b.claims.Get(key)
	if claim == nil {
		return nil
	}
	claim = claim.DeepCopy()
	if claim.Spec.VolumeName == "" && metav1.HasAnnotation(claim.ObjectMeta, bindCompleted) {
		return b.markLost(ctx, claim, "ClaimLost", "Bound claim has lost reference to PersistentVolume. Data on the volume is lost!")
	}
	if claim.Spec.VolumeName == "" {
		return b.findVolume(ctx, claim)
	}
	// The cache may be behind a claim that has changed since the sync began.
	volume, err := b.volumes.Fetch(ctx, loop.Key{Name: claim.Spec.VolumeName})
	switch {
	case apierrors.IsNotFound(err) && IsBound(claim):
		return b.markLost(ctx, claim, "ClaimLost", "Bound claim has lost its PersistentVolume. Data on the volume is lost!")
	case err != nil:
		return utilerrors.FilterOut(err, apierrors.IsNotFound)
	case IsBound(claim) && volume.Spec.ClaimRef != nil && volume.Spec.ClaimRef.UID != claim.UID:
		return b.markLost(ctx, claim, "ClaimMisbound", "Two claims are bound to the same volume, this one is bound incorrectly")
	case isReservedFor(volume, claim), volume.Spec.ClaimRef == nil && (IsBound(claim) || mismatchReason(volume, claim) == ""):
		return b.bind(ctx, claim, volume)
	case volume.Spec.ClaimRef == nil:
		b.events.Warning(claim, "VolumeMismatch", "Cannot bind to requested volume %q: %s", volume.Name, mismatchReason(volume, claim))
	default:
		b.events.Warning(claim, "FailedBinding", "volume %q already bound to a different claim.", volume.Name)
	}
	return nil
}

func (b *binder) findVolume(ctx context.Context, claim *corev1.PersistentVolumeClaim) error {
	class, node := b.classes.Get(loop.Key{Name: ClassOf(claim)}), b.nodes.Get(loop.Key{Name: claim.Annotations[SelectedNode]})
	waiting := WaitsForConsumer(class) && node == nil
	matching := b.volumes.FindMatching(claim)
	if i := slices.IndexFunc(matching, func(volume *corev1.PersistentVolume) bool {
		return volume.Spec.ClaimRef != nil || !waiting && (node == nil || MatchesNode(volume, node))
	}); i >= 0 {
		return b.bind(ctx, claim, matching[i].DeepCopy())
	}

	_, namesClass := apiutil.PVCClass(claim)
	switch fallback := apiutil.DefaultClass(b.classes.All(), apiutil.IsDefaultStorageClass); {
	case !namesClass && fallback != nil:
		claim.Spec.StorageClassName = fallback
		return b.claims.Update(ctx, claim)
	case b.anyClaim:
	case ClassOf(claim) == "":
		b.events.Normal(claim, "FailedBinding", "no persistent volumes available for this claim and no storage class is set")
	case class == nil:
		b.events.Warning(claim, "ProvisioningFailed", "storageclass.storage.k8s.io %q not found", ClassOf(claim))
	case claim.Annotations[SelectedNode] != "" && (node == nil || !CanProvision(class, node)):
		delete(claim.Annotations, SelectedNode) // has the scheduler choose again
		return b.claims.Update(ctx, claim)
	case waiting:
		b.reportWaiting(claim)
	case !CanProvision(class, nil):
		b.events.Warning(claim, "ProvisioningFailed", "no volume plugin matched name: %s", class.Provisioner)
	case claim.Annotations[wantedProvisioner] != class.Provisioner:
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, wantedProvisioner, class.Provisioner)
		claim.Annotations[betaProvisioner] = class.Provisioner
		return b.claims.Update(ctx, claim)
	case !IsSimulatedClass(class):
		b.events.Normal(claim, "ExternalProvisioning", "Waiting for a volume to be created either by the external "+
			"provisioner '%s' or manually by the system administrator. %s", class.Provisioner, HowToSimulate(class))
	}
	return nil
}

func (b *binder) reportWaiting(claim *corev1.PersistentVolumeClaim) {
	var names []string
	for _, pod := range b.pods.List(loop.KeyOf(claim).String()) {
		if pod.Spec.NodeName == "" && !apiutil.IsPodTerminal(pod) {
			names = append(names, pod.Name)
		}
	}
	slices.Sort(names)
	switch len(names) {
	case 0:
		b.events.Normal(claim, "WaitForFirstConsumer", "waiting for first consumer to be created before binding")
	case 1:
		b.events.Normal(claim, "WaitForPodScheduled", "waiting for pod %s to be scheduled", names[0])
	default:
		b.events.Normal(claim, "WaitForPodScheduled", "waiting for pods %s to be scheduled", strings.Join(names, ","))
	}
}

// bind takes the next step of a binding. It may change both objects.
func (b *binder) bind(ctx context.Context, claim *corev1.PersistentVolumeClaim, volume *corev1.PersistentVolume) error {
	switch {
	case volume.Spec.ClaimRef == nil || volume.Spec.ClaimRef.UID == "":
		SetClaimRef(volume, claim)
		return b.volumes.Update(ctx, volume)
	case !IsBound(claim):
		if claim.Spec.VolumeName == "" {
			metav1.SetMetaDataAnnotation(&claim.ObjectMeta, boundByController, "yes")
		}
		metav1.SetMetaDataAnnotation(&claim.ObjectMeta, bindCompleted, "yes")
		claim.Spec.VolumeName = volume.Name
		return b.claims.Update(ctx, claim)
	case claim.Status.Phase != corev1.ClaimBound && volume.Status.Phase == corev1.VolumeBound:
		claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = corev1.ClaimBound, volume.Spec.AccessModes, volume.Spec.Capacity
		claim.Status.CurrentVolumeAttributesClassName = volume.Spec.VolumeAttributesClassName
		return b.claims.UpdateStatus(ctx, claim)
	case claim.Status.Phase != corev1.ClaimBound:
	case !slices.Equal(claim.Status.AccessModes, volume.Spec.AccessModes):
		claim.Status.AccessModes = volume.Spec.AccessModes
		return b.claims.UpdateStatus(ctx, claim)
	case claim.Spec.Resources.Requests.Storage().Cmp(*claim.Status.Capacity.Storage()) > 0 && !isSimulated(volume):
		b.expandEvents.Normal(claim, "ExternalExpanding", "waiting for an external controller to expand this PVC")
	}
	return nil
}

func (b *binder) markLost(ctx context.Context, claim *corev1.PersistentVolumeClaim, reason, message string) error {
	if claim.Status.Phase == corev1.ClaimLost {
		return nil
	}
	b.events.Warning(claim, reason, "%s", message)
	claim.Status.Phase, claim.Status.AccessModes, claim.Status.Capacity = corev1.ClaimLost, nil, nil
	return b.claims.UpdateStatus(ctx, claim)
}

// notifyUnbound has the claims that lack a volume added to a queue whenever an object of a cache changes.
func notifyUnbound[T loop.Object](mgr *loop.Manager, cache *loop.Cache[T], queue *loop.Queue[loop.Key], matters func(T) bool) {
	unbound := loop.Watch[*corev1.PersistentVolumeClaim](mgr).Subset("unbound", func(claim *corev1.PersistentVolumeClaim) bool { return !IsBound(claim) })
	cache.OnEither(func(object T) {
		if matters(object) {
			for _, claim := range unbound.All() {
				queue.Add(loop.KeyOf(claim))
			}
		}
	})
}

func anyClass(*storagev1.StorageClass) bool { return true }

// SetClaimRef is the first write of a binding.
func SetClaimRef(volume *corev1.PersistentVolume, claim *corev1.PersistentVolumeClaim) {
	if volume.Spec.ClaimRef == nil {
		metav1.SetMetaDataAnnotation(&volume.ObjectMeta, boundByController, "yes")
	}
	volume.Spec.ClaimRef = referenceTo(claim)
}
