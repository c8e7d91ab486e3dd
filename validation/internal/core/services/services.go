// Package services validates Service, as far as schemas/constraints/core/services.yaml cannot.
package services

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const onlyForBalancers = "may only be used when `type` is 'LoadBalancer'"

// Rules returns the rules of Service.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{rule.For[*schemas.Service]{
		Name: apivalidation.NameIsDNSLabel,
		Object: func(service *schemas.Service) field.ErrorList {
			spec, path := &service.Spec.ServiceSpec, rule.Spec()
			return slices.Concat(
				metavalidation.ValidateLabels(spec.Selector, path.Child("selector")),
				validateServicePorts(path.Child("ports"), spec), validateExternalName(path, spec), validateClusterIPs(path, spec),
				validateExposure(path, spec), validateSourceRanges(service), validateTopologyAnnotations(service.Annotations),
			)
		},
		Update:       validateServiceUpdate,
		Subresources: map[string]func(_, _ *schemas.Service) field.ErrorList{"status": validateServiceStatus},
		Gated:        func(service *schemas.Service) field.ErrorList { return validateGated(p, service) },
		Warnings: func(service, _ *schemas.Service, subresource string) []string {
			if subresource != "" {
				return statusAddresses(service).Warnings(p)
			}
			return specWarnings(p, service)
		},
	}}
}

func isHeadless(spec *corev1.ServiceSpec) bool { return spec.ClusterIP == corev1.ClusterIPNone }

func validateServicePorts(path *field.Path, spec *corev1.ServiceSpec) (errs field.ErrorList) {
	if len(spec.Ports) == 0 && !isHeadless(spec) && spec.Type != corev1.ServiceTypeExternalName {
		return field.ErrorList{field.Required(path, "")}
	}
	// Each key has only the fields that may not repeat together.
	seen := map[corev1.ServicePort]bool{}
	repeats := func(key corev1.ServicePort) bool {
		repeated := seen[key]
		seen[key] = true
		return repeated
	}
	for i, port := range spec.Ports {
		at := path.Index(i)
		if port.Name == "" && len(spec.Ports) > 1 {
			errs = append(errs, field.Required(at.Child("name"), ""))
		} else if repeats(corev1.ServicePort{Name: port.Name}) {
			errs = append(errs, field.Duplicate(at.Child("name"), port.Name))
		}
		if repeats(corev1.ServicePort{Protocol: port.Protocol, Port: port.Port}) {
			errs = append(errs, field.Duplicate(at, port.Port))
		}
		if port.NodePort == 0 {
			continue
		}
		if spec.Type == corev1.ServiceTypeClusterIP {
			errs = append(errs, field.Forbidden(at.Child("nodePort"), "may not be used when `type` is 'ClusterIP'"))
		}
		if repeats(corev1.ServicePort{Protocol: port.Protocol, NodePort: port.NodePort}) {
			errs = append(errs, field.Duplicate(at.Child("nodePort"), port.NodePort))
		}
	}
	return errs
}

func validateExternalName(path *field.Path, spec *corev1.ServiceSpec) (errs field.ErrorList) {
	if spec.Type != corev1.ServiceTypeExternalName {
		return nil
	}
	forbid := func(name string, isSet bool) {
		if isSet {
			errs = append(errs, field.Forbidden(path.Child(name), "may not be set for ExternalName services"))
		}
	}
	forbid("clusterIPs", len(spec.ClusterIPs) > 0)
	forbid("ipFamilies", len(spec.IPFamilies) > 0)
	forbid("ipFamilyPolicy", spec.IPFamilyPolicy != nil)
	// A last dot marks the name as fully qualified.
	name := strings.TrimSuffix(spec.ExternalName, ".")
	if name == "" {
		return append(errs, field.Required(path.Child("externalName"), ""))
	}
	return append(errs, rule.Invalid(path.Child("externalName"), name, validation.IsDNS1123Subdomain(name)...)...)
}

func validateClusterIPs(specPath *field.Path, spec *corev1.ServiceSpec) (errs field.ErrorList) {
	path, addresses := specPath.Child("clusterIPs"), spec.ClusterIPs
	refuse := func(path *field.Path, problem string) {
		errs = append(errs, field.Invalid(path, addresses, problem))
	}
	switch {
	case spec.Type == corev1.ServiceTypeExternalName || spec.ClusterIP == "" && len(addresses) == 0:
		return nil
	case spec.ClusterIP == "":
		refuse(path, "must be empty when `clusterIP` is not specified")
	case len(addresses) == 0 || addresses[0] != spec.ClusterIP:
		refuse(path, "first value must match `clusterIP`")
	}
	if len(addresses) > 2 {
		refuse(path, "may only hold up to 2 values")
	}
	for i, address := range addresses {
		if i == 0 && address == corev1.ClusterIPNone {
			if len(addresses) > 1 {
				refuse(path, "'None' must be the first and only value")
			} else if isHeadless(spec) && (spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeLoadBalancer) {
				refuse(path.Index(0), "may not be set to 'None' for "+string(spec.Type)+" services")
			}
			continue
		}
		errs = append(errs, validation.IsValidIPForLegacyField(path.Index(i), address, false, nil)...)
		family := netutils.IPFamilyOfString(address)
		if family == netutils.IPFamilyUnknown {
			continue
		}
		if i == 1 && family == netutils.IPFamilyOfString(addresses[0]) {
			refuse(path, "may specify no more than one IP for each IP family")
		}
		other := map[netutils.IPFamily]corev1.IPFamily{netutils.IPv4: corev1.IPv6Protocol, netutils.IPv6: corev1.IPv4Protocol}[family]
		if i < len(spec.IPFamilies) && spec.IPFamilies[i] == other {
			refuse(path.Index(i), "expected an "+string(other)+" value as indicated by `ipFamilies`")
		}
	}
	return errs
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeLoadBalancer && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

// validateExposure validates the fields about traffic from outside the cluster.
func validateExposure(path *field.Path, spec *corev1.ServiceSpec) (errs field.ErrorList) {
	for i, address := range spec.ExternalIPs {
		errs = append(errs, rule.ReachableIP(path.Child("externalIPs").Index(i), address)...)
	}
	isBalanced := spec.Type == corev1.ServiceTypeLoadBalancer
	if !isBalanced && spec.AllocateLoadBalancerNodePorts != nil {
		errs = append(errs, field.Forbidden(path.Child("allocateLoadBalancerNodePorts"), onlyForBalancers))
	}
	if !isBalanced && spec.LoadBalancerClass != nil {
		errs = append(errs, field.Forbidden(path.Child("loadBalancerClass"), onlyForBalancers))
	}

	policy := spec.ExternalTrafficPolicy
	policies := []corev1.ServiceExternalTrafficPolicy{corev1.ServiceExternalTrafficPolicyCluster, corev1.ServiceExternalTrafficPolicyLocal}
	isExposed := isBalanced || spec.Type == corev1.ServiceTypeNodePort || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
	if !isExposed && policy != "" {
		errs = append(errs, field.Invalid(path.Child("externalTrafficPolicy"), policy, "may only be set for externally-accessible services"))
	} else if isExposed && !slices.Contains(policies, policy) {
		errs = append(errs, field.NotSupported(path.Child("externalTrafficPolicy"), policy, policies))
	}
	if !hasHealthCheck(spec) && spec.HealthCheckNodePort != 0 {
		errs = append(errs, field.Invalid(path.Child("healthCheckNodePort"), spec.HealthCheckNodePort,
			"may only be set when `type` is 'LoadBalancer' and `externalTrafficPolicy` is 'Local'"))
	}
	return errs
}

// validateSourceRanges validates the field or, if that is empty, the annotation that came before it.
func validateSourceRanges(service *schemas.Service) (errs field.ErrorList) {
	// The capital letter is Kubernetes'.
	path, ranges := rule.Spec("LoadBalancerSourceRanges"), service.Spec.LoadBalancerSourceRanges
	pathOf := path.Index
	if len(ranges) == 0 {
		text, ok := service.Annotations[corev1.AnnotationLoadBalancerSourceRangesKey]
		if !ok {
			return nil
		}
		path = rule.Annotations().Key(corev1.AnnotationLoadBalancerSourceRangesKey)
		pathOf = func(int) *field.Path { return path }
		if strings.TrimSpace(text) != "" {
			ranges = strings.Split(text, ",")
		}
	}
	if service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		errs = append(errs, field.Forbidden(path, onlyForBalancers))
	}
	for i, cidr := range ranges {
		errs = append(errs, validation.IsValidCIDRForLegacyField(pathOf(i), strings.TrimSpace(cidr), false, nil)...)
	}
	return errs
}

func validateTopologyAnnotations(annotations map[string]string) field.ErrorList {
	hints, hasHints := annotations[corev1.DeprecatedAnnotationTopologyAwareHints]
	if mode, hasMode := annotations[corev1.AnnotationTopologyMode]; hasMode && hasHints && mode != hints {
		return field.ErrorList{field.Invalid(rule.Annotations().Key(corev1.AnnotationTopologyMode), mode,
			"must match annotations["+corev1.DeprecatedAnnotationTopologyAwareHints+"] when both are specified")}
	}
	return nil
}

func validateServiceUpdate(service, oldService *schemas.Service) (errs field.ErrorList) {
	spec, old, path := &service.Spec.ServiceSpec, &oldService.Spec.ServiceSpec, rule.Spec()
	const setOnce = "may not change once set"
	if spec.Type == corev1.ServiceTypeExternalName || old.Type == corev1.ServiceTypeExternalName {
		return nil
	}
	if len(spec.ClusterIPs) > 0 && spec.ClusterIPs[0] != old.ClusterIP {
		errs = append(errs, field.Invalid(path.Child("clusterIPs").Index(0), spec.ClusterIPs, setOnce))
	}
	if spec.Type == corev1.ServiceTypeLoadBalancer && old.Type == spec.Type && !ptr.Equal(spec.LoadBalancerClass, old.LoadBalancerClass) {
		errs = append(errs, field.Invalid(path.Child("loadBalancerClass"), spec.LoadBalancerClass, setOnce))
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) && spec.HealthCheckNodePort != old.HealthCheckNodePort {
		errs = append(errs, field.Forbidden(path.Child("healthCheckNodePort"), "field is immutable"))
	}
	return errs
}

func validateServiceStatus(service, _ *schemas.Service) (errs field.ErrorList) {
	path := rule.Status("loadBalancer", "ingress")
	if len(service.Status.LoadBalancer.Ingress) > 0 && service.Spec.Type != corev1.ServiceTypeLoadBalancer {
		return field.ErrorList{field.Forbidden(path, "may only be used when `spec.type` is 'LoadBalancer'")}
	}
	for i, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.IP == "" && ingress.IPMode != nil {
			errs = append(errs, field.Forbidden(path.Index(i).Child("ipMode"), "may not be specified when `ip` is not set"))
		}
		if netutils.ParseIPSloppy(ingress.Hostname) != nil {
			errs = append(errs, field.Invalid(path.Index(i).Child("hostname"), ingress.Hostname, "must be a DNS name, not an IP address"))
		}
	}
	return errs
}
