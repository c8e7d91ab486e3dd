package manifests

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// A dump is a part of a cluster, and controllers would tidy it away. This file marks its objects so that they leave
// it be, and supply.go adds what it refers to and lacks.

// withoutUnstorable leaves out the kinds that no server stores, and the dumped objects that this one cannot use.
func (l *loader) withoutUnstorable(documents []*Document) []*Document {
	known := sets.New[schema.GroupKind]()
	for kind := range l.resources {
		known.Insert(kind.GroupKind())
	}
	onlyVersion := map[schema.GroupKind]string{}
	for _, d := range documents {
		if d.Kind != crdKind {
			continue
		}
		kind := schema.GroupKind{Group: d.get("spec.group").Str, Kind: d.get("spec.names.kind").Str}
		known.Insert(kind)
		if !l.mapsServices && d.get("spec.conversion.webhook.clientConfig.service").Exists() {
			onlyVersion[kind] = d.get("spec.versions.#(storage==true).name").Str
		}
	}
	reasonToSkip := func(d *Document) string {
		kind := d.GroupVersionKind()
		switch resource, served := l.resources[kind]; {
		case served && resource.Stored == "":
			return "never stored"
		case !d.IsDump():
		case !known.Has(kind.GroupKind()):
			return "no CRD"
		case cmp.Or(onlyVersion[kind.GroupKind()], kind.Version) != kind.Version:
			return "needs its conversion webhook"
		case kind.Group == admissionregistrationv1.GroupName && l.runs("simulated-nodes") &&
			len(d.get("webhooks.#.clientConfig.url").Array()) > 0:
			return "would call the dumped cluster's URL"
		}
		return ""
	}
	skipped := map[string]int{}
	documents = slices.DeleteFunc(slices.Clone(documents), func(d *Document) bool {
		reason := reasonToSkip(d)
		if reason != "" {
			skipped[fmt.Sprintf("%s (%s)", d.GroupVersionKind().GroupKind(), reason)]++
		}
		return reason != ""
	})
	if len(skipped) > 0 {
		l.warnings.Warn("skipped what cannot be stored here", zap.Any("objects", skipped))
	}
	return documents
}

func (d *Document) get(path string) gjson.Result { return gjson.GetBytes(d.Data, path) }

func (d *Document) is(apiVersion, kind string) bool {
	return d.APIVersion == apiVersion && d.Kind == kind
}

// HasPlaceOf reports two documents that were read from the same place, such as one and its marked copy.
func (d *Document) HasPlaceOf(other *Document) bool {
	return d.source == other.source && d.item == other.item
}

func (l *loader) runs(controller string) bool { return slices.Contains(l.controllers, controller) }

// preserve returns the documents as they must be for the controllers not to take the dump apart.
func (l *loader) preserve(ctx context.Context, documents []*Document) ([]*Document, error) {
	supplied, err := l.supply(ctx, documents)
	if err != nil {
		return nil, err
	}
	documents = slices.Concat(documents, supplied)
	absent, err := l.absentOwners(ctx, documents)
	if err != nil {
		return nil, err
	}
	for i, d := range documents {
		labels, annotations := l.marksFor(d)
		var uids []string
		for _, owner := range d.Metadata.OwnerReferences {
			if absent.Has(owner.UID) {
				uids = append(uids, string(owner.UID))
			}
		}
		if uids != nil {
			annotations[apiutil.AbsentOwnersAnnotation] = strings.Join(uids, ",")
		}
		if len(labels)+len(annotations) == 0 {
			continue
		}
		if documents[i], err = d.with(labels, annotations); err != nil {
			return nil, d.blame(err)
		}
	}
	return documents, nil
}

// absentOwners returns the uids of the owners that are neither in the load nor stored.
func (l *loader) absentOwners(ctx context.Context, documents []*Document) (sets.Set[types.UID], error) {
	absent, seen := sets.New[types.UID](), sets.New[types.UID]()
	for _, d := range documents {
		for _, owner := range d.Metadata.OwnerReferences {
			if !l.runs("garbagecollector") || l.uids[owner.UID] != "" || seen.Has(owner.UID) {
				continue
			}
			seen.Insert(owner.UID)
			stored, err := l.stored(ctx, owner.APIVersion, owner.Kind, d.Metadata.Namespace, owner.Name)
			if err != nil {
				return nil, d.blame(err)
			}
			if stored.Get("metadata.uid").Str != string(owner.UID) {
				absent.Insert(owner.UID)
			}
		}
	}
	if len(absent) > 0 {
		l.warnings.Info("some owners are not in the load; what they own is kept", zap.Int("owners", len(absent)))
	}
	return absent, nil
}

// stored returns an object that may not exist, and whose kind may not be served.
func (l *loader) stored(ctx context.Context, apiVersion, kind, namespace, name string) (gjson.Result, error) {
	d := &Document{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind}}
	d.Metadata.Namespace, d.Metadata.Name = namespace, name
	request, served := l.request(d)
	if !served || name == "" || len(content.IsPathSegmentName(name)) > 0 {
		return gjson.Result{}, nil
	}
	return l.get(ctx, request)
}

// marksFor returns what has a dumped object simulated, in the state in which it was dumped.
func (l *loader) marksFor(d *Document) (labels, annotations map[string]string) {
	labels, annotations = map[string]string{}, map[string]string{}
	condition := func(name string) string { return d.get(`status.conditions.#(type=="` + name + `").status`).Str }
	switch {
	case !d.IsDump():
	case d.is("storage.k8s.io/v1", "StorageClass") && l.runs("simulated-provisioner"):
		labels[apiutil.SimulatedLabel] = "true"
	case d.Kind == "HorizontalPodAutoscaler" && l.runs("horizontalpodautoscaling"):
		annotations[apiutil.NoScaleDownAnnotation] = "true"
	case d.is("v1", "Node") && l.runs("simulated-nodes"):
		labels[apiutil.SimulatedLabel] = "true"
		if ready := condition("Ready"); ready == "False" || ready == "Unknown" {
			annotations["mini-apiserver.io/stopped"] = "true"
		}
	case d.is("v1", "Pod") && l.runs("simulated-nodes"):
		phase := d.get("status.phase").Str
		// A PodDisruptionBudget counts ready pods, so one that was unhealthy must not recover.
		if (phase == "Running" || phase == "Pending") && condition("ContainersReady") == "False" {
			annotations["mini-apiserver.io/ready"] = "false"
		}
		if phase == "Running" && d.get(`metadata.ownerReferences.#(kind=="Job")`).Exists() {
			annotations["mini-apiserver.io/run-for"] = "forever"
		}
	}
	return labels, annotations
}

// markAbsentSources lists in each namespace the Secrets and ConfigMaps that its pods had and the dump lacks,
// so that the next ones start. Empty stand-ins would be in the way of the real ones: a Secret's type cannot change.
func (l *loader) markAbsentSources(ctx context.Context, documents []*Document) error {
	needed, dumped := map[string]sets.Set[identity]{}, dumpedKinds(documents)
	for _, d := range documents {
		if !l.runs("simulated-nodes") {
			break
		}
		spec, isRunning := soundSpec(d)
		for _, source := range apiutil.PodSources(spec) {
			if !isRunning && dumped.Has(source.Kind) {
				continue
			}
			if needed[d.namespace()] == nil {
				needed[d.namespace()] = sets.New[identity]()
			}
			needed[d.namespace()].Insert(identity{source.Kind, d.namespace(), source.Name})
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(needed)) {
		absent := sets.New[string]()
		for source := range needed[namespace] {
			stored, err := l.stored(ctx, "v1", source.kind, namespace, source.name)
			if err != nil {
				return err
			}
			if !stored.Exists() {
				absent.Insert(source.kind + "/" + source.name)
			}
		}
		if err := l.addAbsentSources(ctx, namespace, absent); err != nil {
			return fmt.Errorf("namespace %q: %w", namespace, err)
		}
	}
	return nil
}

func (l *loader) addAbsentSources(ctx context.Context, namespace string, absent sets.Set[string]) error {
	request := newRequest(corev1.SchemeGroupVersion.WithResource("namespaces"), "")
	request.Name = namespace
	stored, err := l.get(ctx, request)
	if err != nil || len(absent) == 0 {
		return err
	}
	if earlier := stored.Get("metadata.annotations").Map()[apiutil.AbsentSourcesAnnotation].Str; earlier != "" {
		absent.Insert(strings.Split(earlier, ",")...)
	}
	annotations := map[string]string{apiutil.AbsentSourcesAnnotation: strings.Join(sets.List(absent), ",")}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": annotations}})
	if err != nil {
		return err
	}
	body := registry.Body{MediaType: string(types.MergePatchType), Data: patch}
	_, err = l.registry.Patch(ctx, request, body, metav1.PatchOptions{})
	return err
}

func dumpedKinds(documents []*Document) sets.Set[string] {
	kinds := sets.New[string]()
	for _, d := range documents {
		if d.IsDump() {
			kinds.Insert(d.Kind)
		}
	}
	return kinds
}

// soundSpec returns the pod spec of a dumped pod or workload, unless it may be stuck for want of something that it names.
// For any other document it is empty. A spec that is running proves that all of that was there. Of an idle one that
// can only be assumed, for the kinds that the dump leaves out altogether.
func soundSpec(d *Document) (spec *corev1.PodSpec, isRunning bool) {
	path, isIdle := "spec.template.spec", false
	switch {
	case !d.IsDump():
	case d.is("v1", "Pod"):
		phase := d.get("status.phase").Str
		path, isRunning, isIdle = "spec", phase == "Running", phase != "Pending" || d.get("spec.nodeName").Str == ""
	case d.is("batch/v1", "CronJob"):
		path, isIdle = "spec.jobTemplate.spec.template.spec", true
	case d.is("batch/v1", "Job"):
		isRunning, isIdle = d.get("status.ready").Int() > 0, d.get("status.active").Int() == 0
	case d.APIVersion == "apps/v1" || d.is("v1", "ReplicationController"):
		isRunning = d.get("status.readyReplicas").Int()+d.get("status.numberReady").Int() > 0
		isRetired := d.Kind == "ReplicaSet" && len(d.Metadata.OwnerReferences) > 0
		isIdle = !isRetired && (d.get("spec.replicas").Raw == "0" || d.get("status.desiredNumberScheduled").Raw == "0")
	}
	spec = &corev1.PodSpec{}
	if isRunning || isIdle {
		_ = json.Unmarshal([]byte(d.get(path).Raw), spec) // the document's own write says what is wrong with it
	}
	return spec, isRunning
}

// with returns a copy of a document that has these labels and annotations, unless a user has set their keys.
func (d *Document) with(labels, annotations map[string]string) (_ *Document, err error) {
	var object unstructured.Unstructured
	if err := utiljson.Unmarshal(d.Data, &object.Object); err != nil {
		return nil, err
	}
	for field, added := range map[string]map[string]string{"labels": labels, "annotations": annotations} {
		own, _, err := unstructured.NestedNullCoercingStringMap(object.Object, "metadata", field)
		if err != nil {
			return nil, err
		}
		delete(own, apiutil.AbsentOwnersAnnotation) // from an earlier load
		maps.Copy(added, own)
		if len(added) > 0 {
			if err := unstructured.SetNestedStringMap(object.Object, added, "metadata", field); err != nil {
				return nil, err
			}
		}
	}
	marked := *d
	marked.Data, err = json.Marshal(object.Object)
	return &marked, err
}
