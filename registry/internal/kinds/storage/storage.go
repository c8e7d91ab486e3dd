// Package storage holds the kinds of storage.k8s.io: StorageClass, VolumeAttributesClass, VolumeAttachment and the CSI
// kinds.
package storage

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version := storagev1.SchemeGroupVersion
	conditional, returned := kind.Strategy{NeedsResourceVersion: true}, kind.Deletion{ReturnsObject: true}
	return kind.Group{Kinds: []*kind.Kind{
		{
			Type: kind.TypeOf(version, func(class *storagev1.StorageClass) {
				kind.FillPointer(&class.ReclaimPolicy, corev1.PersistentVolumeReclaimDelete)
				kind.FillPointer(&class.VolumeBindingMode, storagev1.VolumeBindingImmediate)
			}),
			Plural: "storageclasses", ShortNames: []string{"sc"},
			Deletion: returned, Table: storageClassTable(),
		},
		{
			Type:   kind.TypeOf[storagev1.VolumeAttributesClass](version, nil),
			Plural: "volumeattributesclasses", ShortNames: []string{"vac"},
			Deletion: returned,
			Table: kind.TableOf(kind.Cells("DriverName", "The CSI driver that reads it.", func(class *storagev1.VolumeAttributesClass) string {
				return class.DriverName
			})),
		},
		{
			Type:     kind.TypeOf[storagev1.VolumeAttachment](version, nil),
			Plural:   "volumeattachments",
			Strategy: conditional, Deletion: returned, Subresources: []kind.Subresource{kind.StatusOnly()}, Table: attachmentTable(),
		},
		{
			Type:     kind.TypeOf(version, defaultDriver),
			Plural:   "csidrivers",
			Strategy: kind.Strategy{Prepare: countDriverChanges, NeedsResourceVersion: true},
			Deletion: returned, Table: driverTable(),
		},
		{
			Type:      kind.TypeOf[storagev1.CSINode](version, nil),
			Plural:    "csinodes",
			InRelease: func(k *kind.Kind, p profile.Profile) { k.NoStatus = !p.Knows("storage.v1.CSINode", "status") },
			Strategy:  kind.Strategy{Prepare: kind.Typed(prepareCSINode), NeedsResourceVersion: true},
			Deletion:  returned, Subresources: []kind.Subresource{kind.StatusOnly()},
			Table: kind.TableOf(kind.Cells("Drivers", "How many CSI drivers the node has.", func(node *storagev1.CSINode) int64 {
				return int64(len(node.Spec.Drivers))
			})),
		},
		{
			Type:   kind.TypeOf[storagev1.CSIStorageCapacity](version, nil),
			Plural: "csistoragecapacities", Namespaced: true,
			Strategy: conditional, Table: kind.CreationTable(),
		},
	}}
}

func prepareCSINode(_ *kind.Write, node, _ *storagev1.CSINode) error {
	kind.NilIfEmpty(&node.Spec.Drivers)
	for i := range node.Spec.Drivers {
		kind.NilIfEmpty(&node.Spec.Drivers[i].TopologyKeys)
	}
	return nil
}

func defaultDriver(driver *storagev1.CSIDriver) {
	spec := &driver.Spec
	kind.FillPointer(&spec.AttachRequired, true)
	kind.FillPointer(&spec.PodInfoOnMount, false)
	kind.FillPointer(&spec.StorageCapacity, false)
	kind.FillPointer(&spec.RequiresRepublish, false)
	kind.FillPointer(&spec.SELinuxMount, false)
	kind.FillPointer(&spec.FSGroupPolicy, storagev1.ReadWriteOnceWithFSTypeFSGroupPolicy)
	if len(spec.VolumeLifecycleModes) == 0 {
		spec.VolumeLifecycleModes = []storagev1.VolumeLifecycleMode{storagev1.VolumeLifecyclePersistent}
	}
}

// countDriverChanges stands in for NewGeneration, because a driver's generation starts at 0.
func countDriverChanges(w *kind.Write) error {
	if w.Old != nil && kind.SpecChanged(w.Object, w.Old) {
		w.Object.SetGeneration(w.Old.GetGeneration() + 1)
	}
	return nil
}

func storageClassTable() kind.Table {
	type class = *storagev1.StorageClass
	shown := kind.TableOf(
		kind.Cells("Provisioner", "What makes its volumes.", func(c class) string { return c.Provisioner }),
		kind.Cells("ReclaimPolicy", "What becomes of a released volume.", func(c class) string { return string(*c.ReclaimPolicy) }),
		kind.Cells("VolumeBindingMode", "When a claim is bound.", func(c class) string { return string(*c.VolumeBindingMode) }),
		kind.Cells("AllowVolumeExpansion", "Whether a claim may grow.", func(c class) bool {
			return ptr.Deref(c.AllowVolumeExpansion, false)
		}).As("string"),
	)
	shown.Columns[0].Cell = func(c kind.Object) any {
		if apiutil.IsDefaultStorageClass(c) {
			return c.GetName() + " (default)"
		}
		return c.GetName()
	}
	return shown
}

func attachmentTable() kind.Table {
	type attachment = *storagev1.VolumeAttachment
	attacher := kind.Cells("Attacher", "The driver that attaches the volume.", func(a attachment) string { return a.Spec.Attacher })
	attacher.Format = "name"
	return kind.TableOf(
		attacher,
		kind.Cells("PV", "The volume.", func(a attachment) string { return ptr.Deref(a.Spec.Source.PersistentVolumeName, "") }),
		kind.Cells("Node", "The node.", func(a attachment) string { return a.Spec.NodeName }),
		kind.Cells("Attached", "Whether the driver has attached it.", func(a attachment) bool { return a.Status.Attached }),
	)
}

func driverTable() kind.Table {
	type driver = *storagev1.CSIDriver
	return kind.TableOf(
		kind.Cells("AttachRequired", "Whether volumes are attached first.", func(d driver) bool { return *d.Spec.AttachRequired }),
		kind.Cells("PodInfoOnMount", "Whether it is told of the pod.", func(d driver) bool { return *d.Spec.PodInfoOnMount }),
		kind.Cells("StorageCapacity", "Whether it reports capacity.", func(d driver) bool { return *d.Spec.StorageCapacity }),
		kind.Cells("TokenRequests", "The audiences of the tokens that it gets.", func(d driver) string {
			if len(d.Spec.TokenRequests) == 0 {
				return kind.OrUnset("")
			}
			return joined(d.Spec.TokenRequests, func(request storagev1.TokenRequest) string { return request.Audience })
		}),
		kind.Cells("RequiresRepublish", "Whether mounts are refreshed.", func(d driver) bool { return *d.Spec.RequiresRepublish }),
		kind.Cells("Modes", "The lifecycles of its volumes.", func(d driver) string {
			return joined(d.Spec.VolumeLifecycleModes, func(mode storagev1.VolumeLifecycleMode) string { return string(mode) })
		}),
	)
}

func joined[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ",")
}
