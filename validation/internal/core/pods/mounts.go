package pods

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func (c *specChecker) volumeNamed(name string) *corev1.Volume {
	if c.volumesByName == nil {
		c.volumesByName = make(map[string]*corev1.Volume, len(c.spec.Volumes))
		for i := range slices.Backward(c.spec.Volumes) { // of a repeated name, the first counts
			c.volumesByName[c.spec.Volumes[i].Name] = &c.spec.Volumes[i]
		}
	}
	return c.volumesByName[name]
}

func (c *specChecker) mounts(container placed) {
	mountPaths := rule.Seen[string]{}
	for i, mount := range container.VolumeMounts {
		list := container.path.Child("volumeMounts")
		path := list.Index(i)
		if volume := c.volumeNamed(mount.Name); volume == nil {
			c.Add(field.NotFound(path.Child("name"), mount.Name))
		} else if volume.Image != nil && len(mount.BindMountOptions) > 0 {
			c.Forbidden(path.Child("bindMountOptions"), "may not be set for an image volume")
		}
		if mountPaths.Again(mount.MountPath) {
			c.Invalid(path.Child("mountPath"), mount.MountPath, "must be unique")
		}
		if mount.SubPath != "" && mount.SubPathExpr != "" {
			c.Invalid(path.Child("subPathExpr"), mount.SubPathExpr, "subPathExpr and subPath are mutually exclusive")
		}
		if ptr.Equal(mount.MountPropagation, new(corev1.MountPropagationBidirectional)) && !ptr.Equal(apiutil.Deref(container.SecurityContext).Privileged, new(true)) {
			c.Forbidden(list.Child("mountPropagation"), "Bidirectional mount propagation is available only to privileged containers")
		}
		recursive := ptr.Equal(mount.RecursiveReadOnly, new(corev1.RecursiveReadOnlyEnabled)) || ptr.Equal(mount.RecursiveReadOnly, new(corev1.RecursiveReadOnlyIfPossible))
		if recursive && (!mount.ReadOnly || mount.MountPropagation != nil && *mount.MountPropagation != corev1.MountPropagationNone) {
			c.Forbidden(list.Child("recursiveReadOnly"), "may only be specified when readOnly is true and mountPropagation is None or not specified")
		}
	}
}

func (c *specChecker) devices(container placed) {
	names, devicePaths := rule.Seen[string]{}, rule.Seen[string]{}
	for i, device := range container.VolumeDevices {
		path := container.path.Child("volumeDevices").Index(i)
		if volume := c.volumeNamed(device.Name); volume == nil {
			c.Add(field.NotFound(path.Child("name"), device.Name))
		} else if volume.PersistentVolumeClaim == nil && volume.Ephemeral == nil {
			c.Invalid(path.Child("name"), device.Name, "can only use volume source type of PersistentVolumeClaim or Ephemeral for block mode")
		}
		if names.Again(device.Name) {
			c.Invalid(path.Child("name"), device.Name, "must be unique")
		}
		if devicePaths.Again(device.DevicePath) {
			c.Invalid(path.Child("devicePath"), device.DevicePath, "must be unique")
		}
		clash := func(value, deviceField, mountField string, clashes func(corev1.VolumeMount) bool) {
			if j := slices.IndexFunc(container.VolumeMounts, clashes); j >= 0 {
				c.Invalid(path.Child(deviceField), value, "must not already exist in volumeMounts")
				c.Invalid(container.path.Child("volumeMounts").Index(j).Child(mountField), value, "must not already exist in volumeDevices")
			}
		}
		clash(device.Name, "name", "name", func(m corev1.VolumeMount) bool { return m.Name == device.Name })
		clash(device.DevicePath, "devicePath", "mountPath", func(m corev1.VolumeMount) bool { return m.MountPath == device.DevicePath })
	}
}
