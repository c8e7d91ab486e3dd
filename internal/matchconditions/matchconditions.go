// Package matchconditions compiles and evaluates the CEL expressions by which an admission webhook picks its
// requests. Validation and the caller of webhooks share it, so that what is accepted can also be run.
//
// The CEL environment is built on first use. Start reading at [Compile].
package matchconditions

import (
	"context"
	"errors"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	"k8s.io/apiserver/pkg/cel/environment"
)

var compiler = sync.OnceValue(func() admissioncel.Compiler {
	return admissioncel.NewCompiler(environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()))
})

// Condition is a compiled expression. It is safe for concurrent use.
type Condition struct {
	compiled admissioncel.CompilationResult
}

type predicate string

func (p predicate) GetExpression() string  { return string(p) }
func (predicate) ReturnTypes() []*cel.Type { return []*cel.Type{cel.BoolType} }

// Compile checks that an expression is a predicate over object, oldObject, request and authorizer.
func Compile(expression string) (Condition, error) {
	variables := admissioncel.OptionalVariableDeclarations{HasAuthorizer: true}
	compiled := compiler().CompileCELExpression(predicate(expression), variables, environment.NewExpressions)
	if compiled.Error != nil {
		return Condition{}, compiled.Error
	}
	return Condition{compiled}, nil
}

// Input is what conditions can see.
type Input struct {
	// Request's own encoded objects are not read.
	Request admissionv1.AdmissionRequest
	// Object and Old are nil where the operation has none.
	Object, Old runtime.Object
	// Authorizer answers the conditions' access checks. Without one, such a check fails.
	Authorizer authorizer.UnconditionalAuthorizer
}

// Match reports whether all conditions hold. One that is false settles it, even if others fail.
// Otherwise a failure is an error, which the webhook's failure policy is to judge.
func Match(ctx context.Context, conditions []Condition, input Input) (bool, error) {
	compiled := make([]admissioncel.CompilationResult, len(conditions))
	for i, condition := range conditions {
		compiled[i] = condition.compiled
	}
	input.Request.Object, input.Request.OldObject = runtime.RawExtension{}, runtime.RawExtension{}
	results, _, err := admissioncel.NewCondition(compiled).ForInput(ctx, input.attributes(), &input.Request,
		admissioncel.OptionalVariableBindings{Authorizer: input.Authorizer}, nil, celconfig.RuntimeCELCostBudgetMatchConditions)
	for _, result := range results {
		if result.EvalResult == types.False {
			return false, nil
		}
		err = errors.Join(err, result.Error)
	}
	return err == nil, err
}

func (in Input) attributes() *admission.VersionedAttributes {
	request := in.Request
	caller := &user.DefaultInfo{
		Name: request.UserInfo.Username, UID: request.UserInfo.UID, Groups: request.UserInfo.Groups,
		Extra: make(map[string][]string, len(request.UserInfo.Extra)),
	}
	for key, values := range request.UserInfo.Extra {
		caller.Extra[key] = values
	}
	kind := schema.GroupVersionKind(request.Kind)
	return &admission.VersionedAttributes{
		Attributes: admission.NewAttributesRecord(in.Object, in.Old, kind, request.Namespace, request.Name,
			schema.GroupVersionResource(request.Resource), request.SubResource, admission.Operation(request.Operation),
			request.Options.Object, request.DryRun != nil && *request.DryRun, caller),
		VersionedKind:      kind,
		VersionedObject:    admission.NewLazyObject(in.Object),
		VersionedOldObject: admission.NewLazyObject(in.Old),
	}
}
