package resource

import (
	"slices"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/core/nodeselector"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateDeviceClaim(claim *resourcev1.DeviceClaim, path *field.Path) field.ErrorList {
	requests := path.Child("requests")
	r := rule.Errors{List: rule.Repeats(claim.Requests, requests, "name", func(r resourcev1.DeviceRequest) string {
		return r.Name
	})}
	for i, request := range claim.Requests {
		validateRequest(&r, request, requests.Index(i))
	}
	for i, constraint := range claim.Constraints {
		at := path.Child("constraints").Index(i)
		validateRequestNames(&r, claim, constraint.Requests, at.Child("requests"))
		if (constraint.MatchAttribute == nil) == (constraint.DistinctAttribute == nil) {
			r.Required(at, "exactly one of `matchAttribute` or `distinctAttribute` is required")
		}
	}
	for i, config := range claim.Config {
		validateRequestNames(&r, claim, config.Requests, path.Child("config").Index(i).Child("requests"))
	}
	return r.List
}

func validateRequest(r *rule.Errors, request resourcev1.DeviceRequest, path *field.Path) {
	if (request.Exactly == nil) == (len(request.FirstAvailable) == 0) {
		r.Required(path, "exactly one of `exactly` or `firstAvailable` is required")
	}
	validateCount := func(mode resourcev1.DeviceAllocationMode, count int64, path *field.Path) {
		if mode == resourcev1.DeviceAllocationModeAll && count != 0 {
			r.Invalid(path.Child("count"), count, "must not be specified when allocationMode is 'All'")
		}
	}
	if exactly := request.Exactly; exactly != nil {
		validateCount(exactly.AllocationMode, exactly.Count, path.Child("exactly"))
	}
	choices := path.Child("firstAvailable")
	r.Add(rule.Repeats(request.FirstAvailable, choices, "name", func(r resourcev1.DeviceSubRequest) string {
		return r.Name
	})...)
	for i, choice := range request.FirstAvailable {
		validateCount(choice.AllocationMode, choice.Count, choices.Index(i))
	}
}

func validateRequestNames(r *rule.Errors, claim *resourcev1.DeviceClaim, names []string, path *field.Path) {
	for i, name := range names {
		validateRequestName(r, claim, name, path.Index(i))
	}
}

// validateRequestName takes "REQUEST" or "REQUEST/SUBREQUEST".
func validateRequestName(r *rule.Errors, claim *resourcev1.DeviceClaim, name string, path *field.Path) {
	first, second, hasSecond := strings.Cut(name, "/")
	isSecond := func(choice resourcev1.DeviceSubRequest) bool { return choice.Name == second }
	if !slices.ContainsFunc(claim.Requests, func(request resourcev1.DeviceRequest) bool {
		return request.Name == first && (!hasSecond || slices.ContainsFunc(request.FirstAvailable, isSecond))
	}) {
		r.Invalid(path, name, "must be the name of a request in the claim, or of a request and a subrequest separated by '/'")
	}
}

func validateResourceClaimStatus(claim, old *resourcev1.ResourceClaim) field.ErrorList {
	var r rule.Errors
	status, path := &claim.Status, rule.Status()
	r.Add(rule.Repeats(status.ReservedFor, path.Child("reservedFor"), "uid",
		func(r resourcev1.ResourceClaimConsumerReference) string { return string(r.UID) })...)
	switch at := path.Child("allocation"); {
	case status.Allocation == nil && len(status.ReservedFor) > 0:
		r.Forbidden(path.Child("reservedFor"), "may not be specified without an allocation")
	case status.Allocation == nil:
	case old.Status.Allocation != nil:
		r.Add(immutableJSON(status.Allocation, old.Status.Allocation, at)...)
	default:
		validateAllocation(&r, &claim.Spec.Devices, status.Allocation, at)
	}
	if status.Allocation != nil { // Kubernetes clears the devices of a claim that is being freed
		validateDeviceStatuses(&r, status, path.Child("devices"))
	}
	return r.List
}

func validateAllocation(r *rule.Errors, claim *resourcev1.DeviceClaim, allocation *resourcev1.AllocationResult,
	path *field.Path) {
	r.Add(nodeselector.Validate(allocation.NodeSelector, path.Child("nodeSelector"))...)
	for i, result := range allocation.Devices.Results {
		validateRequestName(r, claim, result.Request, path.Child("devices", "results").Index(i).Child("request"))
	}
	for i, config := range allocation.Devices.Config {
		validateRequestNames(r, claim, config.Requests, path.Child("devices", "config").Index(i).Child("requests"))
	}
}

func validateDeviceStatuses(r *rule.Errors, status *resourcev1.ResourceClaimStatus, path *field.Path) {
	idOf := func(parts ...string) string { return strings.TrimSuffix(strings.Join(parts, "/"), "/") }
	allocated, seen := rule.Seen[string]{}, rule.Seen[string]{}
	for _, result := range status.Allocation.Devices.Results {
		allocated[idOf(result.Driver, result.Pool, result.Device, string(apiutil.Deref(result.ShareID)))] = true
	}
	for i, device := range status.Devices {
		if id := idOf(device.Driver, device.Pool, device.Device, apiutil.Deref(device.ShareID)); !allocated[id] {
			r.Invalid(path.Index(i), id, "must be an allocated device in the claim")
		} else if seen.Again(id) {
			r.Add(field.Duplicate(path.Index(i), id))
		}
		for j, address := range apiutil.Deref(device.NetworkData).IPs {
			r.Add(validation.IsValidInterfaceAddress(path.Index(i).Child("networkData", "ips").Index(j), address)...)
		}
	}
}
