package webhook

import (
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/mini-apiserver/mini-apiserver/internal/matchconditions"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	storedMutating   = "mutatingwebhookconfigurations." + admissionregistrationv1.GroupName
	storedValidating = "validatingwebhookconfigurations." + admissionregistrationv1.GroupName
)

// hook is one admission webhook, with its defaults. A validating one has no reinvocation policy.
type hook struct {
	admissionregistrationv1.MutatingWebhook
	namespaces, objects labels.Selector
	conditions          []matchconditions.Condition
}

func (h *hook) ignoresFailure() bool { return *h.FailurePolicy == admissionregistrationv1.Ignore }

type hooksSlot struct{}

// hooksFor returns the webhooks that may want to see a write, in the order of their configurations' names.
func hooksFor(w *kind.Write, resource string) ([]*hook, error) {
	if w.Cluster.Store().Count(resource, "") == 0 || isExempt(w.Kind) {
		return nil, nil
	}
	return kind.Cached(w.Cluster, resource, func(configurations storage.View) (all []*hook, _ error) {
		for record := range configurations.All() {
			hooks, err := storage.Derive(record, hooksSlot{}, nil, func() ([]*hook, error) { return parseHooks(record.Value) })
			if err != nil {
				return nil, err
			}
			all = append(all, hooks...)
		}
		return all, nil
	})
}

// isExempt keeps a broken webhook from blocking its own repair.
func isExempt(k *kind.Kind) bool { return k.GVK.Group == admissionregistrationv1.GroupName }

// parseHooks reads either kind of configuration: a validating one has a subset of the fields.
func parseHooks(stored []byte) ([]*hook, error) {
	var configuration admissionregistrationv1.MutatingWebhookConfiguration
	err := kind.Decode(stored, &configuration)
	if err != nil {
		return nil, err
	}
	var hooks []*hook
	for _, webhook := range configuration.Webhooks {
		h := &hook{MutatingWebhook: webhook}
		for _, condition := range webhook.MatchConditions {
			compiled, err := matchconditions.Compile(condition.Expression)
			if err != nil {
				return nil, err
			}
			h.conditions = append(h.conditions, compiled)
		}
		if h.namespaces, err = metav1.LabelSelectorAsSelector(webhook.NamespaceSelector); err != nil {
			return nil, err
		}
		if h.objects, err = metav1.LabelSelectorAsSelector(webhook.ObjectSelector); err != nil {
			return nil, err
		}
		hooks = append(hooks, h)
	}
	return hooks, nil
}
