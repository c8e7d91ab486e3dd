package admissionpolicy

import (
	"fmt"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// source is where the policies and bindings of one sort are stored.
type source struct {
	policies, bindings          string
	decodePolicy, decodeBinding func(*storage.Record) kind.Object
}

func sourceOf[Policy, Binding any](sort string) source {
	return source{
		policies:      sort + "admissionpolicies." + registrationv1.GroupName,
		bindings:      sort + "admissionpolicybindings." + registrationv1.GroupName,
		decodePolicy:  func(record *storage.Record) kind.Object { return any(kind.Shared[Policy](record)).(kind.Object) },
		decodeBinding: func(record *storage.Record) kind.Object { return any(kind.Shared[Binding](record)).(kind.Object) },
	}
}

func validatingSource() source {
	return sourceOf[registrationv1.ValidatingAdmissionPolicy, registrationv1.ValidatingAdmissionPolicyBinding]("validating")
}

func mutatingSource() source {
	return sourceOf[registrationv1.MutatingAdmissionPolicy, registrationv1.MutatingAdmissionPolicyBinding]("mutating")
}

// invocation is one policy with one of its bindings and one parameter object, for one write.
type invocation struct {
	policy *policy
	// binding is nil if the policy itself is at fault.
	binding *binding
	as      *kind.Kind
	params  runtime.Object
	// misconfigured is why there is nothing to evaluate, and is for the failure policy to judge.
	misconfigured error
}

type policySlot struct{}

// invocations returns those that a write calls for, in the order of the policies' names and then of the bindings'.
func (s source) invocations(w *kind.Write) (all []invocation) {
	if w.Cluster.Store().Count(s.bindings, "") == 0 || isExempt(w.Kind) {
		return nil
	}
	// None of these three computations can fail.
	policies, _ := kind.Cached(w.Cluster, s.policies, func(stored storage.View) (policies []*policy, _ error) {
		scope := expression.Scope{FreeLibraries: !w.Cluster.Settings().Profile.Enabled("StrictCostEnforcementForVAP")}
		for record := range stored.All() {
			p, _ := storage.Derive(record, policySlot{}, scope, func() (*policy, error) {
				return newPolicy(s.decodePolicy(record), scope), nil
			})
			policies = append(policies, p)
		}
		return policies, nil
	})
	bindings, _ := kind.Cached(w.Cluster, s.bindings, func(stored storage.View) (map[string][]*binding, error) {
		byPolicy := map[string][]*binding{}
		for record := range stored.All() {
			b := newBinding(s.decodeBinding(record))
			byPolicy[b.PolicyName] = append(byPolicy[b.PolicyName], b)
		}
		return byPolicy, nil
	})
	for _, p := range policies {
		if as, err := p.criteria.Match(w); as != nil || err != nil {
			all = append(all, p.invocations(w, as, err, bindings[p.name])...)
		}
	}
	return all
}

func (p *policy) invocations(w *kind.Write, as *kind.Kind, err error, bindings []*binding) (all []invocation) {
	if len(bindings) == 0 {
		return nil
	}
	var paramKind *kind.Kind
	if err == nil && p.ParamKind != nil {
		paramKind, err = findParamKind(w.Cluster, p.ParamKind)
	}
	if err != nil {
		return []invocation{{policy: p, misconfigured: fmt.Errorf("failed to configure policy: %w", err)}}
	}
	for _, b := range bindings {
		params, err := b.paramsFor(w, paramKind)
		if err != nil {
			err = fmt.Errorf("failed to configure binding: %w", err)
			all = append(all, invocation{policy: p, binding: b, misconfigured: err})
		}
		for _, object := range params {
			all = append(all, invocation{policy: p, binding: b, as: as, params: object})
		}
	}
	return all
}

// isExempt keeps a broken policy from blocking its own repair, or every access review.
func isExempt(k *kind.Kind) bool {
	switch k.GVK.Kind {
	case "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding":
		return k.GVK.Group == registrationv1.GroupName
	default:
		return match.IsReview(k)
	}
}
