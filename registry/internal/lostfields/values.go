package lostfields

import (
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
)

// gatedValue is a use of a gate that is undone otherwise than by clearing one field. Its functions take a pointer.
type gatedValue struct {
	gate   string
	goType reflect.Type
	isUsed func(any) bool
	drop   func(any)
}

func gated[T any](gate string, isUsed func(*T) bool, drop func(*T)) gatedValue {
	return gatedValue{
		gate: gate, goType: reflect.TypeFor[T](),
		isUsed: func(object any) bool { return isUsed(object.(*T)) },
		drop:   func(object any) { drop(object.(*T)) },
	}
}

// lostValues returns those of a type whose gate is closed.
func lostValues(p profile.Profile, kind string, t reflect.Type) []gatedValue {
	all := []gatedValue{
		gated("ImageVolume", func(spec *corev1.PodSpec) bool {
			return slices.ContainsFunc(spec.Volumes, isImage)
		}, dropImageVolumes),
		gated("ProcMountType",
			func(c *corev1.SecurityContext) bool {
				return ptr.Deref(c.ProcMount, corev1.DefaultProcMount) != corev1.DefaultProcMount
			},
			func(c *corev1.SecurityContext) { c.ProcMount = new(corev1.DefaultProcMount) }),
	}
	if kind == "PersistentVolumeClaim" { // templates of PVCs keep it
		all = append(all, gated("CrossNamespaceVolumeDataSource",
			func(spec *corev1.PersistentVolumeClaimSpec) bool {
				return spec.DataSourceRef != nil && ptr.Deref(spec.DataSourceRef.Namespace, "") != ""
			},
			func(spec *corev1.PersistentVolumeClaimSpec) { spec.DataSourceRef = nil }))
	}
	if p.Knows("core.v1.Container", "restartPolicyRules") { // earlier releases refuse these policies instead
		all = append(all, gated("ContainerRestartRules",
			func(spec *corev1.PodSpec) bool { return len(ownRestartPolicies(spec)) > 0 },
			func(spec *corev1.PodSpec) {
				for _, policy := range ownRestartPolicies(spec) {
					*policy = nil
				}
			}))
	}
	return slices.DeleteFunc(all, func(v gatedValue) bool { return v.goType != t || p.Enabled(v.gate) })
}

// ownRestartPolicies returns the containers' restart policies that are set, but for those that make sidecars.
func ownRestartPolicies(spec *corev1.PodSpec) (policies []**corev1.ContainerRestartPolicy) {
	for i := range spec.InitContainers {
		if !apiutil.IsSidecar(&spec.InitContainers[i]) {
			policies = append(policies, &spec.InitContainers[i].RestartPolicy)
		}
	}
	for i := range spec.Containers {
		policies = append(policies, &spec.Containers[i].RestartPolicy)
	}
	return slices.DeleteFunc(policies, func(policy **corev1.ContainerRestartPolicy) bool { return *policy == nil })
}

func isImage(volume corev1.Volume) bool { return volume.Image != nil }

// dropImageVolumes takes the volumes' mounts away with them.
func dropImageVolumes(spec *corev1.PodSpec) {
	images := map[string]bool{}
	for _, volume := range spec.Volumes {
		images[volume.Name] = images[volume.Name] || isImage(volume)
	}
	unmount := func(mounts *[]corev1.VolumeMount) {
		*mounts = slices.DeleteFunc(*mounts, func(mount corev1.VolumeMount) bool { return images[mount.Name] })
	}
	spec.Volumes = slices.DeleteFunc(spec.Volumes, isImage)
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			unmount(&containers[i].VolumeMounts)
		}
	}
	for i := range spec.EphemeralContainers {
		unmount(&spec.EphemeralContainers[i].VolumeMounts)
	}
}
