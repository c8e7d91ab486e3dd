package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/component-helpers/storage/ephemeral"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

const noFreeStorage = "node(s) did not have enough free storage"

// storage is the scheduler's view of volumes.
type storage struct {
	pvs        volumes.VolumeIndex
	pvcs       *loop.Cache[*corev1.PersistentVolumeClaim]
	classes    *loop.Cache[*storagev1.StorageClass]
	drivers    *loop.Cache[*storagev1.CSIDriver]
	csiNodes   *loop.Cache[*storagev1.CSINode]
	capacities *loop.Cache[*storagev1.CSIStorageCapacity]

	// assumedPVs and assumedNodes hold the choices of this round, which the caches lack until it ends.
	assumedPVs   map[*corev1.PersistentVolume]bool
	assumedNodes map[loop.Key]string
}

// podStorage is what one pod's volumes ask of a node.
type podStorage struct {
	*storage
	cache *cache
	pod   *corev1.Pod
	disks []disk
	// exclusive are the PersistentVolumeClaims that only one pod may use.
	exclusive []loop.Key
	bound     []volume
	unbound   []unboundPVC
}

// volume is a PersistentVolume with its node affinity parsed.
type volume struct {
	*corev1.PersistentVolume
	affinity *nodeaffinity.LazyErrorNodeSelector
}

// unboundPVC waits for its first consumer.
type unboundPVC struct {
	*corev1.PersistentVolumeClaim
	class *storagev1.StorageClass
	// selectedNode is where an earlier decision has put it. Without one, matching has the volumes that it could have.
	selectedNode string
	matching     []volume
	// hasCapacity is nil unless its CSIDriver reports capacity.
	hasCapacity func(*corev1.Node) bool
}

// volumeBinding gives a PersistentVolumeClaim an existing volume, or with nil has one provisioned.
type volumeBinding struct {
	pvc *corev1.PersistentVolumeClaim
	pv  *corev1.PersistentVolume
}

func newVolume(pv *corev1.PersistentVolume) volume {
	if required := apiutil.Deref(pv.Spec.NodeAffinity).Required; required != nil {
		return volume{pv, nodeaffinity.NewLazyErrorNodeSelector(required)}
	}
	return volume{PersistentVolume: pv}
}

func matchesNode(selector *nodeaffinity.LazyErrorNodeSelector, node *corev1.Node) bool {
	if selector == nil {
		return true
	}
	matches, _ := selector.Match(node) // a term that cannot be read matches nothing
	return matches
}

// forPod returns a reason if the pod's PersistentVolumeClaims keep it off every node.
func (s *storage) forPod(pod *corev1.Pod, cache *cache) (_ *podStorage, reason string) {
	p := &podStorage{storage: s, cache: cache, pod: pod, disks: disksOf(pod)}
	if reason := s.checkEphemeral(pod); reason != "" {
		return p, reason
	}
	keys := apiutil.PodPVCs(pod)
	for i, key := range keys {
		pvc := s.pvcs.Get(key)
		if pvc == nil {
			return p, fmt.Sprintf("persistentvolumeclaim %q not found", key.Name)
		}
		if slices.Contains(pvc.Spec.AccessModes, corev1.ReadWriteOncePod) {
			p.exclusive = append(p.exclusive, key)
		}
		pv, class := s.pvs.Get(loop.Key{Name: pvc.Spec.VolumeName}), s.classes.Get(loop.Key{Name: volumes.ClassOf(pvc)})
		switch {
		case slices.Contains(keys[:i], key):
		case pvc.DeletionTimestamp != nil:
			return p, fmt.Sprintf("persistentvolumeclaim %q is being deleted", key.Name)
		case pvc.Status.Phase == corev1.ClaimLost:
			return p, fmt.Sprintf("persistentvolumeclaim %q bound to non-existent persistentvolume %q", key.Name, pvc.Spec.VolumeName)
		case pv != nil && volumes.IsBound(pvc):
			p.bound = append(p.bound, newVolume(pv))
		case pvc.Spec.VolumeName == "" && volumes.WaitsForConsumer(class):
			p.unbound = append(p.unbound, s.newUnboundPVC(pvc, class))
		default:
			return p, "pod has unbound immediate PersistentVolumeClaims"
		}
	}
	// The smallest choose first, as each takes the smallest volume that will do.
	slices.SortStableFunc(p.unbound, func(a, b unboundPVC) int {
		return a.Spec.Resources.Requests.Storage().Cmp(*b.Spec.Resources.Requests.Storage())
	})
	return p, ""
}

func (s *storage) checkEphemeral(pod *corev1.Pod) (reason string) {
	for i := range pod.Spec.Volumes {
		if pod.Spec.Volumes[i].Ephemeral == nil {
			continue
		}
		name := ephemeral.VolumeClaimName(pod, &pod.Spec.Volumes[i])
		pvc := s.pvcs.Get(loop.Key{Namespace: pod.Namespace, Name: name})
		if pvc == nil {
			return fmt.Sprintf("waiting for ephemeral volume controller to create the persistentvolumeclaim %q", name)
		}
		if err := ephemeral.VolumeIsForPod(pod, pvc); err != nil {
			return err.Error()
		}
	}
	return ""
}

func (s *storage) newUnboundPVC(pvc *corev1.PersistentVolumeClaim, class *storagev1.StorageClass) unboundPVC {
	u := unboundPVC{PersistentVolumeClaim: pvc, class: class}
	u.selectedNode = cmp.Or(pvc.Annotations[volumes.SelectedNode], s.assumedNodes[loop.KeyOf(pvc)])
	if u.selectedNode != "" {
		return u
	}
	for _, pv := range s.pvs.FindMatching(pvc) {
		if !s.assumedPVs[pv] {
			u.matching = append(u.matching, newVolume(pv))
		}
	}
	driver := s.drivers.Get(loop.Key{Name: class.Provisioner})
	if driver == nil || !apiutil.Deref(driver.Spec.StorageCapacity) || volumes.IsSimulatedClass(class) {
		return u
	}
	var topologies []func(metav1.Object) bool
	for _, capacity := range s.capacities.All() {
		limit := cmp.Or(capacity.MaximumVolumeSize, capacity.Capacity)
		if capacity.StorageClassName == class.Name && limit != nil && limit.Cmp(*pvc.Spec.Resources.Requests.Storage()) >= 0 {
			topologies = append(topologies, loop.Selects(capacity.NodeTopology))
		}
	}
	u.hasCapacity = func(node *corev1.Node) bool {
		return slices.ContainsFunc(topologies, func(includes func(metav1.Object) bool) bool { return includes(node) })
	}
	return u
}

func (p *podStorage) filter(n *nodeInfo) *failure {
	if f := p.filterConflicts(n); f != nil {
		return f
	}
	if len(p.bound)+len(p.unbound) == 0 {
		return nil
	}
	if p.exceedsVolumeLimit(n) {
		return unschedulable("node(s) exceed max volume count")
	}
	var reasons []string
	if slices.ContainsFunc(p.bound, func(v volume) bool { return !matchesNode(v.affinity, n.node) }) {
		reasons = append(reasons, "node(s) didn't match PersistentVolume's node affinity")
	}
	if _, reason := p.bindingsOn(n.node); reason != "" {
		reasons = append(reasons, reason)
	}
	if reasons != nil {
		return unresolvable(reasons...)
	}
	if slices.ContainsFunc(p.bound, func(v volume) bool { return !v.inZoneOf(n.node) }) {
		return unresolvable("node(s) had no available volume zone")
	}
	return nil
}

// bindingsOn returns what must be written for the unbound claims to get volumes on a node, or else why they cannot.
func (p *podStorage) bindingsOn(node *corev1.Node) (bindings []volumeBinding, reason string) {
	const noVolume = "node(s) didn't find available persistent volumes to bind"
	for _, u := range p.unbound {
		match := apiutil.Find(u.matching, func(v volume) bool {
			return matchesNode(v.affinity, node) &&
				!slices.ContainsFunc(bindings, func(b volumeBinding) bool { return b.pv == v.PersistentVolume })
		})
		reserved := len(u.matching) > 0 && u.matching[0].Spec.ClaimRef != nil
		switch {
		case u.selectedNode == node.Name:
		case match != nil:
			bindings = append(bindings, volumeBinding{u.PersistentVolumeClaim, match.PersistentVolume})
		case u.selectedNode != "" || reserved || !volumes.CanProvision(u.class, node):
			return nil, noVolume
		case u.hasCapacity != nil && !u.hasCapacity(node):
			return nil, noFreeStorage
		default:
			bindings = append(bindings, volumeBinding{pvc: u.PersistentVolumeClaim})
		}
	}
	return bindings, ""
}

// assume returns the bindings on the chosen node, and keeps the later pods of the round from undoing them.
func (p *podStorage) assume(node *corev1.Node) []volumeBinding {
	bindings, _ := p.bindingsOn(node) // the node has passed the filter
	for _, b := range bindings {
		p.assumedNodes[loop.KeyOf(b.pvc)] = node.Name
		if b.pv != nil {
			p.assumedPVs[b.pv] = true
		}
	}
	return bindings
}

// inZoneOf checks the labels by which volumes named their zones before they had a node affinity.
func (v volume) inZoneOf(node *corev1.Node) bool {
	matches, nodeIsZoned := true, false
	for _, keys := range [][2]string{
		{corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone},
		{corev1.LabelTopologyRegion, corev1.LabelFailureDomainBetaRegion},
	} {
		wanted, actual := cmp.Or(v.Labels[keys[0]], v.Labels[keys[1]]), cmp.Or(node.Labels[keys[0]], node.Labels[keys[1]])
		nodeIsZoned = nodeIsZoned || actual != ""
		matches = matches && (wanted == "" || slices.Contains(strings.Split(wanted, "__"), actual))
	}
	return matches || !nodeIsZoned
}
