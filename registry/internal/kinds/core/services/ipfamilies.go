package services

import (
	"fmt"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
)

func familyOf(address netip.Addr) corev1.IPFamily {
	if address.Is4() {
		return corev1.IPv4Protocol
	}
	return corev1.IPv6Protocol
}

// parseAddress also takes the irregular spellings, such as 010.0.0.1, that a cluster IP may have.
func parseAddress(text string) (netip.Addr, bool) {
	address, ok := netip.AddrFromSlice(netutils.ParseIPSloppy(text))
	return address.Unmap(), ok
}

// addressesAreConsistent reports whether there is something to allocate for. If not, validation says why.
func addressesAreConsistent(spec *corev1.ServiceSpec) bool {
	for i, family := range spec.IPFamilies {
		if family != corev1.IPv4Protocol && family != corev1.IPv6Protocol || slices.Index(spec.IPFamilies, family) < i {
			return false
		}
	}
	if len(spec.ClusterIPs) == 0 || spec.ClusterIPs[0] != spec.ClusterIP {
		return len(spec.ClusterIPs) == 0 && spec.ClusterIP == ""
	}
	if spec.ClusterIP == corev1.ClusterIPNone {
		return len(spec.ClusterIPs) == 1
	}
	var families []corev1.IPFamily
	for i, text := range spec.ClusterIPs {
		address, ok := parseAddress(text)
		if !ok || slices.Contains(families, familyOf(address)) || i < len(spec.IPFamilies) && spec.IPFamilies[i] != familyOf(address) {
			return false
		}
		families = append(families, familyOf(address))
	}
	return true
}

// chooseFamilies fills in ipFamilyPolicy and ipFamilies for a cluster that has one family.
func chooseFamilies(spec, old *corev1.ServiceSpec, ours corev1.IPFamily) field.ErrorList {
	// With no address and no pods, a Service is only a name in DNS, and may have any family.
	isOnlyName := spec.ClusterIP == corev1.ClusterIPNone && len(spec.Selector) == 0
	switch {
	case spec.IPFamilyPolicy != nil:
	case old.IPFamilyPolicy != nil:
		spec.IPFamilyPolicy = new(*old.IPFamilyPolicy)
	case isOnlyName:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicyRequireDualStack)
	default:
		spec.IPFamilyPolicy = new(corev1.IPFamilyPolicySingleStack)
	}
	if errs := fitFamiliesToPolicy(spec, old); len(errs) > 0 {
		return errs
	}

	var errs field.ErrorList
	needFamily := func(family corev1.IPFamily, path *field.Path, value any) {
		// A Service from before the range changed its family stays usable.
		if family != ours && (spec.ClusterIP == corev1.ClusterIPNone || !slices.Contains(old.IPFamilies, family)) {
			errs = append(errs, field.Invalid(path, value, fmt.Sprintf("%s is not configured on this cluster", family)))
		}
	}
	for i, text := range spec.ClusterIPs {
		if address, ok := parseAddress(text); ok && i >= len(spec.IPFamilies) {
			needFamily(familyOf(address), field.NewPath("spec", "clusterIPs").Index(i), spec.ClusterIPs)
			spec.IPFamilies = append(spec.IPFamilies, familyOf(address))
		}
	}
	if len(errs) > 0 {
		return errs
	}
	if len(spec.IPFamilies) == 0 {
		spec.IPFamilies = []corev1.IPFamily{ours}
	}
	if isOnlyName {
		for _, family := range []corev1.IPFamily{corev1.IPv4Protocol, corev1.IPv6Protocol} {
			if *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack && !slices.Contains(spec.IPFamilies, family) {
				spec.IPFamilies = append(spec.IPFamilies, family)
			}
		}
		return nil
	}
	if *spec.IPFamilyPolicy == corev1.IPFamilyPolicyRequireDualStack {
		errs = badPolicy(spec, "this cluster is not configured for dual-stack services")
	}
	for i, family := range spec.IPFamilies {
		needFamily(family, field.NewPath("spec", "ipFamilies").Index(i), family)
	}
	return errs
}

// fitFamiliesToPolicy lets a Service have a second family only, and lose it only, by its policy.
func fitFamiliesToPolicy(spec, old *corev1.ServiceSpec) field.ErrorList {
	if *spec.IPFamilyPolicy != corev1.IPFamilyPolicySingleStack {
		if len(spec.IPFamilies) == 1 && len(old.IPFamilies) > 1 {
			return badPolicy(spec, "must be 'SingleStack' to release the secondary IP family")
		}
		return nil
	}
	if len(spec.IPFamilies) > 1 && slices.Equal(spec.IPFamilies, old.IPFamilies) {
		spec.IPFamilies = spec.IPFamilies[:1]
	}
	if len(spec.ClusterIPs) > 1 || len(spec.IPFamilies) > 1 {
		return badPolicy(spec, "must be 'RequireDualStack' or 'PreferDualStack' when multiple IP families are specified")
	}
	return nil
}

func badPolicy(spec *corev1.ServiceSpec, problem string) field.ErrorList {
	return field.ErrorList{field.Invalid(field.NewPath("spec", "ipFamilyPolicy"), *spec.IPFamilyPolicy, problem)}
}
