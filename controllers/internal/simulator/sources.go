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

// sources knows whether the ConfigMaps and Secrets that pods need are there. As on a cluster, a pod does not start without.
type sources struct {
	configMaps *loop.Cache[*corev1.ConfigMap]
	secrets    *loop.Cache[*corev1.Secret]
}

func newSources(mgr *loop.Manager, pods *loop.Cache[*corev1.Pod], queue *loop.Queue[loop.Key]) *sources {
	s := &sources{loop.Watch[*corev1.ConfigMap](mgr), loop.Watch[*corev1.Secret](mgr)}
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

func lack(kind string, name loop.Key, found bool, keys []corev1.KeyToPath, has func(key string) bool) string {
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

func (s *sources) configMapLack(namespace, name string, optional *bool, keys ...corev1.KeyToPath) string {
	// The authority's ConfigMap is in every pod, and its controller may have been left out.
	if ptr.Deref(optional, false) || name == loop.RootCAName {
		return ""
	}
	key := loop.Key{Namespace: namespace, Name: name}
	source := s.configMaps.Get(key)
	return lack("ConfigMap", key, source != nil, keys, func(key string) bool { return hasKey(source.Data, key) || hasKey(source.BinaryData, key) })
}

func (s *sources) secretLack(namespace, name string, optional *bool, keys ...corev1.KeyToPath) string {
	if ptr.Deref(optional, false) {
		return ""
	}
	key := loop.Key{Namespace: namespace, Name: name}
	source := s.secrets.Get(key)
	return lack("Secret", key, source != nil, keys, func(key string) bool { return hasKey(source.Data, key) })
}

func hasKey[V any](data map[string]V, key string) bool {
	_, has := data[key]
	return has
}

// mountFault says why a pod's volumes cannot be set up, or returns "".
func (s *sources) mountFault(pod *corev1.Pod) string {
	for i := range pod.Spec.Volumes {
		volume, fault := &pod.Spec.Volumes[i], ""
		if source := volume.ConfigMap; source != nil {
			fault = s.configMapLack(pod.Namespace, source.Name, source.Optional, source.Items...)
		} else if source := volume.Secret; source != nil {
			fault = s.secretLack(pod.Namespace, source.SecretName, source.Optional, source.Items...)
		} else if volume.Projected != nil {
			for _, projection := range volume.Projected.Sources {
				if source := projection.ConfigMap; source != nil {
					fault = cmp.Or(fault, s.configMapLack(pod.Namespace, source.Name, source.Optional, source.Items...))
				} else if source := projection.Secret; source != nil {
					fault = cmp.Or(fault, s.secretLack(pod.Namespace, source.Name, source.Optional, source.Items...))
				}
			}
		}
		if fault != "" {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", volume.Name, fault)
		}
	}
	return ""
}

// environmentFault says why a container's environment cannot be made, or returns "".
func (s *sources) environmentFault(namespace string, container *corev1.Container) (fault string) {
	for _, from := range container.EnvFrom {
		if source := from.ConfigMapRef; source != nil {
			fault = cmp.Or(fault, s.configMapLack(namespace, source.Name, source.Optional))
		} else if source := from.SecretRef; source != nil {
			fault = cmp.Or(fault, s.secretLack(namespace, source.Name, source.Optional))
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if source := variable.ValueFrom.ConfigMapKeyRef; source != nil {
			fault = cmp.Or(fault, s.configMapLack(namespace, source.Name, source.Optional, corev1.KeyToPath{Key: source.Key}))
		} else if source := variable.ValueFrom.SecretKeyRef; source != nil {
			fault = cmp.Or(fault, s.secretLack(namespace, source.Name, source.Optional, corev1.KeyToPath{Key: source.Key}))
		}
	}
	return fault
}
