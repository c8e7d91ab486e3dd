// Package admissionregistration validates the kinds of admissionregistration.k8s.io, as far as
// schemas/constraints/admissionregistration.yaml cannot. CEL is compiled in the registry, which runs it.
package admissionregistration

import (
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	webhookutil "k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// webhook is what validating and mutating webhooks have in common.
type webhook struct {
	name                string
	client              registrationv1.WebhookClientConfig
	rules               []registrationv1.RuleWithOperations
	namespaces, objects *metav1.LabelSelector
	reviewVersions      []string
	conditions          []registrationv1.MatchCondition
}

// Rules returns the rules of the API group's kinds.
func Rules() []rule.Set {
	return []rule.Set{
		rule.For[*registrationv1.ValidatingWebhookConfiguration]{
			AnyFinalizer: true,
			Object: func(configuration *registrationv1.ValidatingWebhookConfiguration) field.ErrorList {
				return webhooks(configuration.Webhooks, func(h registrationv1.ValidatingWebhook) webhook {
					return webhook{h.Name, h.ClientConfig, h.Rules, h.NamespaceSelector, h.ObjectSelector, h.AdmissionReviewVersions, h.MatchConditions}
				})
			},
		},
		rule.For[*registrationv1.MutatingWebhookConfiguration]{
			AnyFinalizer: true,
			Object: func(configuration *registrationv1.MutatingWebhookConfiguration) field.ErrorList {
				return webhooks(configuration.Webhooks, func(h registrationv1.MutatingWebhook) webhook {
					return webhook{h.Name, h.ClientConfig, h.Rules, h.NamespaceSelector, h.ObjectSelector, h.AdmissionReviewVersions, h.MatchConditions}
				})
			},
		},
		rule.For[*registrationv1.ValidatingAdmissionPolicy]{
			AnyFinalizer: true, Object: validatingPolicy, Subresources: rule.OnStatus(policyStatus),
		},
		rule.For[*registrationv1.MutatingAdmissionPolicy]{AnyFinalizer: true, Object: mutatingPolicy},
		rule.For[*registrationv1.ValidatingAdmissionPolicyBinding]{AnyFinalizer: true, Object: validatingBinding},
		rule.For[*registrationv1.MutatingAdmissionPolicyBinding]{AnyFinalizer: true, Object: mutatingBinding},
	}
}

func webhooks[Hook any](hooks []Hook, common func(Hook) webhook) field.ErrorList {
	list := field.NewPath("webhooks")
	errs := rule.Repeats(hooks, list, "name", func(hook Hook) string { return common(hook).name })
	for i := range hooks {
		hook, path := common(hooks[i]), list.Index(i)
		errs = slices.Concat(errs,
			webhookClient(hook.client, path.Child("clientConfig")),
			rule.Selector(hook.namespaces, path.Child("namespaceSelector")),
			rule.Selector(hook.objects, path.Child("objectSelector")),
			reviewVersions(hook.reviewVersions, path.Child("admissionReviewVersions")),
			matchConditions(hook.conditions, path.Child("matchConditions")))
		for j, matched := range hook.rules {
			errs = append(errs, resourceRule(matched, path.Child("rules").Index(j))...)
		}
	}
	return errs
}

func resourceRule(matched registrationv1.RuleWithOperations, path *field.Path) field.ErrorList {
	return slices.Concat(
		wildcardAlone(matched.Operations, "*", path.Child("operations")),
		wildcardAlone(matched.APIGroups, "*", path.Child("apiGroups")),
		wildcardAlone(matched.APIVersions, "*", path.Child("apiVersions")),
		matchedResources(matched.Resources, path.Child("resources")))
}

func webhookClient(client registrationv1.WebhookClientConfig, path *field.Path) field.ErrorList {
	switch service := client.Service; {
	case (service == nil) == (client.URL == nil):
		return field.ErrorList{field.Required(path, "exactly one of url or service is required")}
	case service == nil:
		return webhookutil.ValidateWebhookURL(path.Child("url"), *client.URL, true)
	default:
		return webhookutil.ValidateWebhookService(path.Child("service"), service.Namespace, service.Name, service.Path, ptr.Deref(service.Port, 0))
	}
}

func reviewVersions(versions []string, path *field.Path) (errs field.ErrorList) {
	for i, version := range versions {
		if slices.Contains(versions[:i], version) {
			errs = append(errs, field.Invalid(path.Index(i), version, "duplicate version"))
		}
	}
	if len(versions) > 0 && !slices.Contains(versions, "v1") && !slices.Contains(versions, "v1beta1") {
		errs = append(errs, field.Invalid(path, versions, "must include at least one of v1, v1beta1"))
	}
	return errs
}

func matchConditions(conditions []registrationv1.MatchCondition, path *field.Path) field.ErrorList {
	errs := rule.Repeats(conditions, path, "name", func(c registrationv1.MatchCondition) string { return c.Name })
	for i, condition := range conditions {
		errs = append(errs, notBlank(condition.Expression, path.Index(i).Child("expression"))...)
	}
	return errs
}

// notBlank refuses white space. The schema refuses an empty value.
func notBlank(expression string, path *field.Path) field.ErrorList {
	if expression != "" && strings.TrimSpace(expression) == "" {
		return field.ErrorList{field.Required(path, "")}
	}
	return nil
}

func wildcardAlone[S ~string](items []S, wildcard S, path *field.Path) field.ErrorList {
	if len(items) > 1 && slices.Contains(items, wildcard) {
		return rule.Invalid(path, items, "if '"+string(wildcard)+"' is present, must not specify anything else")
	}
	return nil
}

// matchedResources refuses an entry that a wildcard covers. As in Kubernetes, the wildcard has to come
// first to be noticed, unless it is "*/*".
func matchedResources(resources []string, path *field.Path) field.ErrorList {
	errs, lastWhole := wildcardAlone(resources, "*/*", path), ""
	for i, entry := range resources {
		resource, subresource, split := strings.Cut(entry, "/")
		if !split {
			lastWhole = entry
			continue
		}
		for _, wildcard := range []string{resource + "/*", "*/" + subresource} {
			if slices.Contains(resources[:i], wildcard) {
				errs = append(errs, field.Invalid(path.Index(i), entry, "is already covered by '"+wildcard+"'"))
			}
		}
	}
	if lastWhole != "" && lastWhole != "*" && slices.Contains(resources, "*") {
		errs = append(errs, field.Invalid(path, resources, "if '*' is present, must not specify other resources without subresources"))
	}
	return errs
}
