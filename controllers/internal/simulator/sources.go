package simulator

import (
	"cmp"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// sources checks that the ConfigMaps and Secrets that a pod needs exist. As on a cluster, it does not start until they do.
type sources struct {
	configMaps *loop.Cache[*corev1.ConfigMap]
	secrets    *loop.Cache[*corev1.Secret]
	// assumeSecrets takes every Secret, and every key of one, to be there.
	assumeSecrets bool
}

func newSources(mgr *loop.Manager, pods *loop.Cache[*corev1.Pod], queue *loop.Queue[loop.Key]) *sources {
	s := &sources{loop.Watch[*corev1.ConfigMap](mgr), loop.Watch[*corev1.Secret](mgr), mgr.AssumeSecrets}
	waiting := pods.Index("starting", func(pod *corev1.Pod) []string {
		if pod.Spec.NodeName == "" || apiutil.IsPodReady(pod) || apiutil.IsPodTerminal(pod) {
			return nil
		}
		return []string{pod.Namespace}
	})
	wake := func(namespace string) {
		for _, pod := range waiting.List(namespace) {
			queue.Add(loop.KeyOf(pod))
		}
	}
	s.configMaps.OnEither(func(source *corev1.ConfigMap) { wake(source.Namespace) })
	s.secrets.OnEither(func(source *corev1.Secret) { wake(source.Namespace) })
	return s
}

func missingMessage(kind string, name loop.Key, found bool, keys []corev1.KeyToPath, has func(key string) bool) string {
	if !found {
		return fmt.Sprintf("%s %q not found", strings.ToLower(kind), name.Name)
	}
	for _, item := range keys {
		if !has(item.Key) {
			return fmt.Sprintf("couldn't find key %s in %s %s", item.Key, kind, name)
		}
	}
	return ""
}

func (s *sources) missingConfigMap(namespace, name string, optional *bool, keys ...corev1.KeyToPath) string {
	// Every pod mounts kube-root-ca.crt, but the controller that publishes it may be switched off.
	if ptr.Deref(optional, false) || name == loop.RootCAName {
		return ""
	}
	key := loop.Key{Namespace: namespace, Name: name}
	source := s.configMaps.Get(key)
	return missingMessage("ConfigMap", key, source != nil, keys, func(key string) bool {
		return hasKey(source.Data, key) || hasKey(source.BinaryData, key)
	})
}

func (s *sources) missingSecret(namespace, name string, optional *bool, keys ...corev1.KeyToPath) string {
	if ptr.Deref(optional, false) || s.assumeSecrets {
		return ""
	}
	key := loop.Key{Namespace: namespace, Name: name}
	source := s.secrets.Get(key)
	return missingMessage("Secret", key, source != nil, keys, func(key string) bool { return hasKey(source.Data, key) })
}

// withHint adds the way out to a message about a missing Secret. It is for Events: a status has the kubelet's words.
func withHint(missing string) string {
	if !strings.Contains(missing, `secret "`) && !strings.Contains(missing, " in Secret ") {
		return missing
	}
	return missing + " (no container runs here, so if one would make it, start the server with --assume-secrets)"
}

func hasKey[K comparable, V any](data map[K]V, key K) bool {
	_, has := data[key]
	return has
}

// missingForVolumes says why a pod's volumes cannot be set up, or returns "".
func (s *sources) missingForVolumes(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		volume := &pod.Spec.Volumes[i]
		var missing string
		if source := volume.ConfigMap; source != nil {
			missing = s.missingConfigMap(pod.Namespace, source.Name, source.Optional, source.Items...)
		} else if source := volume.Secret; source != nil {
			missing = s.missingSecret(pod.Namespace, source.SecretName, source.Optional, source.Items...)
		} else if volume.Projected != nil {
			for _, projection := range volume.Projected.Sources {
				if source := projection.ConfigMap; source != nil {
					missing = cmp.Or(missing, s.missingConfigMap(pod.Namespace, source.Name, source.Optional, source.Items...))
				} else if source := projection.Secret; source != nil {
					missing = cmp.Or(missing, s.missingSecret(pod.Namespace, source.Name, source.Optional, source.Items...))
				}
			}
		}
		if missing != "" {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, missing)
		}
	}
	return ""
}

// missingForEnv says why a container's environment cannot be made, or returns "".
func (s *sources) missingForEnv(namespace string, container *corev1.Container) (missing string) {
	for _, from := range container.EnvFrom {
		if source := from.ConfigMapRef; source != nil {
			missing = cmp.Or(missing, s.missingConfigMap(namespace, source.Name, source.Optional))
		} else if source := from.SecretRef; source != nil {
			missing = cmp.Or(missing, s.missingSecret(namespace, source.Name, source.Optional))
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if source := variable.ValueFrom.ConfigMapKeyRef; source != nil {
			key := corev1.KeyToPath{Key: source.Key}
			missing = cmp.Or(missing, s.missingConfigMap(namespace, source.Name, source.Optional, key))
		} else if source := variable.ValueFrom.SecretKeyRef; source != nil {
			key := corev1.KeyToPath{Key: source.Key}
			missing = cmp.Or(missing, s.missingSecret(namespace, source.Name, source.Optional, key))
		}
	}
	return missing
}
