package simulator

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// sources checks that the ConfigMaps and Secrets that a pod needs exist. As on a cluster, it does not start until they do.
type sources struct {
	configMaps *loop.Cache[*corev1.ConfigMap]
	secrets    *loop.Cache[*corev1.Secret]
	namespaces *loop.Cache[*corev1.Namespace]
	// assumeSecrets takes every Secret, and every key of one, to be there.
	assumeSecrets bool
}

func newSources(mgr *loop.Manager, pods *loop.Cache[*corev1.Pod], queue *loop.Queue[loop.Key]) *sources {
	s := &sources{
		configMaps: loop.Watch[*corev1.ConfigMap](mgr), secrets: loop.Watch[*corev1.Secret](mgr),
		namespaces: loop.Watch[*corev1.Namespace](mgr), assumeSecrets: mgr.AssumeSecrets,
	}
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

// missing says which of the sources, or of their keys, is the first that does not exist, or returns "".
func (s *sources) missing(namespace string, needed []apiutil.Source) string {
	for _, source := range needed {
		key := loop.Key{Namespace: namespace, Name: source.Name}
		has := s.keysOf(source.Kind, key)
		if source.Kind == "Secret" && s.assumeSecrets || has == nil && s.wasAbsentFromDump(namespace, source) {
			continue
		}
		if has == nil {
			return fmt.Sprintf("%s %q not found", strings.ToLower(source.Kind), source.Name)
		}
		for _, item := range source.Keys {
			if !has(item) {
				return fmt.Sprintf("couldn't find key %s in %s %s", item, source.Kind, key)
			}
		}
	}
	return ""
}

// keysOf returns a test for the keys of a Secret or a ConfigMap, or nil if there is no such object.
func (s *sources) keysOf(kind string, name loop.Key) func(string) bool {
	if secret := s.secrets.Get(name); kind == "Secret" && secret != nil {
		return func(key string) bool { return hasKey(secret.Data, key) }
	}
	if configMap := s.configMaps.Get(name); kind == "ConfigMap" && configMap != nil {
		return func(key string) bool { return hasKey(configMap.Data, key) || hasKey(configMap.BinaryData, key) }
	}
	return nil
}

func (s *sources) wasAbsentFromDump(namespace string, source apiutil.Source) bool {
	annotations := apiutil.Deref(s.namespaces.Get(loop.Key{Name: namespace})).Annotations
	return source.IsIn(annotations[apiutil.AbsentSourcesAnnotation])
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
	for _, source := range apiutil.VolumeSources(&pod.Spec) {
		if missing := s.missing(pod.Namespace, []apiutil.Source{source}); missing != "" {
			return fmt.Sprintf("MountVolume.SetUp failed for volume %q : %s", source.Volume, missing)
		}
	}
	return ""
}
