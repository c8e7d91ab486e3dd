package apiutil

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// RootCAName is the ConfigMap with the server's authority, which each namespace has.
const RootCAName = "kube-root-ca.crt"

// Source is a ConfigMap or Secret without which a pod does not start.
type Source struct {
	Kind, Name string
	// Keys are those that the pod names. It may need none.
	Keys []string
	// Field is the path of the reference, below the pod's spec or the container.
	Field string
	// Volume is the name of the volume that it fills, if any.
	Volume string
}

type sources []Source

func (s *sources) add(source Source, optional *bool, items ...corev1.KeyToPath) {
	for _, item := range items {
		source.Keys = append(source.Keys, item.Key)
	}
	// Every pod mounts the root CA, but the controller that publishes it may be switched off.
	if !Deref(optional) && (source.Kind != "ConfigMap" || source.Name != RootCAName) {
		*s = append(*s, source)
	}
}

// VolumeSources returns what a pod's volumes need. Like a kubelet, it passes over a volume that nothing mounts.
func VolumeSources(spec *corev1.PodSpec) []Source {
	var found sources
	for i, volume := range spec.Volumes {
		add := func(kind, name, field string, optional *bool, items []corev1.KeyToPath) {
			if isMounted(spec.Containers, volume.Name) || isMounted(spec.InitContainers, volume.Name) {
				field = fmt.Sprintf("volumes[%d].%s", i, field)
				found.add(Source{Kind: kind, Name: name, Field: field, Volume: volume.Name}, optional, items...)
			}
		}
		if from := volume.ConfigMap; from != nil {
			add("ConfigMap", from.Name, "configMap.name", from.Optional, from.Items)
		}
		if from := volume.Secret; from != nil {
			add("Secret", from.SecretName, "secret.secretName", from.Optional, from.Items)
		}
		for j, projection := range Deref(volume.Projected).Sources {
			if from := projection.ConfigMap; from != nil {
				add("ConfigMap", from.Name, fmt.Sprintf("projected.sources[%d].configMap.name", j), from.Optional, from.Items)
			}
			if from := projection.Secret; from != nil {
				add("Secret", from.Name, fmt.Sprintf("projected.sources[%d].secret.name", j), from.Optional, from.Items)
			}
		}
	}
	return found
}

func isMounted(containers []corev1.Container, volume string) bool {
	for i := range containers {
		if slices.ContainsFunc(containers[i].VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume }) {
			return true
		}
	}
	return false
}

// EnvSources returns what a container's environment needs.
func EnvSources(container *corev1.Container) []Source {
	var found sources
	for i, envFrom := range container.EnvFrom {
		if from := envFrom.ConfigMapRef; from != nil {
			field := fmt.Sprintf("envFrom[%d].configMapRef.name", i)
			found.add(Source{Kind: "ConfigMap", Name: from.Name, Field: field}, from.Optional)
		}
		if from := envFrom.SecretRef; from != nil {
			field := fmt.Sprintf("envFrom[%d].secretRef.name", i)
			found.add(Source{Kind: "Secret", Name: from.Name, Field: field}, from.Optional)
		}
	}
	for i, variable := range container.Env {
		if from := Deref(variable.ValueFrom).ConfigMapKeyRef; from != nil {
			field := fmt.Sprintf("env[%d].valueFrom.configMapKeyRef.name", i)
			found.add(Source{Kind: "ConfigMap", Name: from.Name, Keys: []string{from.Key}, Field: field}, from.Optional)
		}
		if from := Deref(variable.ValueFrom).SecretKeyRef; from != nil {
			field := fmt.Sprintf("env[%d].valueFrom.secretKeyRef.name", i)
			found.add(Source{Kind: "Secret", Name: from.Name, Keys: []string{from.Key}, Field: field}, from.Optional)
		}
	}
	return found
}

// PodSources returns what all of a pod's volumes and containers need. The fields are below its spec.
func PodSources(spec *corev1.PodSpec) []Source {
	found := VolumeSources(spec)
	for list, containers := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			for _, source := range EnvSources(&containers[i]) {
				source.Field = fmt.Sprintf("%s[%d].%s", []string{"initContainers", "containers"}[list], i, source.Field)
				found = append(found, source)
			}
		}
	}
	return found
}

// IsIn reports whether the value of an [AbsentSourcesAnnotation] lists the source.
func (s Source) IsIn(list string) bool {
	return slices.Contains(strings.Split(list, ","), s.Kind+"/"+s.Name)
}
