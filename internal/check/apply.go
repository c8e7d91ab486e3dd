package check

import (
	"cmp"
	"context"
	"encoding/json"
	"runtime"
	"slices"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// The order in which objects are applied, so that the order of the files does not matter.
const (
	crdStage = iota
	policyStage
	namespaceStage
	accountStage
	settingsStage // what admission and pods read
	workloadStage
)

const policyGroup = "admissionregistration.k8s.io"

func stageOf(e *entry, paramKinds []string) int {
	switch {
	case e.is("apiextensions.k8s.io", "CustomResourceDefinition"):
		return crdStage
	case e.GroupVersionKind().Group == policyGroup:
		return policyStage
	case e.is("", "Namespace"):
		return namespaceStage
	case e.is("", "ServiceAccount") || e.is("", "ConfigMap") || slices.Contains(paramKinds, e.Kind):
		return accountStage
	case slices.Contains([]string{
		"Secret", "LimitRange", "ResourceQuota", "PriorityClass", "RuntimeClass", "StorageClass", "IngressClass", "Node", "PersistentVolume",
	}, e.Kind):
		return settingsStage
	}
	return workloadStage
}

// applyAll applies entries stage by stage, and lets the controllers settle.
func (r *rehearsal) applyAll(ctx context.Context, entries []*entry) error {
	var paramKinds []string
	for _, e := range r.entries {
		if e.GroupVersionKind().Group == policyGroup {
			paramKinds = append(paramKinds, gjson.GetBytes(e.Data, "spec.paramKind.kind").Str)
		}
	}
	var stages [workloadStage + 1][]*entry
	for _, e := range entries {
		stage := stageOf(e, paramKinds)
		stages[stage] = append(stages[stage], e)
	}

	r.applyCRDs(ctx, stages[crdStage])
	r.discover()
	for _, e := range slices.Concat(stages[policyStage], stages[namespaceStage]) {
		r.apply(ctx, e)
	}
	for _, stage := range stages[accountStage:] {
		for _, e := range stage {
			r.ensureNamespace(ctx, e)
		}
	}
	for _, stage := range stages[accountStage:] {
		if err := r.settle(ctx); err != nil {
			return err
		}
		for _, e := range stage {
			r.apply(ctx, e)
			// What is scarce goes to the workloads in the order of the files, so that each run blames the same one.
			if (r.hasQuota || r.hasNodes) && podSpecPath(e) != "" {
				if err := r.settle(ctx); err != nil {
					return err
				}
			}
		}
	}
	return r.settle(ctx)
}

// applyCRDs applies side by side what is costly to validate. Only a CRD that is given again waits its turn.
func (r *rehearsal) applyCRDs(ctx context.Context, crds []*entry) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	started := map[string]bool{}
	for _, e := range crds {
		if started[e.Metadata.Name] {
			_ = group.Wait() // errors become findings
		}
		started[e.Metadata.Name] = true
		group.Go(func() error {
			r.apply(ctx, e)
			return nil
		})
	}
	_ = group.Wait()
}

// judges are the admission plugins that only refuse. What the cluster has already is not theirs to judge.
var judges = []string{"ValidatingAdmissionPolicy", "PodSecurity", "ResourceQuota"}

func newRequest(resource schema.GroupVersionResource, namespace, name string) registry.Request {
	return registry.Request{
		Resource: resource, Namespace: namespace, Name: name, Manager: "kubectl-client-side-apply",
		User: authenticationv1.UserInfo{Username: "kubernetes-admin", Groups: []string{user.SystemPrivilegedGroup, user.AllAuthenticated}},
	}
}

func (r *rehearsal) ensureNamespace(ctx context.Context, e *entry) {
	if !r.resources[e.GroupVersionKind()].Namespaced || r.namespaces[e.namespace] {
		return
	}
	r.namespaces[e.namespace] = true
	request := newRequest(corev1.SchemeGroupVersion.WithResource("namespaces"), "", "")
	request.DisabledAdmission = judges
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: e.namespace}}
	_, err := r.cluster.Registry.Create(ctx, request, registry.Body{Object: namespace}, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) && r.latest[objectKey{schema.GroupKind{Kind: "Namespace"}, "", e.namespace}] == nil {
		r.refuse(e, "metadata.namespace", err.Error())
	}
}

// apply does with an entry what kubectl apply would.
func (r *rehearsal) apply(ctx context.Context, e *entry) {
	resource, served := r.resources[e.GroupVersionKind()]
	if served && e.with && resource.Stored == "" { // such as a dump's ComponentStatus, which has no uid
		return
	}
	if served && !resource.Namespaced {
		e.namespace = ""
	}
	r.mu.Lock()
	previous := r.applied[e.key()]
	r.latest[e.key()] = e
	r.mu.Unlock()
	if !served {
		r.explainUnserved(e)
		return
	}

	request := newRequest(resource.GroupVersion.WithResource(resource.Name), e.namespace, e.Metadata.Name)
	request.Warn = func(text string) { r.explainWarning(e, text) }
	if e.with {
		request.DisabledAdmission = judges
	}
	response, err := r.write(ctx, request, e, previous)
	if err == nil && callsConversionWebhook(e) { // now that its settings have been validated
		response, err = r.cluster.Registry.Patch(ctx, request,
			registry.Body{MediaType: string(types.MergePatchType), Data: []byte(withoutConversion)}, metav1.PatchOptions{})
	}
	if err != nil {
		r.explainRefusal(e, err)
		return
	}
	if response.Status == nil {
		e.stored = &response.Object
	}
	r.mu.Lock()
	r.applied[e.key()] = e
	r.mu.Unlock()
}

// Merge patches by which nothing outside is needed.
const (
	withoutConversion = `{"spec": {"conversion": {"strategy": "None", "webhook": null}}}`
	simulated         = `{"metadata": {"labels": {"` + apiutil.SimulatedLabel + `": "true"}}}`
)

func callsConversionWebhook(e *entry) bool {
	return stageOf(e, nil) == crdStage && gjson.GetBytes(e.Data, "spec.conversion.strategy").Str == "Webhook"
}

// manifest returns what is sent for an entry.
func (e *entry) manifest() []byte {
	data := e.Data
	if e.with && e.is("", "Node") || e.is("storage.k8s.io", "StorageClass") {
		data = merge(data, simulated)
	}
	if e.IsDump() || gjson.GetBytes(data, "metadata.resourceVersion").Exists() {
		data = merge(data, `{"metadata": {"uid": null, "resourceVersion": null, "creationTimestamp": null, "managedFields": null}}`)
	}
	return data
}

// merge leaves data that cannot be patched as it is, for the cluster to refuse.
func merge(data []byte, patch string) []byte {
	if merged, err := jsonpatch.MergePatch(data, []byte(patch)); err == nil {
		return merged
	}
	return data
}

// write creates an object, or sends the three-way patch from the previous manifest.
func (r *rehearsal) write(ctx context.Context, request registry.Request, e, previous *entry) (registry.Response, error) {
	api, data := r.cluster.Registry, e.manifest()
	create := func(options metav1.CreateOptions) (registry.Response, error) {
		request.Name = ""
		return api.Create(ctx, request, registry.Body{Data: data}, options)
	}
	current, err := api.Get(ctx, request, metav1.GetOptions{})
	if err != nil {
		return create(metav1.CreateOptions{})
	}
	live := current.Object.AppendJSON(nil)
	if isRecreated(e, previous, live) {
		if err := r.remove(ctx, request, current.Object); err != nil {
			return registry.Response{}, err
		}
		return create(metav1.CreateOptions{})
	}
	var original []byte
	if previous != nil && !previous.IsDump() {
		original = previous.Data
	} else if applied := gjson.GetBytes(live, "metadata.annotations").Map()[corev1.LastAppliedConfigAnnotation].Str; json.Valid([]byte(applied)) {
		original = []byte(applied)
	}
	if original != nil { // kubectl always fills the namespace in, so a patch never removes it
		original = merge(original, `{"metadata": {"namespace": null}}`)
	}

	body := registry.Body{MediaType: string(types.MergePatchType)}
	if api.IsBuiltIn(request.Resource) {
		body.MediaType = string(types.StrategicMergePatchType)
		body.Data, err = strategicPatch(original, data, live, current.Object)
	} else {
		body.Data, err = jsonmergepatch.CreateThreeWayJSONMergePatch(original, data, live)
	}
	if err != nil { // its words hold the whole object, and the cluster's own are better
		_, invalid := create(metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if apierrors.IsAlreadyExists(invalid) {
			invalid = nil
		}
		return registry.Response{}, cmp.Or[error](invalid, apierrors.NewBadRequest("kubectl could not make a patch from the stored object"))
	}
	return api.Patch(ctx, request, body, metav1.PatchOptions{})
}

func strategicPatch(original, modified, live []byte, object registry.Object) ([]byte, error) {
	typed, err := object.Decode()
	if err != nil {
		return nil, err
	}
	patchMeta, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, err
	}
	return strategicpatch.CreateThreeWayMergePatch(original, modified, live, patchMeta, true)
}
