package services

import (
	"net/netip"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

func validateGated(p profile.Profile, service *schemas.Service) field.ErrorList {
	addresses := append(specAddresses(&service.Spec.ServiceSpec), statusAddresses(service)...)
	if len(service.Spec.LoadBalancerSourceRanges) == 0 {
		const key = corev1.AnnotationLoadBalancerSourceRangesKey
		for cidr := range strings.SplitSeq(service.Annotations[key], ",") {
			addresses.AddCIDR(rule.Annotations().Key(key), strings.TrimSpace(cidr))
		}
	}
	r := rule.Errors{List: addresses.Validate(p)}
	if service.Name != "" && !p.Enabled("RelaxedServiceNameValidation") {
		r.Invalid(field.NewPath("metadata", "name"), service.Name, validation.IsDNS1035Label(service.Name)...)
	}
	switch wanted := apiutil.Deref(service.Spec.TrafficDistribution); wanted {
	case corev1.ServiceTrafficDistributionPreferSameZone, corev1.ServiceTrafficDistributionPreferSameNode:
		if !p.Enabled("PreferSameTrafficDistribution") {
			r.Add(field.NotSupported(rule.Spec("trafficDistribution"), wanted, []string{"PreferClose"}))
		}
	}
	return r.List
}

func specAddresses(spec *corev1.ServiceSpec) (addresses rule.Addresses) {
	for i, address := range spec.ClusterIPs {
		addresses.AddIP(rule.Spec("clusterIPs").Index(i), address)
	}
	for i, address := range spec.ExternalIPs {
		addresses.AddIP(rule.Spec("externalIPs").Index(i), address)
	}
	for i, cidr := range spec.LoadBalancerSourceRanges {
		addresses.AddCIDR(rule.Spec("loadBalancerSourceRanges").Index(i), strings.TrimSpace(cidr))
	}
	return addresses
}

func statusAddresses(service *schemas.Service) (addresses rule.Addresses) {
	for i, ingress := range service.Status.LoadBalancer.Ingress {
		addresses.AddIP(rule.Status("loadBalancer", "ingress").Index(i).Child("ip"), ingress.IP)
	}
	return addresses
}

func specWarnings(p profile.Profile, service *schemas.Service) (warnings []string) {
	spec := &service.Spec.ServiceSpec
	addresses := specAddresses(spec)
	addresses.AddIP(rule.Spec("loadBalancerIP"), spec.LoadBalancerIP)
	for _, address := range addresses {
		// Services had some of these warnings before other kinds did.
		if p.Enabled("CanonicalIPsAndCIDRs") || !isSpelledAsParsed(address) {
			warnings = append(warnings, address.Warnings()...)
		}
	}

	warnIf := func(condition bool, warning string) {
		if condition {
			warnings = append(warnings, warning)
		}
	}
	_, hasHints := service.Annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	warnIf(hasHints, "annotation "+corev1.DeprecatedAnnotationTopologyAwareHints+" is deprecated; use "+corev1.AnnotationTopologyMode)
	warnIf(len(spec.ExternalIPs) > 0 && p.Enabled("ServiceExternalIPsDeprecation"),
		"spec.externalIPs is deprecated and may no longer be implemented in some clusters")
	warnIf(apiutil.Deref(spec.TrafficDistribution) == "PreferClose" && p.Enabled("PreferCloseDeprecation"),
		`spec.trafficDistribution: "PreferClose" is deprecated; use "PreferSameZone"`)
	if isHeadless(spec) && p.Enabled("HeadlessServiceWarnings") {
		warnIf(spec.LoadBalancerIP != "", "spec.loadBalancerIP is ignored for headless services")
		warnIf(len(spec.ExternalIPs) > 0, "spec.externalIPs is ignored for headless services")
		warnIf(spec.SessionAffinity != corev1.ServiceAffinityNone,
			"spec.sessionAffinity is ignored for headless services")
	}
	isExternalName := spec.Type == corev1.ServiceTypeExternalName
	warnIf(isExternalName && len(spec.ExternalIPs) > 0, `spec.externalIPs is ignored when spec.type is "ExternalName"`)
	warnIf(!isExternalName && spec.ExternalName != "",
		`spec.externalName is ignored when spec.type is not "ExternalName"`)
	return warnings
}

// isSpelledAsParsed reports whether package netip reads an address and writes it the same way.
func isSpelledAsParsed(address rule.Address) bool {
	text, _, _ := strings.Cut(address.Text, "/")
	parsed, err := netip.ParseAddr(text)
	return err == nil && parsed.String() == text
}
