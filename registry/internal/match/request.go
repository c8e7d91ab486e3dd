package match

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/google/cel-go/common/types"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"

	rbac "github.com/mini-apiserver/mini-apiserver/registry/internal/authorizer"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Request is a write as a webhook or a policy sees it, in the version that its rules name.
type Request struct {
	*admission.VersionedAttributes
	Write *kind.Write
	// As is the kind of Object and Old. It is nil for the body of a subresource, such as a Scale.
	As *kind.Kind
	// Object and Old are nil where the operation has none.
	Object, Old kind.Object
	// Matched is the resource that the rules named.
	Matched schema.GroupVersionResource
}

// NewRequest shows a write as a kind that [Criteria.Match] has returned.
func NewRequest(w *kind.Write, as *kind.Kind) (*Request, error) {
	r := &Request{Write: w, Matched: as.Resource()}
	attributes := Attributes(w)
	shown := attributes.GetKind()
	if shown == w.Kind.GVK {
		r.As, shown = as, as.GVK
	}
	var objectErr, oldErr error
	r.Object, objectErr = r.convert(w.Object)
	r.Old, oldErr = r.convert(w.Old)
	r.VersionedAttributes = &admission.VersionedAttributes{
		Attributes:         attributes,
		VersionedKind:      shown,
		VersionedObject:    admission.NewLazyObject(r.Object),
		VersionedOldObject: admission.NewLazyObject(r.Old),
	}
	return r, cmp.Or(objectErr, oldErr)
}

// Attributes describes a write to the admission library.
func Attributes(w *kind.Write) admission.Attributes {
	sent := w.Kind.GVK
	if w.Object != nil {
		sent = w.Object.GetObjectKind().GroupVersionKind()
	}
	caller := &user.DefaultInfo{Name: w.User.Username, UID: w.User.UID, Groups: w.User.Groups, Extra: map[string][]string{}}
	for key, values := range w.User.Extra {
		caller.Extra[key] = values
	}
	var options runtime.Object
	if w.Options != nil {
		options = w.Options.DeepCopyObject()
		options.GetObjectKind().SetGroupVersionKind(metav1.SchemeGroupVersion.WithKind(reflect.TypeOf(options).Elem().Name()))
	}
	return admission.NewAttributesRecord(w.Object, w.Old, sent, NamespaceOf(w), nameOf(w), w.Kind.Resource(),
		w.Subresource, admission.Operation(w.Operation), options, w.DryRun, caller)
}

func (r *Request) convert(object kind.Object) (kind.Object, error) {
	if object == nil || r.As == nil {
		return object, nil
	}
	return r.Write.Cluster.Convert(r.Write.Context, object, r.Write.Kind, r.As)
}

// Review returns the request of an AdmissionReview, without its uid and objects.
func (r *Request) Review() *admissionv1.AdmissionRequest { return r.reviewOf(r.Matched) }

func (r *Request) reviewOf(resource schema.GroupVersionResource) *admissionv1.AdmissionRequest {
	shown := metav1.GroupVersionKind(r.VersionedKind)
	return admissioncel.CreateAdmissionRequest(r.Attributes, metav1.GroupVersionResource(resource), shown)
}

// Meets reports whether all match conditions hold. One that is false settles it, even if others fail.
// Otherwise a failure is an error, for the failure policy to judge. params may be nil.
func (r *Request) Meets(conditions []expression.Program, params runtime.Object) (bool, error) {
	if len(conditions) == 0 {
		return true, nil
	}
	// As in Kubernetes, they see no namespaceObject, and the resource that the client named.
	bindings := admissioncel.OptionalVariableBindings{VersionedParams: params, Authorizer: r}
	results, _, err := admissioncel.NewCondition(conditions).ForInput(r.Write.Context, r.VersionedAttributes,
		r.reviewOf(r.GetResource()), bindings, nil, celconfig.RuntimeCELCostBudgetMatchConditions)
	errs := []error{err}
	for _, result := range results {
		if result.EvalResult == types.False {
			return false, nil
		}
		errs = append(errs, result.Error)
	}
	if err := utilerrors.NewAggregate(errs); err != nil {
		return false, err
	}
	return true, nil
}

// Authorize answers an expression's access check.
func (r *Request) Authorize(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	allowed, reason := rbac.Decide(r.Write.Cluster, kind.Access{
		User: authenticationv1.UserInfo{Username: asked.GetUser().GetName(), Groups: asked.GetUser().GetGroups()},
		Verb: asked.GetVerb(), Group: asked.GetAPIGroup(), Resource: asked.GetResource(), Subresource: asked.GetSubresource(),
		Namespace: asked.GetNamespace(), Name: asked.GetName(), Path: asked.GetPath(),
	})
	if allowed {
		return authorizer.DecisionAllow, reason, nil
	}
	return authorizer.DecisionNoOpinion, reason, nil
}

// Type returns the type of the request's objects.
func (r *Request) Type() kind.Type {
	if r.As != nil {
		return r.As.Type
	}
	body := r.Write.Kind.Subresource(r.Write.Subresource).Body
	body.GVK = r.VersionedKind
	body.GoType = reflect.TypeOf(r.Object).Elem()
	body.New = func() kind.Object { return reflect.New(body.GoType).Interface().(kind.Object) }
	return body
}

// KindAfterPatch fills in what a patch has removed of an object's apiVersion and kind. A custom resource needs both.
func (r *Request) KindAfterPatch(left schema.GroupVersionKind) schema.GroupVersionKind {
	if r.As != nil && r.As.Custom != nil {
		return left
	}
	return cmp.Or(left.GroupVersion(), r.VersionedKind.GroupVersion()).WithKind(cmp.Or(left.Kind, r.VersionedKind.Kind))
}

// Normalize returns an object that the named mutator has made, pruned, defaulted and in the client's version.
// as is the object's kind, or nil for the body of a subresource.
func (r *Request) Normalize(object kind.Object, as *kind.Kind, mutator string) (kind.Object, error) {
	w, body := r.Write, r.Type()
	if as != nil {
		body = as.Type
	}
	if custom, ok := object.(*unstructured.Unstructured); ok {
		if _, err := as.Custom.Prune(custom); err != nil {
			return nil, err
		}
	}
	object.GetObjectKind().SetGroupVersionKind(body.GVK)
	if body.Default != nil {
		body.Default(object)
	}
	if err := managedfields.ValidateManagedFields(object.GetManagedFields()); err != nil {
		object.SetManagedFields(w.Object.GetManagedFields())
		w.Warn(fmt.Sprintf(".metadata.managedFields was in an invalid state after admission by %q, and was put back: %v", mutator, err))
	}
	if as == nil {
		return object, nil
	}
	return w.Cluster.Convert(w.Context, object, as, w.Kind)
}
