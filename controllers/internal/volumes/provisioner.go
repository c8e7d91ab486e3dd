package volumes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const provisionerName = apiutil.SimulatedProvisioner

type provisioner struct {
	volumes VolumeIndex
	claims  *loop.Cache[*corev1.PersistentVolumeClaim]
	classes *loop.Cache[*storagev1.StorageClass]
	nodes   *loop.Cache[*corev1.Node]
	events  loop.Recorder
	// anyClaim has it serve every claim at once, whatever its class.
	anyClaim bool
}

// Provisioner makes, grows and deletes the volumes of its classes, as a CSI driver would. At each start it adds a
// default class if there is none.
func Provisioner(mgr *loop.Manager) {
	p := &provisioner{
		volumes:  NewVolumeIndex(mgr),
		claims:   loop.Watch[*corev1.PersistentVolumeClaim](mgr),
		classes:  loop.Watch[*storagev1.StorageClass](mgr),
		nodes:    loop.Watch[*corev1.Node](mgr),
		events:   mgr.Recorder(provisionerName),
		anyClaim: mgr.AnyClaimIsMet,
	}
	if !mgr.NoDefaultClass {
		loop.NewQueue(mgr, "default-storageclass", p.addDefaultClass).Add("standard")
	}
	claims := loop.NewQueue(mgr, "provision", p.syncClaim)
	p.claims.Notify(claims)
	notifyUnbound(mgr, p.classes, claims, anyClass)
	p.volumes.Notify(loop.NewQueue(mgr, "deprovision", func(ctx context.Context, key loop.Key) error {
		if volume := p.volumes.Get(key); isSimulated(volume) && volume.Status.Phase == corev1.VolumeReleased && volume.Spec.ClaimRef != nil &&
			volume.Spec.PersistentVolumeReclaimPolicy == corev1.PersistentVolumeReclaimDelete && volume.DeletionTimestamp == nil {
			return p.volumes.Delete(ctx, volume)
		}
		return nil
	}))
}

// IsSimulatedClass reports whether a class, which may be nil, names this provisioner or is labelled for it.
func IsSimulatedClass(class *storagev1.StorageClass) bool {
	return class != nil && (class.Provisioner == provisionerName || apiutil.IsSimulated(class))
}

// HowToSimulate is for the Events of what waits for a class's own provisioner.
func HowToSimulate(class *storagev1.StorageClass) string {
	return fmt.Sprintf("No container runs here; to have it simulated: kubectl label storageclass %s %s=true",
		class.Name, apiutil.SimulatedLabel)
}

func isSimulated(volume *corev1.PersistentVolume) bool {
	return volume != nil && volume.Annotations[provisionedBy] == provisionerName
}

func (p *provisioner) addDefaultClass(ctx context.Context, name string) error {
	if slices.ContainsFunc(p.classes.All(), apiutil.IsDefaultStorageClass) || p.classes.Get(loop.Key{Name: name}) != nil {
		return nil
	}
	_, err := p.classes.Create(ctx, &storagev1.StorageClass{
		ObjectMeta:  metav1.ObjectMeta{Name: name, Annotations: map[string]string{apiutil.DefaultStorageClassAnnotation: "true"}},
		Provisioner: provisionerName, AllowVolumeExpansion: new(true),
	})
	return err
}

func (p *provisioner) syncClaim(ctx context.Context, key loop.Key) error {
	claim := p.claims.Get(key)
	if claim == nil || claim.DeletionTimestamp != nil {
		return nil
	}
	size := corev1.ResourceList{corev1.ResourceStorage: *claim.Spec.Resources.Requests.Storage()}
	class := p.classes.Get(loop.Key{Name: ClassOf(claim)})
	name := cmp.Or(claim.Spec.VolumeName, "pvc-"+string(claim.UID))
	switch {
	case p.volumes.Get(loop.Key{Name: name}) != nil:
		return p.grow(ctx, claim, size)
	case p.anyClaim:
		if len(p.volumes.FindMatching(claim)) > 0 && claim.Spec.VolumeName == "" && !WaitsForConsumer(class) {
			return nil
		}
		class = &storagev1.StorageClass{ReclaimPolicy: new(corev1.PersistentVolumeReclaimDelete)}
	case claim.Spec.VolumeName != "" || !IsSimulatedClass(class) || claim.Annotations[wantedProvisioner] != class.Provisioner:
		return nil
	case claim.Spec.Selector != nil:
		p.events.Warning(claim, "ProvisioningFailed", "a claim with a selector can only be bound to an existing volume")
		return nil
	}
	_, err := p.volumes.Create(ctx, &corev1.PersistentVolume{
		ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{provisionedBy: provisionerName}},
		Spec: corev1.PersistentVolumeSpec{
			PersistentVolumeSource: corev1.PersistentVolumeSource{CSI: &corev1.CSIPersistentVolumeSource{Driver: provisionerName, VolumeHandle: name}},
			Capacity:               size, AccessModes: claim.Spec.AccessModes, VolumeMode: claim.Spec.VolumeMode, ClaimRef: referenceTo(claim),
			StorageClassName: ClassOf(claim), PersistentVolumeReclaimPolicy: *class.ReclaimPolicy, MountOptions: class.MountOptions,
			VolumeAttributesClassName: claim.Spec.VolumeAttributesClassName, NodeAffinity: p.topologyOf(claim, class),
		},
	})
	if err == nil {
		p.events.Normal(claim, "ProvisioningSucceeded", "Successfully provisioned volume %s", name)
	}
	return utilerrors.FilterOut(err, apierrors.IsAlreadyExists)
}

// topologyOf ties a volume to a zone as a cloud's disks are: to that of its first pod's node, or else to the first
// topology that its class allows. A volume that many nodes may write is a file share, which has no zone.
func (p *provisioner) topologyOf(claim *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) *corev1.VolumeNodeAffinity {
	var term corev1.NodeSelectorTerm
	require := func(key, value string) {
		term.MatchExpressions = append(term.MatchExpressions,
			corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}})
	}
	if node := p.nodes.Get(loop.Key{Name: claim.Annotations[SelectedNode]}); node != nil {
		if zone := node.Labels[corev1.LabelTopologyZone]; zone != "" {
			require(corev1.LabelTopologyZone, zone)
		}
	} else if len(class.AllowedTopologies) > 0 {
		for _, allowed := range class.AllowedTopologies[0].MatchLabelExpressions {
			require(allowed.Key, allowed.Values[0])
		}
	}
	if term.MatchExpressions == nil || slices.Contains(claim.Spec.AccessModes, corev1.ReadWriteMany) {
		return nil
	}
	return &corev1.VolumeNodeAffinity{Required: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{term}}}
}

func (p *provisioner) grow(ctx context.Context, claim *corev1.PersistentVolumeClaim, size corev1.ResourceList) error {
	volume := p.volumes.Get(loop.Key{Name: claim.Spec.VolumeName})
	if !isSimulated(volume) || claim.Status.Phase != corev1.ClaimBound || claim.Status.Capacity.Storage().Cmp(*size.Storage()) >= 0 {
		return nil
	}
	volume, claim = volume.DeepCopy(), claim.DeepCopy()
	volume.Spec.Capacity, claim.Status.Capacity = size, size
	if err := p.volumes.Update(ctx, volume); err != nil {
		return err
	}
	return p.claims.UpdateStatus(ctx, claim)
}
