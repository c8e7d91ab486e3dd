package check

import (
	"cmp"
	"context"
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
	missing := func(field, what string) {
		switch {
		case source.Kind == "Secret" && r.AssumeSecrets, source.Kind == "PersistentVolumeClaim" && !r.hasStorage:
			r.warn(e, field, "starts only once this is there: "+what)
		default:
			r.report(e, field, "never starts: "+what)
		}
	}
	object := r.get(ctx, corev1.SchemeGroupVersion.WithKind(source.Kind), e.namespace, source.Name)
	if source.Kind == "Secret" && r.operatorMakes(e.namespace, source.Name) {
		return
	}
	if !object.Exists() {
		namespace := r.get(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"), "", e.namespace)
		if absent := namespace.Get("metadata.annotations").Map()[apiutil.AbsentSourcesAnnotation]; !source.IsIn(absent.Str) {
			missing(field, fmt.Sprintf("%s %q not found", source.Kind, source.Name))
		}
		return
	}
	for _, key := range source.Keys {
		if !object.Get("data."+gjson.Escape(key)).Exists() && !object.Get("binaryData."+gjson.Escape(key)).Exists() {
			if source.Volume == "" {
				field = strings.TrimSuffix(field, "name") + "key"
			}
			missing(field, fmt.Sprintf("%s %q has no key %q", source.Kind, source.Name, key))
		}
	}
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
