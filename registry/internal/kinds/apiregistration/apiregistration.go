// Package apiregistration holds the kinds of apiregistration.k8s.io: APIService.
package apiregistration

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{{
		Type:   kind.TypeOf(aggregatorv1.SchemeGroupVersion, aggregatorv1.SetObjectDefaults_APIService),
		Plural: "apiservices", Categories: []string{"api-extensions"},
		NotActedOn:   "mini-apiserver forwards no request to an APIService; metrics.k8s.io is built in",
		Strategy:     kind.Strategy{Prepare: kind.Typed(prepareAPIService), NeedsResourceVersion: true},
		Subresources: []kind.Subresource{kind.Status(prepareStatus, fieldpath.MakePathOrDie("metadata"))},
		Table: kind.TableOf(
			kind.Cells("Service", "What serves the API.", func(api *aggregatorv1.APIService) string {
				if service := api.Spec.Service; service != nil {
					return service.Namespace + "/" + service.Name
				}
				return "Local"
			}),
			kind.Cells("Available", "Whether it answers.", availability),
		),
	}}}
}

func prepareAPIService(_ *kind.Write, api, old *aggregatorv1.APIService) error {
	if old == nil && api.Spec.Service == nil {
		api.Status.Conditions = []aggregatorv1.APIServiceCondition{{
			Type: aggregatorv1.Available, Status: aggregatorv1.ConditionTrue, LastTransitionTime: metav1.Now().Rfc3339Copy(),
			Reason: "Local", Message: "Local APIServices are always available",
		}}
	}
	return nil
}

// prepareStatus ignores changes to the metadata, but leaves a deletion time for validation to refuse.
func prepareStatus(w *kind.Write) error {
	sent := w.Object.GetDeletionTimestamp()
	err := kind.ResetMetadata(w)
	w.Object.SetDeletionTimestamp(sent)
	return err
}

func availability(api *aggregatorv1.APIService) string {
	for _, condition := range api.Status.Conditions {
		if condition.Type != aggregatorv1.Available {
			continue
		}
		if condition.Status != aggregatorv1.ConditionTrue && condition.Reason != "" {
			return string(condition.Status) + " (" + condition.Reason + ")"
		}
		return string(condition.Status)
	}
	return string(aggregatorv1.ConditionUnknown)
}
