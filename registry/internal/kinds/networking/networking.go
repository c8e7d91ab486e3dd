// Package networking holds the kinds of networking.k8s.io: Ingress, IngressClass, NetworkPolicy, IPAddress and
// ServiceCIDR.
package networking

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	version, counted := networkingv1.SchemeGroupVersion, kind.Strategy{NewGeneration: kind.SpecChanged}
	return kind.Group{Kinds: []*kind.Kind{
		{
			Type:   kind.TypeOf[networkingv1.Ingress](version, nil),
			Plural: "ingresses", ShortNames: []string{"ing"}, Namespaced: true,
			Strategy:     counted,
			Subresources: []kind.Subresource{kind.Status(nil)},
			Table: kind.TableOf(
				kind.Cells("Class", "The IngressClass that serves it.", func(ingress *networkingv1.Ingress) string {
					return kind.OrNone(ptr.Deref(ingress.Spec.IngressClassName, ""))
				}),
				kind.Cells("Hosts", "The hosts that its rules match.", ingressHosts),
				kind.Cells("Address", "Where its load balancer is reached.", ingressAddresses),
				kind.Cells("Ports", "The ports that it opens.", func(ingress *networkingv1.Ingress) string {
					if len(ingress.Spec.TLS) > 0 {
						return "80, 443"
					}
					return "80"
				}),
			),
		},
		{
			Type: kind.TypeOf(version, func(class *networkingv1.IngressClass) {
				if parameters := class.Spec.Parameters; parameters != nil {
					kind.FillPointer(&parameters.Scope, networkingv1.IngressClassParametersReferenceScopeCluster)
				}
			}),
			Plural:    "ingressclasses",
			InRelease: markDefaultIngressClass,
			Strategy:  counted,
			Table: kind.TableOf(
				kind.Cells("Controller", "The controller that serves the class.", func(class *networkingv1.IngressClass) string {
					return class.Spec.Controller
				}),
				kind.Cells("Parameters", "The object that configures the controller.", ingressClassParameters),
			),
		},
		{
			Type:   kind.TypeOf(version, defaultNetworkPolicy),
			Plural: "networkpolicies", ShortNames: []string{"netpol"}, Namespaced: true,
			Strategy: kind.Strategy{NewGeneration: func(object, old kind.Object) bool {
				// As in Kubernetes, an empty list differs from the absent one that was stored for it.
				return !reflect.DeepEqual(object.(*networkingv1.NetworkPolicy).Spec, old.(*networkingv1.NetworkPolicy).Spec)
			}},
			Table: kind.TableOf(kind.Cells("Pod-Selector", "The pods that it governs.", func(policy *networkingv1.NetworkPolicy) string {
				return metav1.FormatLabelSelector(&policy.Spec.PodSelector)
			})),
		},
		{
			Type:   kind.TypeOf[networkingv1.IPAddress](version, nil),
			Plural: "ipaddresses", ShortNames: []string{"ip"},
			NotActedOn: "mini-apiserver stores IPAddresses but may still give their addresses to Services",
			Table: kind.Table{Columns: []kind.Column{
				kind.NameColumn(), kind.Cells("ParentRef", "The object that has the address.", addressParent),
			}},
		},
		{
			Type:         kind.TypeOf[networkingv1.ServiceCIDR](version, nil),
			Plural:       "servicecidrs",
			NotActedOn:   "mini-apiserver stores ServiceCIDRs but takes Service addresses from --service-cluster-ip-range alone",
			Subresources: []kind.Subresource{kind.Status(kind.ResetMetadata)},
			Table: kind.TableOf(kind.Cells("CIDRs", "The ranges of addresses.", func(ranges *networkingv1.ServiceCIDR) string {
				return strings.Join(ranges.Spec.CIDRs, ",")
			})),
		},
	}}
}

func defaultNetworkPolicy(policy *networkingv1.NetworkPolicy) {
	spec := &policy.Spec
	defaultPorts := func(ports []networkingv1.NetworkPolicyPort) {
		for i := range ports {
			kind.FillPointer(&ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
	for _, rule := range spec.Ingress {
		defaultPorts(rule.Ports)
	}
	for _, rule := range spec.Egress {
		defaultPorts(rule.Ports)
	}
	if len(spec.PolicyTypes) == 0 {
		spec.PolicyTypes = []networkingv1.PolicyType{networkingv1.PolicyTypeIngress}
		if len(spec.Egress) > 0 {
			spec.PolicyTypes = append(spec.PolicyTypes, networkingv1.PolicyTypeEgress)
		}
	}
}

// shownItems is how many items of a long list a cell has.
const shownItems = 3

func ingressHosts(ingress *networkingv1.Ingress) string {
	var hosts []string
	for _, rule := range ingress.Spec.Rules {
		if len(hosts) == shownItems {
			// Kubernetes counts the further rules, whether or not they have a host.
			return fmt.Sprintf("%s + %d more...", strings.Join(hosts, ","), len(ingress.Spec.Rules)-shownItems)
		}
		if rule.Host != "" {
			hosts = append(hosts, rule.Host)
		}
	}
	return cmp.Or(strings.Join(hosts, ","), "*")
}

func ingressAddresses(ingress *networkingv1.Ingress) string {
	var addresses []string
	for _, point := range ingress.Status.LoadBalancer.Ingress {
		if address := cmp.Or(point.IP, point.Hostname); address != "" {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return strings.Join(slices.Compact(addresses), ",")
}

func markDefaultIngressClass(k *kind.Kind, p profile.Profile) {
	if !p.Enabled("DefaultIngressClassMarker") {
		return
	}
	k.Table.Columns = slices.Clone(k.Table.Columns)
	k.Table.Columns[0].Cell = func(class kind.Object) any {
		if class.GetAnnotations()[networkingv1.AnnotationIsDefaultIngressClass] == "true" {
			return class.GetName() + " (default)"
		}
		return class.GetName()
	}
}

func ingressClassParameters(class *networkingv1.IngressClass) string {
	parameters := class.Spec.Parameters
	if parameters == nil {
		return kind.OrNone("")
	}
	return schema.GroupKind{Group: ptr.Deref(parameters.APIGroup, ""), Kind: parameters.Kind}.String() + "/" + parameters.Name
}

func addressParent(address *networkingv1.IPAddress) string {
	parent := address.Spec.ParentRef
	resource := schema.GroupResource{Group: parent.Group, Resource: parent.Resource}
	return path.Join(strings.ToLower(resource.String()), parent.Namespace, parent.Name)
}
