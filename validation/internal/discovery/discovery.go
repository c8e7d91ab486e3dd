// Package discovery validates the kinds of discovery.k8s.io, as far as schemas/constraints/discovery.yaml cannot.
package discovery

import (
	"reflect"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{rule.For[*discoveryv1.EndpointSlice]{
		Object: validateSlicePorts,
		Create: sliceEndpoints,
		Update: func(slice, old *discoveryv1.EndpointSlice) field.ErrorList {
			errs := rule.Immutable(slice.AddressType, old.AddressType, field.NewPath("addressType"))
			if reflect.DeepEqual(slice.Endpoints, old.Endpoints) {
				return errs
			}
			return append(errs, sliceEndpoints(slice)...)
		},
		Gated: func(slice *discoveryv1.EndpointSlice) (errs field.ErrorList) {
			if slice.AddressType != discoveryv1.AddressTypeIPv6 || !p.Enabled("CanonicalIPsAndCIDRs") {
				return sliceAddresses(slice).Validate(p)
			}
			for _, address := range sliceAddresses(slice) {
				errs = append(errs, validation.IsValidIP(address.Path, address.Text)...)
			}
			return errs
		},
		Warnings: func(slice, old *discoveryv1.EndpointSlice, _ string) []string {
			return sliceWarnings(p, slice, old)
		},
	}}
}

func validateSlicePorts(slice *discoveryv1.EndpointSlice) field.ErrorList {
	ports := field.NewPath("ports")
	nameOf := func(port discoveryv1.EndpointPort) string { return ptr.Deref(port.Name, "") }
	errs := rule.Repeats(slice.Ports, ports, "name", nameOf)
	for i, port := range slice.Ports {
		// The default name is the empty one, which the schema's format would refuse.
		if name := nameOf(port); name != "" {
			errs = append(errs, rule.Invalid(ports.Index(i).Child("name"), name, validation.IsDNS1123Label(name)...)...)
		}
	}
	return errs
}

func sliceEndpoints(slice *discoveryv1.EndpointSlice) (errs field.ErrorList) {
	for i, endpoint := range slice.Endpoints {
		path := field.NewPath("endpoints").Index(i)
		for j, address := range endpoint.Addresses {
			errs = append(errs, sliceAddress(address, slice.AddressType, path.Child("addresses"), j)...)
		}
		if hints := endpoint.Hints; hints != nil {
			errs = append(errs, rule.Repeats(hints.ForZones, path.Child("hints", "forZones"), "name",
				func(zone discoveryv1.ForZone) string { return zone.Name })...)
			errs = append(errs, rule.Repeats(hints.ForNodes, path.Child("hints", "forNodes"), "name",
				func(node discoveryv1.ForNode) string { return node.Name })...)
		}
	}
	return errs
}

func sliceAddress(address string, addressType discoveryv1.AddressType, list *field.Path, i int) (errs field.ErrorList) {
	path := list.Index(i)
	switch addressType {
	case discoveryv1.AddressTypeFQDN:
		return validation.IsFullyQualifiedDomainName(path, address)
	case discoveryv1.AddressTypeIPv4, discoveryv1.AddressTypeIPv6:
		errs = validation.IsValidIPForLegacyField(path, address, false, nil)
	default:
		return nil
	}
	if len(errs) > 0 {
		return errs
	}
	if netutils.IsIPv6String(address) != (addressType == discoveryv1.AddressTypeIPv6) {
		errs = rule.Invalid(list, address, "must be an "+string(addressType)+" address")
	}
	return append(errs, rule.ReachableIP(path, address)...)
}

func sliceWarnings(p profile.Profile, slice, old *discoveryv1.EndpointSlice) []string {
	if slice.AddressType == discoveryv1.AddressTypeFQDN {
		if old != nil {
			return nil
		}
		return []string{"spec.addressType: FQDN endpoints are deprecated"}
	}
	switch slice.Labels[discoveryv1.LabelManagedBy] {
	case "endpointslice-controller.k8s.io", "endpointslicemirroring-controller.k8s.io":
		return nil // Kubernetes does not warn its own controllers
	}
	return sliceAddresses(slice).Warnings(p)
}

func sliceAddresses(slice *discoveryv1.EndpointSlice) (addresses rule.Addresses) {
	for i, endpoint := range slice.Endpoints {
		for j, address := range endpoint.Addresses {
			addresses.AddIP(field.NewPath("endpoints").Index(i).Child("addresses").Index(j), address)
		}
	}
	return addresses
}
