// Package admissionregistration holds the kinds of admissionregistration.k8s.io: webhook configurations, admission
// policies and their bindings.
package admissionregistration

import (
	"cmp"
	"reflect"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/admissionpolicy"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/webhook"
)

type (
	validatingHooks   = registrationv1.ValidatingWebhookConfiguration
	mutatingHooks     = registrationv1.MutatingWebhookConfiguration
	validatingPolicy  = registrationv1.ValidatingAdmissionPolicy
	mutatingPolicy    = registrationv1.MutatingAdmissionPolicy
	validatingBinding = registrationv1.ValidatingAdmissionPolicyBinding
	mutatingBinding   = registrationv1.MutatingAdmissionPolicyBinding
)

const (
	httpsPort             = 443
	webhookTimeoutSeconds = 10
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version := registrationv1.SchemeGroupVersion
	validatingPolicies := policyKind("validatingadmissionpolicies",
		kind.TypeOf(version, func(p *validatingPolicy) {
			kind.FillPointer(&p.Spec.FailurePolicy, registrationv1.Fail)
			defaultMatch(p.Spec.MatchConstraints)
		}),
		kind.Cells("Validations", "How many checks it makes.", func(p *validatingPolicy) int64 { return int64(len(p.Spec.Validations)) }),
		paramKindColumn(func(p *validatingPolicy) *registrationv1.ParamKind { return p.Spec.ParamKind }))
	validatingPolicies.Subresources = []kind.Subresource{kind.StatusOnly()}
	kinds := []*kind.Kind{
		webhookKind("validatingwebhookconfigurations", kind.TypeOf(version, defaultValidatingHooks),
			func(c *validatingHooks) []registrationv1.ValidatingWebhook { return c.Webhooks }),
		webhookKind("mutatingwebhookconfigurations", kind.TypeOf(version, defaultMutatingHooks),
			func(c *mutatingHooks) []registrationv1.MutatingWebhook { return c.Webhooks }),
		validatingPolicies,
		policyKind("mutatingadmissionpolicies",
			kind.TypeOf(version, func(p *mutatingPolicy) {
				kind.FillPointer(&p.Spec.FailurePolicy, registrationv1.Fail)
				defaultMatch(p.Spec.MatchConstraints)
			}),
			kind.Cells("Mutations", "How many changes it makes.", func(p *mutatingPolicy) int64 { return int64(len(p.Spec.Mutations)) }),
			paramKindColumn(func(p *mutatingPolicy) *registrationv1.ParamKind { return p.Spec.ParamKind })),
		policyKind("validatingadmissionpolicybindings",
			kind.TypeOf(version, func(b *validatingBinding) { defaultMatch(b.Spec.MatchResources) }),
			bindingColumns(func(b *validatingBinding) (string, *registrationv1.ParamRef) {
				return b.Spec.PolicyName, b.Spec.ParamRef
			})...),
		policyKind("mutatingadmissionpolicybindings",
			kind.TypeOf(version, func(b *mutatingBinding) { defaultMatch(b.Spec.MatchResources) }),
			bindingColumns(func(b *mutatingBinding) (string, *registrationv1.ParamRef) { return b.Spec.PolicyName, b.Spec.ParamRef })...),
	}
	for _, k := range kinds {
		if strings.HasPrefix(k.Plural, "mutatingadmission") {
			kinds = append(kinds, k.InVersion("v1beta1", ""))
		}
	}
	return kind.Group{Kinds: kinds}
}

func webhookKind[P kind.Object, Hook any](plural string, configuration kind.Type, hooks func(P) []Hook) *kind.Kind {
	return &kind.Kind{
		Type: configuration, Plural: plural, Categories: []string{"api-extensions"},
		Strategy: kind.Strategy{
			NeedsResourceVersion: true,
			Validate:             webhook.ValidateConditions,
			NewGeneration: func(object, old kind.Object) bool {
				// As in Kubernetes, an empty list differs from the absent one that was stored for it.
				return !reflect.DeepEqual(hooks(object.(P)), hooks(old.(P)))
			},
		},
		Table: kind.TableOf(kind.Cells("Webhooks", "How many webhooks it has.", func(c P) int64 { return int64(len(hooks(c))) })),
	}
}

func policyKind(plural string, policy kind.Type, columns ...kind.Column) *kind.Kind {
	return &kind.Kind{
		Type: policy, Plural: plural, Categories: []string{"api-extensions"},
		Strategy: kind.Strategy{NeedsResourceVersion: true, NewGeneration: kind.SpecChanged, Validate: admissionpolicy.Validate},
		Table:    kind.TableOf(columns...),
	}
}

func defaultValidatingHooks(configuration *validatingHooks) {
	for i := range configuration.Webhooks {
		hook := &configuration.Webhooks[i]
		defaultScope(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
		defaultCall(&hook.ClientConfig, hook.Rules, &hook.FailurePolicy, &hook.TimeoutSeconds)
	}
}

func defaultMutatingHooks(configuration *mutatingHooks) {
	for i := range configuration.Webhooks {
		hook := &configuration.Webhooks[i]
		defaultScope(&hook.MatchPolicy, &hook.NamespaceSelector, &hook.ObjectSelector)
		kind.FillPointer(&hook.ReinvocationPolicy, registrationv1.NeverReinvocationPolicy)
		defaultCall(&hook.ClientConfig, hook.Rules, &hook.FailurePolicy, &hook.TimeoutSeconds)
	}
}

func defaultCall(client *registrationv1.WebhookClientConfig, rules []registrationv1.RuleWithOperations,
	onFailure **registrationv1.FailurePolicyType, timeout **int32,
) {
	kind.FillPointer(onFailure, registrationv1.Fail)
	kind.FillPointer(timeout, webhookTimeoutSeconds)
	if client.Service != nil {
		kind.FillPointer(&client.Service.Port, httpsPort)
	}
	for i := range rules {
		kind.FillPointer(&rules[i].Scope, registrationv1.AllScopes)
	}
}

func defaultScope(policy **registrationv1.MatchPolicyType, namespaces, objects **metav1.LabelSelector) {
	kind.FillPointer(policy, registrationv1.Equivalent)
	kind.FillPointer(namespaces, metav1.LabelSelector{})
	kind.FillPointer(objects, metav1.LabelSelector{})
}

func defaultMatch(match *registrationv1.MatchResources) {
	if match == nil {
		return
	}
	defaultScope(&match.MatchPolicy, &match.NamespaceSelector, &match.ObjectSelector)
	for _, rules := range [][]registrationv1.NamedRuleWithOperations{match.ResourceRules, match.ExcludeResourceRules} {
		for i := range rules {
			kind.FillPointer(&rules[i].Scope, registrationv1.AllScopes)
		}
	}
}

func paramKindColumn[P kind.Object](paramKind func(P) *registrationv1.ParamKind) kind.Column {
	return kind.Cells("ParamKind", "The kind of its parameters.", func(policy P) string {
		if params := paramKind(policy); params != nil {
			return params.APIVersion + "/" + params.Kind
		}
		return kind.OrUnset("")
	})
}

func bindingColumns[P kind.Object](bound func(P) (policy string, params *registrationv1.ParamRef)) []kind.Column {
	return []kind.Column{
		kind.Cells("PolicyName", "The policy that it binds.", func(binding P) string {
			policy, _ := bound(binding)
			return policy
		}),
		kind.Cells("ParamRef", "The policy's parameters.", func(binding P) string {
			switch _, params := bound(binding); {
			case params == nil:
				return kind.OrUnset("")
			case params.Name == "":
				return params.Selector.String()
			default:
				return cmp.Or(params.Namespace, "*") + "/" + params.Name
			}
		}),
	}
}
