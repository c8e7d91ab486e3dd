package apiutil

import corev1 "k8s.io/api/core/v1"

// RootCAName is the ConfigMap with the server's authority, which each namespace has.
const RootCAName = "kube-root-ca.crt"

// Source is a Secret or a ConfigMap that a pod cannot start without, and the keys that it must have.
type Source struct {
	Kind, Name string
	Keys       []corev1.KeyToPath
}

type sources []Source

func (s *sources) add(kind, name string, optional *bool, keys ...corev1.KeyToPath) {
	// Every pod mounts the root CA, but the controller that publishes it may be switched off.
	if !Deref(optional) && (kind != "ConfigMap" || name != RootCAName) {
		*s = append(*s, Source{kind, name, keys})
	}
}

// VolumeSources returns what a volume needs.
func VolumeSources(volume *corev1.Volume) []Source {
	var s sources
	if source := volume.ConfigMap; source != nil {
		s.add("ConfigMap", source.Name, source.Optional, source.Items...)
	} else if source := volume.Secret; source != nil {
		s.add("Secret", source.SecretName, source.Optional, source.Items...)
	}
	for _, projection := range Deref(volume.Projected).Sources {
		if source := projection.ConfigMap; source != nil {
			s.add("ConfigMap", source.Name, source.Optional, source.Items...)
		} else if source := projection.Secret; source != nil {
			s.add("Secret", source.Name, source.Optional, source.Items...)
		}
	}
	return s
}

// EnvSources returns what a container's environment needs.
func EnvSources(container *corev1.Container) []Source {
	var s sources
	for _, from := range container.EnvFrom {
		if source := from.ConfigMapRef; source != nil {
			s.add("ConfigMap", source.Name, source.Optional)
		} else if source := from.SecretRef; source != nil {
			s.add("Secret", source.Name, source.Optional)
		}
	}
	for _, variable := range container.Env {
		from := Deref(variable.ValueFrom)
		if source := from.ConfigMapKeyRef; source != nil {
			s.add("ConfigMap", source.Name, source.Optional, corev1.KeyToPath{Key: source.Key})
		} else if source := from.SecretKeyRef; source != nil {
			s.add("Secret", source.Name, source.Optional, corev1.KeyToPath{Key: source.Key})
		}
	}
	return s
}

// PodSources returns what all of a pod's volumes and containers need.
func PodSources(spec *corev1.PodSpec) (all []Source) {
	for i := range spec.Volumes {
		all = append(all, VolumeSources(&spec.Volumes[i])...)
	}
	for _, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			all = append(all, EnvSources(&containers[i])...)
		}
	}
	return all
}
