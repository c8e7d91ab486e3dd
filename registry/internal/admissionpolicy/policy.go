// Package admissionpolicy enforces ValidatingAdmissionPolicies and MutatingAdmissionPolicies.
//
// k8s.io/apiserver has plugins for both, but they would link 389 more packages, clientsets and informers among them.
// Its evaluators and patchers are used. Policies, bindings and parameters are read from the store at each write, so
// they take effect at once. Start reading at [Validating], then at invocation.go.
package admissionpolicy

import (
	"sync"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
)

// spec has the fields of either kind of policy.
type spec struct {
	registrationv1.ValidatingAdmissionPolicySpec
	mutations []registrationv1.Mutation
	reinvoked bool
}

func specOf(object kind.Object) spec {
	if validating, ok := object.(*registrationv1.ValidatingAdmissionPolicy); ok {
		return spec{ValidatingAdmissionPolicySpec: validating.Spec}
	}
	s := object.(*registrationv1.MutatingAdmissionPolicy).Spec
	return spec{
		ValidatingAdmissionPolicySpec: registrationv1.ValidatingAdmissionPolicySpec{
			ParamKind:        s.ParamKind,
			MatchConstraints: s.MatchConstraints,
			FailurePolicy:    s.FailurePolicy,
			MatchConditions:  s.MatchConditions,
			Variables:        s.Variables,
		},
		mutations: s.Mutations,
		reinvoked: s.ReinvocationPolicy == registrationv1.IfNeededReinvocationPolicy,
	}
}

// policy is a stored policy. It is compiled when it first matches a write.
type policy struct {
	spec
	name     string
	criteria *match.Criteria
	programs func() *programs
}

func newPolicy(object kind.Object, scope expression.Scope) *policy {
	s := specOf(object)
	return &policy{
		spec:     s,
		name:     object.GetName(),
		criteria: match.New(s.MatchConstraints),
		programs: sync.OnceValue(func() *programs { return s.compile(scope) }),
	}
}

func (p *policy) ignoresFailure() bool {
	return ptr.Deref(p.FailurePolicy, "") == registrationv1.Ignore
}

// programs are a policy's expressions, each list in the order of the spec's.
type programs struct {
	*expression.Compiler
	conditions, validations, messages, annotations, mutations []expression.Program
}

func (s spec) compile(scope expression.Scope) *programs {
	scope.Params = s.ParamKind != nil
	p := &programs{Compiler: expression.NewCompiler(scope)}
	root := field.NewPath("spec")
	p.conditions = p.Conditions(s.MatchConditions, root) // before the variables, which they cannot use
	for i, variable := range s.Variables {
		p.Declare(variable.Name, variable.Expression, root.Child("variables").Index(i).Child("expression"))
	}
	p.messages = make([]expression.Program, len(s.Validations))
	for i, validation := range s.Validations {
		path := root.Child("validations").Index(i)
		p.validations = append(p.validations, p.Compile(expression.Condition, validation.Expression, path.Child("expression")))
		if validation.MessageExpression != "" {
			p.messages[i] = p.Compile(expression.Message, validation.MessageExpression, path.Child("messageExpression"))
		}
	}
	for i, annotation := range s.AuditAnnotations {
		path := root.Child("auditAnnotations").Index(i).Child("valueExpression")
		p.annotations = append(p.annotations, p.Compile(expression.AuditAnnotation, annotation.ValueExpression, path))
	}
	for i, mutation := range s.mutations {
		use, name, text := expression.JSONPatch, "jsonPatch", ptr.Deref(mutation.JSONPatch, registrationv1.JSONPatch{}).Expression
		if mutation.PatchType == registrationv1.PatchTypeApplyConfiguration {
			use, name = expression.ApplyConfiguration, "applyConfiguration"
			text = ptr.Deref(mutation.ApplyConfiguration, registrationv1.ApplyConfiguration{}).Expression
		}
		p.mutations = append(p.mutations, p.Compile(use, text, root.Child("mutations").Index(i).Child(name, "expression")))
	}
	return p
}

// binding has the fields of either kind of binding.
type binding struct {
	registrationv1.ValidatingAdmissionPolicyBindingSpec
	name string
	// criteria is nil if the binding takes all that its policy matches.
	criteria *match.Criteria
}

func newBinding(object kind.Object) *binding {
	b := &binding{name: object.GetName()}
	switch object := object.(type) {
	case *registrationv1.ValidatingAdmissionPolicyBinding:
		b.ValidatingAdmissionPolicyBindingSpec = object.Spec
	case *registrationv1.MutatingAdmissionPolicyBinding:
		b.PolicyName, b.ParamRef, b.MatchResources = object.Spec.PolicyName, object.Spec.ParamRef, object.Spec.MatchResources
	}
	if b.MatchResources != nil {
		b.criteria = match.New(b.MatchResources)
	}
	return b
}
