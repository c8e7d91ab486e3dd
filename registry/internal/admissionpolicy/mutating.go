package admissionpolicy

import (
	"errors"
	"fmt"
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	"k8s.io/apiserver/pkg/admission/plugin/policy/mutating/patch"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// Mutating returns the plugin that applies MutatingAdmissionPolicies.
func Mutating() kind.Plugin {
	stored := mutatingSource()
	return kind.Plugin{Name: "MutatingAdmissionPolicy", Mutate: func(w *kind.Write) error {
		if !w.Cluster.Settings().Profile.Enabled("MutatingAdmissionPolicy") {
			return nil
		}
		return mutate(w, stored.invocations(w))
	}}
}

// reinvocable holds the invocations that run again in the second round. As in Kubernetes, they do so whether or not
// anything else has changed the object.
type reinvocable []string

func (in invocation) key() string {
	key := in.String()
	if params, ok := in.params.(kind.Object); ok {
		key += params.GetNamespace() + "/" + params.GetName()
	}
	return key
}

// mutate goes on after an error, so that the denial lists all of them.
func mutate(w *kind.Write, invocations []invocation) error {
	if len(invocations) == 0 {
		return nil
	}
	namespace, err := match.Namespace(w.Cluster, w.Namespace)
	if err != nil {
		return err
	}
	var denial *apierrors.StatusError
	fail := func(in invocation, err error) {
		if !in.policy.ignoresFailure() {
			denial = in.addCause(denial, w, err)
		}
	}
	for _, in := range invocations {
		if in.misconfigured != nil {
			fail(in, in.misconfigured)
		}
	}
	for _, in := range slices.DeleteFunc(invocations, func(in invocation) bool { return in.misconfigured != nil }) {
		for _, err := range in.mutate(w, namespace) {
			if status := (*apierrors.StatusError)(nil); errors.As(err, &status) {
				return err // no failure policy covers it
			}
			fail(in, err)
		}
	}
	if denial != nil {
		return denial
	}
	return nil
}

func (in invocation) addCause(denial *apierrors.StatusError, w *kind.Write, cause error) *apierrors.StatusError {
	message := fmt.Sprintf("policy %s denied request: %v", in, cause)
	if in.binding == nil {
		message = fmt.Sprintf("policy %q denied request: %v", in.policy.name, cause)
	}
	if denial != nil {
		denial.ErrStatus.Details.Causes = append(denial.ErrStatus.Details.Causes, metav1.StatusCause{Message: message})
		return denial
	}
	denial = forbidden(w, message)
	denial.ErrStatus.Message = message
	if in.misconfigured == nil {
		denial.ErrStatus.Reason = metav1.StatusReasonInvalid // though the code stays 403
	}
	return denial
}

// mutate applies the policy's mutations in turn, and returns the errors of those that failed.
func (in invocation) mutate(w *kind.Write, namespace *corev1.Namespace) (errs []error) {
	r, err := match.NewRequest(w, in.as)
	if err != nil {
		return []error{err}
	}
	if met, err := r.Meets(in.policy.programs().conditions, in.params); err != nil {
		return []error{err}
	} else if !met || w.Object == nil {
		return nil
	}
	again := kind.ReinvocationState[reinvocable](w)
	if w.Reinvocation.Begun && !slices.Contains(*again, in.key()) {
		return nil
	}
	if in.policy.reinvoked {
		*again = append(*again, in.key())
	}
	for i := range in.policy.mutations {
		if patched, err := in.apply(w, i, namespace); err != nil {
			errs = append(errs, err)
		} else {
			w.Object, w.Reinvocation.Wanted = patched, true
		}
	}
	return errs
}

// apply returns the write's object as one of the policy's mutations leaves it.
func (in invocation) apply(w *kind.Write, index int, namespace *corev1.Namespace) (kind.Object, error) {
	r, err := match.NewRequest(w, in.as)
	if err != nil {
		return nil, err
	}
	programs, body := in.policy.programs(), r.Type()
	request := patch.Request{
		MatchedResource:     r.Matched,
		VersionedAttributes: r.VersionedAttributes,
		ObjectInterfaces:    &admission.RuntimeObjectInterfaces{ObjectCreater: oneTypeScheme{body}, ObjectTyper: oneTypeScheme{body}},
		OptionalVariables:   admissioncel.OptionalVariableBindings{VersionedParams: in.params, Authorizer: r},
		Namespace:           namespace,
		TypeConverter:       schemas.TypeConverter(),
	}
	isCustom := r.As != nil && r.As.Custom != nil
	newPatcher := patch.NewJSONPatcher
	if in.policy.mutations[index].PatchType == registrationv1.PatchTypeApplyConfiguration {
		newPatcher = patch.NewApplyConfigurationPatcher
		if body.GVK.Group != w.Kind.GVK.Group {
			// Kubernetes looks for the type of a Scale or an Eviction in the wrong OpenAPI document.
			return nil, fmt.Errorf("error applying patch: failed to convert patch object to typed object: no corresponding type for %v", body.GVK)
		}
		if isCustom {
			if request.TypeConverter, err = r.As.Custom.Types(); err != nil {
				return nil, err
			}
		}
	}
	patcher := newPatcher(admissioncel.NewMutatingEvaluator(programs.mutations[index]))
	patched, err := patcher.Patch(programs.Context(w.Context), request, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return nil, err
	}
	if gvk := r.KindAfterPatch(patched.GetObjectKind().GroupVersionKind()); gvk != body.GVK {
		return nil, apierrors.NewInternalError(fmt.Errorf("policy %s changed the object's type from %q to %q", in, body.GVK, gvk))
	}
	if tree, ok := patched.(*unstructured.Unstructured); ok && !isCustom {
		patched = body.New()
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(tree.Object, patched); err != nil {
			return nil, err
		}
	}
	return r.Normalize(patched.(kind.Object), r.As, in.policy.name)
}

// oneTypeScheme is the scheme that the JSON patcher asks for, reduced to one type.
type oneTypeScheme struct{ body kind.Type }

func (s oneTypeScheme) New(schema.GroupVersionKind) (runtime.Object, error) { return s.body.New(), nil }
func (s oneTypeScheme) Recognizes(gvk schema.GroupVersionKind) bool         { return gvk == s.body.GVK }

func (s oneTypeScheme) ObjectKinds(runtime.Object) ([]schema.GroupVersionKind, bool, error) {
	return []schema.GroupVersionKind{s.body.GVK}, false, nil
}
