package webhook

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/expression"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/match"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	storedMutating   = "mutatingwebhookconfigurations." + admissionregistrationv1.GroupName
	storedValidating = "validatingwebhookconfigurations." + admissionregistrationv1.GroupName
)

// hook is one admission webhook, with its defaults. A validating one has no reinvocation policy.
type hook struct {
	admissionregistrationv1.MutatingWebhook
	// id is the names of the configuration and the webhook.
	id         string
	criteria   *match.Criteria
	conditions []expression.Program
}

func (h *hook) ignoresFailure() bool { return *h.FailurePolicy == admissionregistrationv1.Ignore }

type hooksSlot struct{}

// hooksFor returns the webhooks that may want to see a write, in the order of their configurations' names.
func hooksFor(w *kind.Write, resource string) ([]*hook, error) {
	if w.Cluster.Store().Count(resource, "") == 0 || isExempt(w) {
		return nil, nil
	}
	return kind.Cached(w.Cluster, resource, func(configurations storage.View) (all []*hook, _ error) {
		scope := expression.Scope{FreeLibraries: !w.Cluster.Settings().Profile.Enabled("StrictCostEnforcementForWebhooks")}
		for record := range configurations.All() {
			hooks, err := storage.Derive(record, hooksSlot{}, scope, func() ([]*hook, error) { return parseHooks(record.Value, scope) })
			if err != nil {
				return nil, err
			}
			all = append(all, hooks...)
		}
		return all, nil
	})
}

// isExempt keeps a broken webhook from blocking its own repair, or every access review.
func isExempt(w *kind.Write) bool {
	return w.Kind.GVK.Group == admissionregistrationv1.GroupName ||
		match.IsReview(w.Kind) && w.Cluster.Settings().Profile.Enabled("ExcludeAdmissionWebhookVirtualResources")
}

// parseHooks reads either kind of configuration: a validating one has a subset of the fields.
func parseHooks(stored []byte, scope expression.Scope) ([]*hook, error) {
	var configuration admissionregistrationv1.MutatingWebhookConfiguration
	err := kind.Decode(stored, &configuration)
	if err != nil {
		return nil, err
	}
	var hooks []*hook
	for _, webhook := range configuration.Webhooks {
		resources := admissionregistrationv1.MatchResources{
			NamespaceSelector: webhook.NamespaceSelector, ObjectSelector: webhook.ObjectSelector, MatchPolicy: webhook.MatchPolicy,
		}
		for _, rule := range webhook.Rules {
			resources.ResourceRules = append(resources.ResourceRules, admissionregistrationv1.NamedRuleWithOperations{RuleWithOperations: rule})
		}
		h := &hook{MutatingWebhook: webhook, id: configuration.Name + "/" + webhook.Name, criteria: match.New(&resources)}
		if len(webhook.MatchConditions) > 0 {
			h.conditions = expression.NewCompiler(scope).Conditions(webhook.MatchConditions, nil)
		}
		hooks = append(hooks, h)
	}
	return hooks, nil
}

// ValidateConditions returns the validation errors of the match conditions in either kind of configuration.
func ValidateConditions(w *kind.Write) (field.ErrorList, error) {
	return expression.Validate(w, func(object kind.Object, scope expression.Scope) (all []expression.Located) {
		compile := func(index int, conditions []admissionregistrationv1.MatchCondition) {
			if len(conditions) > 0 { // most have none, and need no CEL environment
				compiler := expression.NewCompiler(scope)
				compiler.Conditions(conditions, field.NewPath("webhooks").Index(index))
				all = append(all, compiler.Compiled...)
			}
		}
		switch configuration := object.(type) {
		case *admissionregistrationv1.MutatingWebhookConfiguration:
			for i, webhook := range configuration.Webhooks {
				compile(i, webhook.MatchConditions)
			}
		case *admissionregistrationv1.ValidatingWebhookConfiguration:
			for i, webhook := range configuration.Webhooks {
				compile(i, webhook.MatchConditions)
			}
		}
		return all
	}), nil
}
