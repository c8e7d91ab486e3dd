package manifests

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
	"go.uber.org/zap"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

const fieldManager = "mini-apiserver-load"

func (l *loader) discover() {
	l.resources, l.hasStatus = map[schema.GroupVersionKind]registry.Resource{}, map[schema.GroupVersionResource]bool{}
	for _, resource := range l.registry.Resources() {
		if plural, subresource, _ := strings.Cut(resource.Name, "/"); subresource == "" {
			l.resources[resource.GroupVersion.WithKind(resource.Kind)] = resource
		} else if subresource == "status" {
			l.hasStatus[resource.GroupVersion.WithResource(plural)] = true
		}
	}
}

func newRequest(resource schema.GroupVersionResource, namespace string) registry.Request {
	return registry.Request{
		Resource: resource, Namespace: namespace, Manager: fieldManager,
		User: authenticationv1.UserInfo{Username: user.APIServerUser, Groups: []string{user.SystemPrivilegedGroup}},
		// A webhook's server usually waits for this one, and would be told of every object twice.
		DisabledAdmission: []string{"MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"},
	}
}

func (l *loader) request(d *Document) (request registry.Request, served bool) {
	resource, served := l.resources[d.GroupVersionKind()]
	request = newRequest(resource.GroupVersion.WithResource(resource.Name), "")
	request.Name, request.Warn = d.Metadata.Name, func(text string) { l.warn(d, text) }
	if resource.Namespaced {
		request.Namespace = d.namespace()
	}
	if l.hasQuota[request.Namespace] { // the first load wrote the quota last, so a second must not be held to it
		request.DisabledAdmission = append(request.DisabledAdmission, "ResourceQuota")
	}
	if l.hasPolicy { // or the result would depend on which write came first
		request.DisabledAdmission = append(request.DisabledAdmission, "MutatingAdmissionPolicy", "ValidatingAdmissionPolicy")
	}
	return request, served
}

// warn gives a warning about dumped objects only once, since thousands may earn the same.
func (l *loader) warn(d *Document, text string) {
	if _, repeated := l.warned.LoadOrStore(text, nil); !repeated || !d.IsDump() {
		l.warnings.Warn(text, zap.String("at", d.place()))
	}
}

// prepareNamespaces makes the namespaces that a dump left out, and the accounts that new pods need.
func (l *loader) prepareNamespaces(ctx context.Context, batch []*Document) error {
	made := map[identity]bool{}
	ensure := func(resource string, object interface {
		metav1.Object
		runtime.Object
	}) error {
		id := identity{resource, object.GetNamespace(), object.GetName()}
		if made[id] {
			return nil
		}
		made[id] = true
		request := newRequest(corev1.SchemeGroupVersion.WithResource(resource), id.namespace)
		if _, err := l.registry.Create(ctx, request, registry.Body{Object: object}, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
			return err
		}
		return nil
	}
	for _, d := range batch {
		var err error
		if request, _ := l.request(d); d.IsDump() && request.Namespace != "" {
			err = ensure("namespaces", &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: request.Namespace}})
		} else if l.needsAccounts && request.Resource == corev1.SchemeGroupVersion.WithResource("pods") {
			err = ensure("serviceaccounts", &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: "default"}})
		}
		if err != nil {
			return d.blame(err)
		}
	}
	return nil
}

func (l *loader) write(ctx context.Context, d *Document) error {
	request, served := l.request(d)
	if !served {
		return fmt.Errorf("no such kind is served in %q, and no definition in the load adds it", d.APIVersion)
	}
	stored, err := l.get(ctx, request)
	if err != nil {
		return err
	}
	if isTerminating(stored) {
		request.Warn("not loaded, as the object is being deleted")
		return nil
	}
	var object unstructured.Unstructured
	if err := codec.Pick(d.Data, &object.Object); err != nil {
		return err
	}
	object.SetGroupVersionKind(d.GroupVersionKind())
	object.SetNamespace(request.Namespace)
	object.SetResourceVersion("")
	l.relink(object.Object)
	if d.Kind == crdKind {
		delete(object.Object, "status") // it says what a server serves, which is for this one to say
	}
	if d.IsDump() && d.is("v1", "Pod") { // what kubectl debug has left, which no create takes
		unstructured.RemoveNestedField(object.Object, "spec", "ephemeralContainers")
		unstructured.RemoveNestedField(object.Object, "status", "ephemeralContainerStatuses")
	}

	send := func() error {
		if d.IsDump() && !stored.Exists() {
			return l.restore(ctx, request, object.Object, false)
		}
		return l.apply(ctx, request, object.Object, !stored.Exists(), true)
	}
	for err = send(); d.IsDump() && d.is("v1", "Service") && dropRefusedAllocation(object.Object, err); err = send() {
		request.Warn("a Service whose dumped cluster IP or node ports cannot be had here gets others")
	}
	if stored.Exists() && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)) &&
		l.hasDiverged(ctx, d, request, object.Object, stored) {
		request.Warn("the stored object stays as it is, having changed in ways that cannot be undone: " + err.Error())
		return nil
	}
	return err
}

// dropRefusedAllocation removes a Service's addresses or its node ports if the error is about them, since the dumped
// cluster's ranges may differ from ours. It reports whether that changed the Service.
func dropRefusedAllocation(service map[string]any, err error) (dropped bool) {
	drop := func(from any, names ...string) {
		fields, _ := from.(map[string]any)
		for _, name := range names {
			if value, has := fields[name]; has && value != corev1.ClusterIPNone {
				delete(fields, name)
				dropped = true
			}
		}
	}
	spec, _ := service["spec"].(map[string]any)
	switch cause, _ := apierrors.StatusCause(err, metav1.CauseTypeFieldValueInvalid); {
	case strings.HasPrefix(cause.Field, "spec.clusterIP"), strings.HasPrefix(cause.Field, "spec.ipFamil"):
		drop(spec, "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy")
	case strings.HasSuffix(strings.ToLower(cause.Field), "nodeport"):
		drop(spec, "healthCheckNodePort")
		ports, _ := spec["ports"].([]any)
		for _, port := range ports {
			drop(port, "nodePort")
		}
	}
	return dropped
}

func (l *loader) restore(ctx context.Context, request registry.Request, object map[string]any, dryRun bool) error {
	data, err := codec.Marshal(&object)
	if err != nil {
		return err
	}
	request.Name, request.Restore = "", true
	options := metav1.CreateOptions{FieldValidation: metav1.FieldValidationStrict}
	if dryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	_, err = l.registry.Create(ctx, request, registry.Body{Data: data}, options)
	return err
}

// apply writes a status only for a new object: an older one may have moved on from it.
func (l *loader) apply(ctx context.Context, request registry.Request, object map[string]any, isNew, force bool) error {
	for _, name := range []string{"uid", "managedFields", "creationTimestamp", "generation", "deletionTimestamp", "deletionGracePeriodSeconds"} {
		unstructured.RemoveNestedField(object, "metadata", name)
	}
	var status map[string]any
	if l.hasStatus[request.Resource] {
		if status, _ = object["status"].(map[string]any); status != nil {
			delete(object, "status")
		}
	}
	patch := func(patchType types.PatchType, content map[string]any, force *bool) error {
		data, err := codec.Marshal(&content)
		if err != nil {
			return err
		}
		_, err = l.registry.Patch(ctx, request, registry.Body{MediaType: string(patchType), Data: data},
			metav1.PatchOptions{FieldManager: fieldManager, Force: force, FieldValidation: metav1.FieldValidationStrict})
		return err
	}
	if err := patch(types.ApplyYAMLPatchType, object, &force); err != nil || !isNew || len(status) == 0 {
		return err
	}
	request.Subresource = "status"
	return patch(types.MergePatchType, map[string]any{"status": status}, nil)
}

// resumeDeletion deletes an object that was dumped on its way out. Its finalizers hold it as they did.
func (l *loader) resumeDeletion(ctx context.Context, d *Document) error {
	if d.Metadata.DeletionTimestamp == nil || !d.IsDump() {
		return nil
	}
	request, _ := l.request(d)
	request.Warn = nil
	options := *metav1.NewPreconditionDeleteOptions(string(d.Metadata.UID)) // it may have been made again since
	if !slices.ContainsFunc(gjson.GetBytes(d.Data, "metadata.finalizers").Array(), func(name gjson.Result) bool {
		return name.Str == metav1.FinalizerOrphanDependents || name.Str == metav1.FinalizerDeleteDependents
	}) {
		options.PropagationPolicy = new(metav1.DeletePropagationBackground) // some kinds orphan by default
	}
	if _, err := l.registry.Delete(ctx, request, options); !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return err
	}
	return nil
}
