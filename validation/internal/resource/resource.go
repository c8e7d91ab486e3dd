// Package resource validates the kinds of resource.k8s.io, as far as schemas/constraints/resource.yaml cannot.
package resource

import (
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules adds to the schema only what drivers and the scheduler rely on most.
func Rules() []rule.Set {
	type (
		claim    = *resourcev1.ResourceClaim
		template = *resourcev1.ResourceClaimTemplate
		slice    = *resourcev1.ResourceSlice
	)
	return []rule.Set{
		// With no rules at all, these two would take finalizers without a domain.
		rule.For[*resourcev1.DeviceClass]{},
		rule.For[*resourcev1.DeviceTaintRule]{},
		rule.For[claim]{
			Create:       func(c claim) field.ErrorList { return validateDeviceRequests(c.Spec, rule.Spec()) },
			Update:       func(c, old claim) field.ErrorList { return rule.Immutable(c.Spec, old.Spec, rule.Spec()) },
			Subresources: map[string]func(_, _ claim) field.ErrorList{"status": validateResourceClaimStatus},
		},
		rule.For[template]{
			Create: func(t template) field.ErrorList { return validateDeviceRequests(t.Spec.Spec, rule.Spec("spec")) },
			Update: func(t, old template) field.ErrorList { return rule.Immutable(t.Spec, old.Spec, rule.Spec()) },
		},
		rule.For[slice]{
			Object: validateResourceSlice,
			Update: func(s, old slice) field.ErrorList {
				return slices.Concat(
					rule.Immutable(s.Spec.Driver, old.Spec.Driver, rule.Spec("driver")),
					rule.Immutable(s.Spec.NodeName, old.Spec.NodeName, rule.Spec("nodeName")),
					rule.Immutable(s.Spec.Pool.Name, old.Spec.Pool.Name, rule.Spec("pool", "name")))
			},
		},
	}
}

func validateDeviceRequests(spec resourcev1.ResourceClaimSpec, path *field.Path) field.ErrorList {
	path = path.Child("devices", "requests")
	errs := rule.Repeats(spec.Devices.Requests, path, "name", func(r resourcev1.DeviceRequest) string { return r.Name })
	for i, request := range spec.Devices.Requests {
		if (request.Exactly == nil) == (len(request.FirstAvailable) == 0) {
			errs = append(errs, field.Required(path.Index(i), "exactly one of `exactly` or `firstAvailable` is required"))
		}
		errs = append(errs, rule.Repeats(request.FirstAvailable, path.Index(i).Child("firstAvailable"), "name",
			func(r resourcev1.DeviceSubRequest) string { return r.Name })...)
	}
	return errs
}

func validateResourceClaimStatus(claim, old *resourcev1.ResourceClaim) field.ErrorList {
	status, path := claim.Status, rule.Status()
	errs := rule.Repeats(status.ReservedFor, path.Child("reservedFor"), "uid", func(r resourcev1.ResourceClaimConsumerReference) string { return string(r.UID) })
	if status.Allocation == nil && len(status.ReservedFor) > 0 {
		errs = append(errs, field.Forbidden(path.Child("reservedFor"), "may not be specified without an allocation"))
	}
	if status.Allocation != nil && old.Status.Allocation != nil {
		errs = append(errs, rule.Immutable(status.Allocation, old.Status.Allocation, path.Child("allocation"))...)
	}
	return errs
}

func validateResourceSlice(slice *resourcev1.ResourceSlice) field.ErrorList {
	spec, path := slice.Spec, rule.Spec()
	errs := rule.Repeats(spec.Devices, path.Child("devices"), "name", func(d resourcev1.Device) string { return d.Name })
	if spec.NodeSelector != nil {
		errs = append(errs, nodeselector.Validate(spec.NodeSelector, path.Child("nodeSelector"))...)
	}
	placements := []bool{spec.NodeName != nil, spec.NodeSelector != nil, spec.AllNodes != nil, spec.PerDeviceNodeSelection != nil}
	if len(apiutil.Without(placements, false)) != 1 {
		errs = append(errs, field.Required(path, "exactly one of `nodeName`, `nodeSelector`, `allNodes` or `perDeviceNodeSelection` is required"))
	}
	return errs
}
