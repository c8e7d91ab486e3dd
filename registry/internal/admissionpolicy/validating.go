package admissionpolicy

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/cel-go/common/types"
	"go.uber.org/zap"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/admission"
	admissioncel "k8s.io/apiserver/pkg/admission/plugin/cel"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
)

// Validating returns the plugin that enforces ValidatingAdmissionPolicies.
func Validating() kind.Plugin {
	stored := validatingSource()
	return kind.Plugin{Name: "ValidatingAdmissionPolicy", Connects: true, Validate: func(w *kind.Write) error {
		return validate(w, stored.invocations(w))
	}}
}

// failure is a validation that did not pass.
type failure struct {
	message string
	reason  metav1.StatusReason
	// isError marks one that could not be evaluated, which the failure policy may ignore.
	isError bool
	// alwaysDenies marks an error that denies the write whatever the binding's actions.
	alwaysDenies bool
}

// validate evaluates every policy, since each may warn, and returns the first denial.
func validate(w *kind.Write, invocations []invocation) (denial error) {
	if len(invocations) == 0 {
		return nil
	}
	namespace, err := match.Namespace(w.Cluster, w.Namespace)
	if err != nil {
		return err
	}
	requests := map[*kind.Kind]*match.Request{}
	for _, in := range invocations {
		if in.misconfigured == nil && requests[in.as] == nil {
			if request, err := match.NewRequest(w, in.as); err == nil {
				requests[in.as] = request
			} else {
				in.misconfigured = fmt.Errorf("failed to configure binding: failed to convert object version: %w", err)
			}
		}
		for _, f := range in.evaluate(requests[in.as], namespace) {
			if !f.isError || !in.policy.ignoresFailure() {
				denial = cmp.Or(denial, in.act(w, f))
			}
		}
	}
	return denial
}

// evaluate returns the failures of one invocation.
func (in invocation) evaluate(r *match.Request, namespace *corev1.Namespace) (failures []failure) {
	if in.misconfigured != nil {
		return []failure{{message: in.misconfigured.Error(), isError: true, alwaysDenies: true}}
	}
	errorOf := func(err error) failure { return failure{message: err.Error(), isError: true} }
	programs := in.policy.programs()
	if met, err := r.Meets(programs.conditions, in.params); err != nil {
		return []failure{errorOf(err)}
	} else if !met {
		return nil
	}

	review, namespaceObject := r.Review(), admissioncel.CreateNamespaceObject(namespace)
	bindings := admissioncel.OptionalVariableBindings{VersionedParams: in.params, Authorizer: r}
	run := func(list []expression.Program, budget int64) ([]admissioncel.EvaluationResult, int64, error) {
		ctx := programs.Context(r.Write.Context)
		return admissioncel.NewCondition(list).ForInput(ctx, r.VersionedAttributes, review, bindings, namespaceObject, budget)
	}
	results, left, err := run(programs.validations, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return []failure{errorOf(err)}
	}
	bindings.Authorizer = nil // as in Kubernetes, only validations can ask it
	messages, _, messagesErr := run(programs.messages, left)
	for i, result := range results {
		switch validation := in.policy.Validations[i]; {
		case result.Error != nil:
			failures = append(failures, errorOf(result.Error))
		case messagesErr != nil:
			failures = append(failures, errorOf(fmt.Errorf("failed messageExpression: %w", messagesErr)))
		case result.EvalResult != types.True:
			failures = append(failures, failure{message: messageOf(validation, messages[i]), reason: ptr.Deref(validation.Reason, "")})
		}
	}

	// There is no audit log for the annotations, but their errors count.
	annotations, _, err := run(programs.annotations, celconfig.RuntimeCELCostBudget)
	if err != nil {
		return []failure{errorOf(err)}
	}
	for _, annotation := range annotations {
		if annotation.Error != nil {
			failures = append(failures, failure{message: annotation.Error.Error(), isError: true, alwaysDenies: true})
		}
	}
	return failures
}

// messageOf prefers what the messageExpression gave, if that is one line of fit length.
func messageOf(validation registrationv1.Validation, evaluated admissioncel.EvaluationResult) string {
	text, _ := evaluated.EvalResult.(types.String)
	message := strings.TrimSpace(string(text))
	if len(message) > celconfig.MaxEvaluatedMessageExpressionSizeBytes || strings.Contains(message, "\n") {
		message = ""
	}
	return cmp.Or(message, strings.TrimSpace(validation.Message), "failed expression: "+strings.TrimSpace(validation.Expression))
}

// act takes the binding's actions on a failure, and returns the denial if that is one of them.
func (in invocation) act(w *kind.Write, f failure) (denial error) {
	if f.alwaysDenies {
		return in.deny(w, f)
	}
	for _, action := range in.binding.ValidationActions {
		switch action {
		case registrationv1.Deny:
			denial = in.deny(w, f)
		case registrationv1.Warn:
			w.Warn(fmt.Sprintf("Validation failed for ValidatingAdmissionPolicy %s: %s", in, f.message))
		case registrationv1.Audit:
			// The message stays out of the log: an expression can put a Secret's value in it.
			w.Cluster.Settings().Log.Info("a write failed a policy that audits it",
				zap.String("policy", in.policy.name), zap.String("binding", in.binding.name),
				zap.String("resource", w.Kind.Plural), zap.String("namespace", w.Namespace), zap.String("name", w.Name))
		}
	}
	return denial
}

func (in invocation) deny(w *kind.Write, f failure) error {
	message := fmt.Sprintf("ValidatingAdmissionPolicy %s denied request: %s", in, f.message)
	denial := forbidden(w, message)
	status := &denial.ErrStatus
	status.Reason = cmp.Or(f.reason, metav1.StatusReasonInvalid)
	status.Code = cmp.Or(map[metav1.StatusReason]int32{
		metav1.StatusReasonUnauthorized:          http.StatusUnauthorized,
		metav1.StatusReasonForbidden:             http.StatusForbidden,
		metav1.StatusReasonRequestEntityTooLarge: http.StatusRequestEntityTooLarge,
	}[status.Reason], http.StatusUnprocessableEntity)
	return denial
}

// forbidden returns a 403 that also has the message as its cause.
func forbidden(w *kind.Write, message string) (denial *apierrors.StatusError) {
	errors.As(admission.NewForbidden(match.Attributes(w), errors.New(message)), &denial)
	denial.ErrStatus.Details.Causes = []metav1.StatusCause{{Message: message}}
	return denial
}

// String names the policy and the binding as a denial does.
func (in invocation) String() string {
	if in.binding == nil {
		return fmt.Sprintf("'%s'", in.policy.name)
	}
	return fmt.Sprintf("'%s' with binding '%s'", in.policy.name, in.binding.name)
}
