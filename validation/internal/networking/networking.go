// Package networking validates the kinds of networking.k8s.io, as far as schemas/constraints/networking.yaml cannot.
package networking

import (
	"fmt"
	"slices"
	"strings"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	netutils "k8s.io/utils/net"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

const classAnnotation = "kubernetes.io/ingress.class"

// Rules returns the rules of the API group's kinds.
func Rules(p profile.Profile) []rule.Set {
	return []rule.Set{
		rule.For[*networkingv1.Ingress]{
			Object:       ingressSpec,
			Create:       validateIngressClassName,
			Subresources: map[string]func(_, _ *networkingv1.Ingress) field.ErrorList{"status": ingressStatus},
			Gated: func(ingress *networkingv1.Ingress) field.ErrorList {
				return validateGatedIngress(p, ingress)
			},
			Warnings: func(ingress, old *networkingv1.Ingress, subresource string) []string {
				if subresource == "status" {
					return ingressAddresses(ingress).Warnings(p)
				}
				return ingressClassWarnings(ingress, old)
			},
		},
		rule.For[*networkingv1.IngressClass]{
			Object: validateIngressClassScope,
			Update: func(class, old *networkingv1.IngressClass) field.ErrorList {
				return rule.Immutable(class.Spec.Controller, old.Spec.Controller, rule.Spec("controller"))
			},
		},
		rule.For[*networkingv1.NetworkPolicy]{
			Object: validateNetworkPolicy,
			Gated:  func(policy *networkingv1.NetworkPolicy) field.ErrorList { return ipBlocks(policy).Validate(p) },
			Warnings: func(policy, _ *networkingv1.NetworkPolicy, _ string) []string {
				return ipBlocks(policy).Warnings(p)
			},
		},
		rule.For[*networkingv1.IPAddress]{
			Name: func(name string, _ bool) []string { return schemas.FormatProblems("strict-ip", name) },
			Update: func(address, old *networkingv1.IPAddress) field.ErrorList {
				return rule.Immutable(address.Spec.ParentRef, old.Spec.ParentRef, rule.Spec("parentRef"))
			},
		},
		rule.For[*networkingv1.ServiceCIDR]{Object: validateServiceCIDR, Update: validateServiceCIDRUpdate},
	}
}

func ingressSpec(ingress *networkingv1.Ingress) (errs field.ErrorList) {
	spec, path := ingress.Spec, rule.Spec()
	if spec.DefaultBackend != nil {
		errs = validateIngressBackend(*spec.DefaultBackend, path.Child("defaultBackend"))
	} else if len(spec.Rules) == 0 {
		errs = rule.Invalid(path, spec.Rules, "either `defaultBackend` or `rules` must be specified")
	}
	for i, certificate := range spec.TLS {
		for j, host := range certificate.Hosts {
			errs = append(errs, validateHostPattern(host, path.Child("tls").Index(i).Child("hosts").Index(j))...)
		}
	}
	for i, route := range spec.Rules {
		path := path.Child("rules").Index(i)
		if route.Host != "" {
			errs = slices.Concat(errs, validateNotIP(route.Host, path.Child("host")), validateHostPattern(route.Host, path.Child("host")))
		}
		if route.HTTP != nil {
			for j, match := range route.HTTP.Paths {
				errs = append(errs, validateIngressPath(match, path.Child("http", "paths").Index(j))...)
			}
		}
	}
	return errs
}

func validateHostPattern(host string, path *field.Path) field.ErrorList {
	if strings.Contains(host, "*") {
		return rule.Invalid(path, host, validation.IsWildcardDNS1123Subdomain(host)...)
	}
	return rule.Invalid(path, host, validation.IsDNS1123Subdomain(host)...)
}

func validateNotIP(host string, path *field.Path) field.ErrorList {
	if netutils.ParseIPSloppy(host) == nil {
		return nil
	}
	return rule.Invalid(path, host, "must be a DNS name, not an IP address")
}

func validateIngressPath(match networkingv1.HTTPIngressPath, path *field.Path) field.ErrorList {
	if match.PathType == nil {
		return nil
	}
	var problems []string
	literal := *match.PathType == networkingv1.PathTypeExact || *match.PathType == networkingv1.PathTypePrefix
	free := *match.PathType == networkingv1.PathTypeImplementationSpecific
	if (literal || free && match.Path != "") && !strings.HasPrefix(match.Path, "/") {
		problems = append(problems, "must be an absolute path")
	}
	if literal {
		for _, ambiguous := range []string{"//", "/./", "/../", "%2f", "%2F"} {
			if strings.Contains(match.Path, ambiguous) {
				problems = append(problems, "must not contain '"+ambiguous+"'")
			}
		}
		if strings.HasSuffix(match.Path, "/.") || strings.HasSuffix(match.Path, "/..") {
			problems = append(problems, "cannot end with '/.' or '/..'")
		}
	}
	return append(rule.Invalid(path.Child("path"), match.Path, problems...), validateIngressBackend(match.Backend, path.Child("backend"))...)
}

func validateIngressBackend(backend networkingv1.IngressBackend, path *field.Path) field.ErrorList {
	switch service := backend.Service; {
	case service == nil && backend.Resource == nil:
		return rule.Invalid(path, "", "resource or service backend is required")
	case service == nil:
		return nil
	case backend.Resource != nil:
		return rule.Invalid(path, "", "cannot set both resource and service backends")
	case service.Port.Name != "" && service.Port.Number != 0:
		return rule.Invalid(path, "", "cannot set both port name & port number")
	case service.Port == networkingv1.ServiceBackendPort{}:
		return field.ErrorList{field.Required(path, "port name or number is required")}
	}
	return nil
}

func validateIngressClassName(ingress *networkingv1.Ingress) field.ErrorList {
	annotated, found := ingress.Annotations[classAnnotation]
	if named := ingress.Spec.IngressClassName; !found || named == nil || *named == annotated {
		return nil
	}
	return rule.Invalid(field.NewPath("annotations", classAnnotation), annotated, "must match `ingressClassName` when both are specified")
}

func balancerPath(i int) *field.Path { return rule.Status("loadBalancer", "ingress").Index(i) }

func ingressStatus(ingress, _ *networkingv1.Ingress) (errs field.ErrorList) {
	for i, point := range ingress.Status.LoadBalancer.Ingress {
		if host, path := point.Hostname, balancerPath(i).Child("hostname"); host != "" {
			errs = slices.Concat(errs, validateNotIP(host, path), rule.Invalid(path, host, validation.IsDNS1123Subdomain(host)...))
		}
	}
	return errs
}

func ingressClassWarnings(ingress, old *networkingv1.Ingress) []string {
	if _, annotated := ingress.Annotations[classAnnotation]; annotated && old == nil && ingress.Spec.IngressClassName == nil {
		return []string{fmt.Sprintf("annotation %q is deprecated, please use 'spec.ingressClassName' instead", classAnnotation)}
	}
	return nil
}

func ingressAddresses(ingress *networkingv1.Ingress) (addresses rule.Addresses) {
	for i, point := range ingress.Status.LoadBalancer.Ingress {
		addresses.AddIP(balancerPath(i).Child("ip"), point.IP)
	}
	return addresses
}

func validateGatedIngress(p profile.Profile, ingress *networkingv1.Ingress) field.ErrorList {
	r := rule.Errors{List: ingressAddresses(ingress).Validate(p)}
	if p.Enabled("RelaxedServiceNameValidation") {
		return r.List
	}
	check := func(backend networkingv1.IngressBackend, path *field.Path) {
		if name := apiutil.Deref(backend.Service).Name; name != "" {
			r.Invalid(path.Child("service", "name"), name, validation.IsDNS1035Label(name)...)
		}
	}
	check(apiutil.Deref(ingress.Spec.DefaultBackend), rule.Spec("defaultBackend"))
	for i, route := range ingress.Spec.Rules {
		for j, match := range apiutil.Deref(route.HTTP).Paths {
			check(match.Backend, rule.Spec("rules").Index(i).Child("http", "paths").Index(j).Child("backend"))
		}
	}
	return r.List
}

func validateIngressClassScope(class *networkingv1.IngressClass) field.ErrorList {
	parameters, path := class.Spec.Parameters, rule.Spec("parameters", "namespace")
	switch {
	case parameters == nil || parameters.Scope == nil:
	case *parameters.Scope == networkingv1.IngressClassParametersReferenceScopeNamespace && parameters.Namespace == nil:
		return field.ErrorList{field.Required(path, "needed for parameters of the scope Namespace")}
	case *parameters.Scope == networkingv1.IngressClassParametersReferenceScopeCluster && parameters.Namespace != nil:
		return field.ErrorList{field.Forbidden(path, "parameters of the scope Cluster have no namespace")}
	}
	return nil
}

// traffic is an ingress or egress rule of a network policy.
type traffic struct {
	ports                []networkingv1.NetworkPolicyPort
	peers                []networkingv1.NetworkPolicyPeer
	portsPath, peersPath *field.Path
}

func trafficOf(policy *networkingv1.NetworkPolicy) (all []traffic) {
	for i, in := range policy.Spec.Ingress {
		path := rule.Spec("ingress").Index(i)
		all = append(all, traffic{in.Ports, in.From, path.Child("ports"), path.Child("from")})
	}
	for i, out := range policy.Spec.Egress {
		path := rule.Spec("egress").Index(i)
		all = append(all, traffic{out.Ports, out.To, path.Child("ports"), path.Child("to")})
	}
	return all
}

func validateNetworkPolicy(policy *networkingv1.NetworkPolicy) field.ErrorList {
	errs := rule.Selector(&policy.Spec.PodSelector, rule.Spec("podSelector"))
	for _, allowed := range trafficOf(policy) {
		for i, port := range allowed.ports {
			errs = append(errs, validatePortRange(port, allowed.portsPath.Index(i).Child("endPort"))...)
		}
		for i, peer := range allowed.peers {
			errs = append(errs, validatePolicyPeer(peer, allowed.peersPath.Index(i))...)
		}
	}
	return errs
}

func validatePortRange(port networkingv1.NetworkPolicyPort, endPath *field.Path) field.ErrorList {
	switch {
	case port.EndPort == nil:
	case port.Port == nil || port.Port.Type != intstr.Int:
		return rule.Invalid(endPath, *port.EndPort, "may only be specified when `port` is a number")
	case *port.EndPort < port.Port.IntVal:
		return rule.Invalid(endPath, *port.EndPort, "must be greater than or equal to `port`")
	}
	return nil
}

func validatePolicyPeer(peer networkingv1.NetworkPolicyPeer, path *field.Path) field.ErrorList {
	errs := append(rule.Selector(peer.PodSelector, path.Child("podSelector")), rule.Selector(peer.NamespaceSelector, path.Child("namespaceSelector"))...)
	selects := peer.PodSelector != nil || peer.NamespaceSelector != nil
	if peer.IPBlock == nil {
		if !selects {
			return field.ErrorList{field.Required(path, "must specify a peer")}
		}
		return errs
	}
	if selects {
		errs = append(errs, field.Forbidden(path, "may not specify both ipBlock and another peer"))
	}
	_, block, err := netutils.ParseCIDRSloppy(peer.IPBlock.CIDR)
	if err != nil {
		return errs // The schema has refused the block.
	}
	blockBits, _ := block.Mask.Size()
	for i, cidr := range peer.IPBlock.Except {
		path := path.Child("ipBlock", "except").Index(i)
		if _, hole, err := netutils.ParseCIDRSloppy(cidr); err != nil {
			errs = append(errs, validation.IsValidCIDRForLegacyField(path, cidr, false, nil)...)
		} else if holeBits, _ := hole.Mask.Size(); holeBits <= blockBits || !block.Contains(hole.IP) {
			errs = append(errs, field.Invalid(path, cidr, "must be a strict subset of `cidr`"))
		}
	}
	return errs
}

func ipBlocks(policy *networkingv1.NetworkPolicy) (addresses rule.Addresses) {
	for _, allowed := range trafficOf(policy) {
		for i, peer := range allowed.peers {
			if peer.IPBlock == nil {
				continue
			}
			path := allowed.peersPath.Index(i).Child("ipBlock")
			addresses.AddCIDR(path.Child("cidr"), peer.IPBlock.CIDR)
			for j, cidr := range peer.IPBlock.Except {
				addresses.AddCIDR(path.Child("except").Index(j), cidr)
			}
		}
	}
	return addresses
}

func validateServiceCIDR(ranges *networkingv1.ServiceCIDR) field.ErrorList {
	cidrs := ranges.Spec.CIDRs
	if dual, err := netutils.IsDualStackCIDRStrings(cidrs); len(cidrs) == 2 && err == nil && !dual {
		return rule.Invalid(rule.Spec("cidrs"), cidrs, "may specify no more than one range for each IP family")
	}
	return nil
}

func validateServiceCIDRUpdate(ranges, old *networkingv1.ServiceCIDR) field.ErrorList {
	kept := ranges.Spec.CIDRs[:min(len(ranges.Spec.CIDRs), len(old.Spec.CIDRs))]
	return rule.Immutable(kept, old.Spec.CIDRs, rule.Spec("cidrs"))
}
