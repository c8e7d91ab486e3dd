// Package apiservices keeps the Available condition of APIServices. No request is ever forwarded to one.
package apiservices

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	aggregatorv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

// Availability marks an APIService as available if this server serves its API itself, as it does metrics.k8s.io.
func Availability(mgr *loop.Manager) {
	apis := loop.Watch[*aggregatorv1.APIService](mgr)
	apis.Notify(loop.NewQueue(mgr, "apiservice-availability", func(ctx context.Context, key loop.Key) error {
		api := apis.Get(key)
		if api == nil || api.Spec.Service == nil {
			return nil
		}
		api = api.DeepCopy()
		shown := apiutil.FindOrAdd(&api.Status.Conditions, func(c aggregatorv1.APIServiceCondition) bool {
			return c.Type == aggregatorv1.Available
		})
		wanted := conditionOf(api, mgr.Resources)
		if shown.Status == wanted.Status && shown.Message == wanted.Message {
			return nil
		}
		*shown = wanted
		return apis.UpdateStatus(ctx, api)
	}))
}

func conditionOf(api *aggregatorv1.APIService, served []registry.Resource) aggregatorv1.APIServiceCondition {
	condition := aggregatorv1.APIServiceCondition{
		Type: aggregatorv1.Available, Status: aggregatorv1.ConditionTrue, LastTransitionTime: metav1.Now(),
		Reason: "Passed", Message: "all checks passed",
	}
	version := schema.GroupVersion{Group: api.Spec.Group, Version: api.Spec.Version}
	if !slices.ContainsFunc(served, func(r registry.Resource) bool { return r.GroupVersion == version && r.Schema == nil }) {
		condition.Status = aggregatorv1.ConditionFalse
		condition.Reason = "FailedDiscoveryCheck"
		condition.Message = fmt.Sprintf("mini-apiserver runs no containers, so nothing answers for %s at the Service %s/%s",
			version, api.Spec.Service.Namespace, api.Spec.Service.Name)
	}
	return condition
}
