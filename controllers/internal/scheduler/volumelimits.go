package scheduler

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/noderesources"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/volumes"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// disk is a volume that a pod names directly. Two pods on a node can share it only if both mount it read-only.
type disk struct {
	id       string
	readOnly bool
}

func disksOf(pod *corev1.Pod) (disks []disk) {
	for i := range pod.Spec.Volumes {
		switch v := &pod.Spec.Volumes[i]; {
		case v.GCEPersistentDisk != nil:
			disks = append(disks, disk{"gce/" + v.GCEPersistentDisk.PDName, v.GCEPersistentDisk.ReadOnly})
		case v.AWSElasticBlockStore != nil:
			disks = append(disks, disk{id: "ebs/" + v.AWSElasticBlockStore.VolumeID})
		case v.ISCSI != nil:
			disks = append(disks, disk{"iscsi/" + v.ISCSI.IQN, v.ISCSI.ReadOnly})
		case v.RBD != nil:
			disks = append(disks, disk{"rbd/" + v.RBD.RBDPool + "/" + v.RBD.RBDImage, v.RBD.ReadOnly})
		}
	}
	return disks
}

func (p *podStorage) filterConflicts(n *nodeInfo) *failure {
	for _, d := range p.disks {
		if n.disks[disk{d.id, false}] > 0 || !d.readOnly && n.disks[disk{d.id, true}] > 0 {
			return unschedulable("node(s) had no available disk")
		}
	}
	if slices.ContainsFunc(p.exclusive, func(pvc loop.Key) bool { return p.cache.pvcUsers[pvc] > 0 }) {
		return unschedulable(
			"node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod")
	}
	return nil
}

// exceedsVolumeLimit reports whether the pod would give a node more volumes of a CSI driver than its CSINode allows.
func (p *podStorage) exceedsVolumeLimit(n *nodeInfo) bool {
	csiNode := p.csiNodes.Get(loop.Key{Name: n.name})
	if csiNode == nil {
		return false
	}
	var added, attached noderesources.Counts[string]
	keys := apiutil.PodPVCs(p.pod)
	for i, pvc := range keys {
		if n.pvcs[pvc] == 0 && !slices.Contains(keys[:i], pvc) {
			added.Add(p.driverOf(pvc), 1)
		}
	}
	for pvc := range n.pvcs {
		attached.Add(p.driverOf(pvc), 1)
	}
	for _, driver := range csiNode.Spec.Drivers {
		limit := apiutil.Deref(driver.Allocatable).Count
		if limit != nil && added[driver.Name] > 0 && attached[driver.Name]+added[driver.Name] > int(*limit) {
			return true
		}
	}
	return false
}

// driverOf returns the CSI driver of a PersistentVolumeClaim's volume, or the one that will provision it, or "".
func (s *storage) driverOf(key loop.Key) string {
	pvc := s.pvcs.Get(key)
	if pvc == nil {
		return ""
	}
	if pv := s.pvs.Get(loop.Key{Name: pvc.Spec.VolumeName}); pv != nil {
		return apiutil.Deref(pv.Spec.CSI).Driver
	}
	return apiutil.Deref(s.classes.Get(loop.Key{Name: volumes.ClassOf(pvc)})).Provisioner
}
