package check

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// findMissingSources reports the ConfigMaps, Secrets and PersistentVolumeClaims that a workload's pods would wait for.
func (r *rehearsal) findMissingSources(ctx context.Context, e *entry, spec *corev1.PodSpec) {
	sources := apiutil.PodSources(spec)
	for i, volume := range spec.Volumes {
		fromTemplate := gjson.GetBytes(e.Data, fmt.Sprintf("spec.volumeClaimTemplates.#(metadata.name==%q)", volume.Name)).Exists()
		if claim := volume.PersistentVolumeClaim; claim != nil && !fromTemplate {
			field := fmt.Sprintf("volumes[%d].persistentVolumeClaim.claimName", i)
			sources = append(sources, apiutil.Source{Kind: "PersistentVolumeClaim", Name: claim.ClaimName, Field: field})
		}
	}
	for _, source := range sources {
		if !r.wasRefused("", source.Kind, e.namespace, source.Name) {
			r.checkSource(ctx, e, source)
		}
	}
}

func (r *rehearsal) checkSource(ctx context.Context, e *entry, source apiutil.Source) {
	field := podSpecPath(e) + "." + source.Field
	object := r.get(ctx, corev1.SchemeGroupVersion.WithKind(source.Kind), e.namespace, source.Name)
	if source.Kind == "Secret" && r.operatorMakes(e.namespace, source.Name) {
		return
	}
	if !object.Exists() {
		namespace := r.get(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), "", e.namespace)
		if absent := namespace.Get("metadata.annotations").Map()[apiutil.AbsentSourcesAnnotation]; !source.IsIn(absent.Str) {
			r.reportMissing(e, source, field, fmt.Sprintf("%s %q not found", source.Kind, source.Name))
		}
		return
	}
	if source.Volume == "" {
		field = strings.TrimSuffix(field, "name") + "key"
	}
	for _, key := range source.Keys {
		switch culprit := r.checkedEntry(source.Kind, e.namespace, source.Name); {
		case hasKey(object, key):
		case e.with && culprit != nil && !r.alwaysLacked(culprit, key):
			message := fmt.Sprintf("has no key %q, which %s in --with needs", key, e.object(0).title())
			r.add(finding{entry: culprit, line: culprit.Line("data"), message: message, warning: source.Kind == "Secret" && r.AssumeSecrets})
		case !e.with || !e.IsDump():
			r.reportMissing(e, source, field, fmt.Sprintf("%s %q has no key %q", source.Kind, source.Name, key))
		}
	}
}

func (r *rehearsal) reportMissing(e *entry, source apiutil.Source, field, what string) {
	if source.Kind == "Secret" && r.AssumeSecrets || source.Kind == "PersistentVolumeClaim" && !r.hasStorage {
		r.warn(e, field, "starts only once this is there: "+what)
	} else {
		r.report(e, field, "never starts: "+what)
	}
}

func hasKey(object gjson.Result, key string) bool {
	return slices.ContainsFunc([]string{"data.", "binaryData.", "stringData."}, func(field string) bool {
		return object.Get(field + gjson.Escape(key)).Exists()
	})
}

// alwaysLacked reports a key that is not in the previous version of a ConfigMap or Secret either.
func (r *rehearsal) alwaysLacked(e *entry, key string) bool {
	return slices.ContainsFunc(r.ofKind("", e.Kind), func(previous *entry) bool {
		return previous.with && previous.key() == e.key() && !hasKey(gjson.ParseBytes(previous.Data), key)
	})
}

// findKeysThatDumpsNeed looks at the dumped workloads that stay as they are, for what the checked files take from them.
func (r *rehearsal) findKeysThatDumpsNeed(ctx context.Context) {
	for _, e := range r.entries {
		if !e.with || !e.IsDump() || podSpecPath(e) == "" || len(e.Metadata.OwnerReferences) > 0 || r.latest[e.key()] != nil || !wantsPods(e.Data) {
			continue
		}
		var spec corev1.PodSpec
		_ = json.Unmarshal([]byte(gjson.GetBytes(e.Data, podSpecPath(e)).Raw), &spec) // its restore has said what is wrong with it
		for _, source := range apiutil.PodSources(&spec) {
			if r.checkedEntry(source.Kind, e.namespace, source.Name) != nil {
				r.checkSource(ctx, e, source)
			}
		}
	}
}

// checkedEntry returns the checked manifest that a core object was last written from, or nil.
func (r *rehearsal) checkedEntry(kind, namespace, name string) *entry {
	if e := r.applied[objectKey{schema.GroupKind{Kind: kind}, namespace, name}]; e != nil && !e.with {
		return e
	}
	return nil
}

// wasRefused reports an object that is given, but has a problem of its own.
func (r *rehearsal) wasRefused(group, kind, namespace, name string) bool {
	e := r.latest[objectKey{schema.GroupKind{Group: group, Kind: kind}, namespace, name}]
	return e != nil && e.stored == nil
}

// operatorMakes reports a Secret that a well-known operator would make from one of the entries.
func (r *rehearsal) operatorMakes(namespace, name string) bool {
	makes := func(group, kind, nameField string) bool {
		return slices.ContainsFunc(r.ofKind(group, kind), func(e *entry) bool {
			secret := cmp.Or(gjson.GetBytes(e.Data, nameField).Str, e.Metadata.Name)
			return cmp.Or(e.namespace, r.Namespace) == namespace && secret == name
		})
	}
	return makes("cert-manager.io", "Certificate", "spec.secretName") ||
		makes("external-secrets.io", "ExternalSecret", "spec.target.name") ||
		makes("bitnami.com", "SealedSecret", "spec.template.metadata.name")
}
