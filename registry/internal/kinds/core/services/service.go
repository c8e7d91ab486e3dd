// Package services holds Service and the allocation of cluster IPs and node ports. Start reading at [Kind].
package services

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
)

// Kind returns Service.
func Kind() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultService),
		Plural:     "services",
		ShortNames: []string{"svc"},
		Categories: []string{"all"},
		Namespaced: true,
		Strategy:   kind.Strategy{Prepare: kind.Typed(prepareService), CreatedByUpdate: true},
		Deletion: kind.Deletion{ReturnsObject: true, Release: kind.Typed(func(w *kind.Write, _, old *schemas.Service) error {
			newAllocator(w, old).freeUnused(nil)
			return deleteEndpoints(w)
		})},
		Subresources: []kind.Subresource{kind.Status(nil)},
		Table:        serviceTable(),
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("ServiceFieldSelectors") {
				k.Fields = []kind.Field{{Name: "spec.clusterIP"}, {Name: "spec.type"}}
			}
		},
		Wire: &kind.Wire{
			New:  func() kind.Object { return &corev1.Service{} },
			To:   func(object kind.Object) kind.Object { return object.(*schemas.Service).Core() },
			From: func(object kind.Object) kind.Object { return schemas.ServiceFrom(object.(*corev1.Service)) },
			Keep: func(object, old kind.Object) {
				// An empty list is not nil, and so removes the field.
				if spec := &object.(*schemas.Service).Spec; spec.DeprecatedPublicIPs == nil {
					spec.DeprecatedPublicIPs = slices.Clone(old.(*schemas.Service).Spec.DeprecatedPublicIPs)
				}
			},
		},
	}
}

// What a Service has depends on its type.

func hasClusterIP(spec *corev1.ServiceSpec) bool { return spec.Type != corev1.ServiceTypeExternalName }

func isBalanced(spec *corev1.ServiceSpec) bool { return spec.Type == corev1.ServiceTypeLoadBalancer }

func mayHaveNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isBalanced(spec)
}

func getsNodePorts(spec *corev1.ServiceSpec) bool {
	return spec.Type == corev1.ServiceTypeNodePort || isBalanced(spec) && ptr.Deref(spec.AllocateLoadBalancerNodePorts, true)
}

func hasHealthCheck(spec *corev1.ServiceSpec) bool {
	return isBalanced(spec) && spec.ExternalTrafficPolicy == corev1.ServiceExternalTrafficPolicyLocal
}

func isExposed(spec *corev1.ServiceSpec) bool {
	return mayHaveNodePorts(spec) || spec.Type == corev1.ServiceTypeClusterIP && len(spec.ExternalIPs) > 0
}

func usesNodePort(ports []corev1.ServicePort, nodePort int32) bool {
	return slices.ContainsFunc(ports, func(port corev1.ServicePort) bool { return port.NodePort == nodePort })
}

func defaultService(service *schemas.Service) {
	spec := &service.Spec.ServiceSpec
	kind.Fill(&spec.Type, corev1.ServiceTypeClusterIP)
	kind.Fill(&spec.SessionAffinity, corev1.ServiceAffinityNone)
	switch config := spec.SessionAffinityConfig; {
	case spec.SessionAffinity == corev1.ServiceAffinityNone:
		spec.SessionAffinityConfig = nil
	case spec.SessionAffinity == corev1.ServiceAffinityClientIP && (config == nil || config.ClientIP == nil || config.ClientIP.TimeoutSeconds == nil):
		spec.SessionAffinityConfig = &corev1.SessionAffinityConfig{
			ClientIP: &corev1.ClientIPConfig{TimeoutSeconds: new(corev1.DefaultClientIPServiceAffinitySeconds)},
		}
	}
	for i := range spec.Ports {
		port := &spec.Ports[i]
		kind.Fill(&port.Protocol, corev1.ProtocolTCP)
		if port.TargetPort == intstr.FromInt32(0) || port.TargetPort == intstr.FromString("") {
			port.TargetPort = intstr.FromInt32(port.Port)
		}
	}
	if isExposed(spec) {
		kind.Fill(&spec.ExternalTrafficPolicy, corev1.ServiceExternalTrafficPolicyCluster)
	}
	if hasClusterIP(spec) {
		kind.FillPointer(&spec.InternalTrafficPolicy, corev1.ServiceInternalTrafficPolicyCluster)
	}
	if !isBalanced(spec) {
		return
	}
	kind.FillPointer(&spec.AllocateLoadBalancerNodePorts, true)
	for i, ingress := range service.Status.LoadBalancer.Ingress {
		if ingress.IP != "" && ingress.IPMode == nil {
			service.Status.LoadBalancer.Ingress[i].IPMode = new(corev1.LoadBalancerIPModeVIP)
		}
	}
}

func prepareService(w *kind.Write, service, old *schemas.Service) error {
	spec := &service.Spec.ServiceSpec
	// A new Service is prepared as a change from one that has nothing allocated.
	before := &corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}
	if old != nil {
		before = &old.Spec.ServiceSpec
	}
	keepAllocated(spec, before)
	alignClusterIPs(spec, before)
	dropOutdated(spec, before)
	if !isBalanced(spec) {
		service.Status.LoadBalancer = corev1.LoadBalancerStatus{}
	}

	allocations := newAllocator(w, old)
	if hasClusterIP(spec) && addressesAreConsistent(spec) {
		if err := w.Invalid(chooseFamilies(spec, before, familyOf(w.Cluster.Settings().ServiceRange.Addr()))...); err != nil {
			return err
		}
		// An address that is already there cannot change, as validation will say.
		if !hasClusterIP(before) && spec.ClusterIP != corev1.ClusterIPNone {
			if err := allocations.assignAddress(spec); err != nil {
				return err
			}
		}
	}
	if err := allocations.assignNodePorts(spec); err != nil {
		return err
	}
	allocations.freeUnused(service)
	return nil
}

// keepAllocated lets a client send its manifest again without the values that the server chose.
func keepAllocated(spec, old *corev1.ServiceSpec) {
	if hasClusterIP(spec) && hasClusterIP(old) {
		kind.Fill(&spec.ClusterIP, old.ClusterIP)
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(old.ClusterIPs)
		}
	}
	if getsNodePorts(spec) && getsNodePorts(old) {
		requested := slices.Clone(spec.Ports)
		for _, was := range old.Ports {
			i := slices.IndexFunc(spec.Ports, func(port corev1.ServicePort) bool { return port.Name == was.Name })
			if i >= 0 && spec.Ports[i].NodePort == 0 && !usesNodePort(requested, was.NodePort) {
				spec.Ports[i].NodePort = was.NodePort
			}
		}
	}
	if hasHealthCheck(spec) && hasHealthCheck(old) {
		kind.Fill(&spec.HealthCheckNodePort, old.HealthCheckNodePort)
	}
}

// alignClusterIPs makes the list follow clusterIP, for clients that know only the single field.
func alignClusterIPs(spec, old *corev1.ServiceSpec) {
	switch untouched := slices.Equal(spec.ClusterIPs, old.ClusterIPs); {
	case spec.ClusterIP == old.ClusterIP:
		if len(spec.ClusterIPs) == 0 {
			spec.ClusterIPs = slices.Clone(old.ClusterIPs)
		}
	case untouched && spec.ClusterIP == "":
		spec.ClusterIPs = nil
	case untouched:
		spec.ClusterIPs = []string{spec.ClusterIP}
	}
}

// dropOutdated clears what only the old type had a use for. A value that the client has changed stays,
// for validation to refuse.
func dropOutdated(spec, old *corev1.ServiceSpec) {
	lost := func(has func(*corev1.ServiceSpec) bool) bool { return has(old) && !has(spec) }
	if lost(hasClusterIP) {
		if spec.ClusterIP == old.ClusterIP && slices.Equal(spec.ClusterIPs, old.ClusterIPs) {
			spec.ClusterIP, spec.ClusterIPs = "", nil
		}
		if slices.Equal(spec.IPFamilies, old.IPFamilies) {
			spec.IPFamilies = nil
		}
		dropIfSame(&spec.IPFamilyPolicy, old.IPFamilyPolicy)
	}
	if !hasClusterIP(spec) { // any other value is left for validation to refuse
		dropIfSame(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyCluster))
		dropIfSame(&spec.InternalTrafficPolicy, new(corev1.ServiceInternalTrafficPolicyLocal))
	}
	isNew := func(port corev1.ServicePort) bool {
		return port.NodePort != 0 && !usesNodePort(old.Ports, port.NodePort)
	}
	if lost(mayHaveNodePorts) && !slices.ContainsFunc(spec.Ports, isNew) {
		for i := range spec.Ports {
			spec.Ports[i].NodePort = 0
		}
	}
	if lost(hasHealthCheck) && spec.HealthCheckNodePort == old.HealthCheckNodePort {
		spec.HealthCheckNodePort = 0
	}
	if lost(isBalanced) {
		dropIfSame(&spec.AllocateLoadBalancerNodePorts, old.AllocateLoadBalancerNodePorts)
		dropIfSame(&spec.LoadBalancerClass, old.LoadBalancerClass)
	}
	if lost(isExposed) && spec.ExternalTrafficPolicy == old.ExternalTrafficPolicy {
		spec.ExternalTrafficPolicy = ""
	}
}

func dropIfSame[T comparable](value **T, old *T) {
	if ptr.Equal(*value, old) {
		*value = nil
	}
}

func serviceTable() kind.Table {
	table := kind.TableOf(
		kind.Cells("Type", "How the service is reached.", func(s *schemas.Service) string { return string(s.Spec.Type) }),
		kind.Cells("Cluster-IP", "The address inside the cluster.", func(s *schemas.Service) string { return kind.OrNone(s.Spec.ClusterIP) }),
		kind.Cells("External-IP", "The addresses outside the cluster.", externalAddresses),
		kind.Cells("Port(s)", "Each port, with its node port and protocol.", func(s *schemas.Service) string {
			var ports []string
			for _, port := range s.Spec.Ports {
				if port.NodePort > 0 {
					ports = append(ports, fmt.Sprintf("%d:%d/%s", port.Port, port.NodePort, port.Protocol))
				} else {
					ports = append(ports, fmt.Sprintf("%d/%s", port.Port, port.Protocol))
				}
			}
			return kind.JoinOrNone(ports)
		}),
	)
	table.Columns = append(table.Columns, kind.Cells("Selector", "The labels of the pods behind the service.",
		func(s *schemas.Service) string { return labels.FormatLabels(s.Spec.Selector) }).Wide())
	return table
}

func externalAddresses(service *schemas.Service) string {
	spec := &service.Spec.ServiceSpec
	if !hasClusterIP(spec) {
		return spec.ExternalName
	}
	if !isBalanced(spec) {
		return kind.JoinOrNone(spec.ExternalIPs)
	}
	var addresses []string
	for _, ingress := range service.Status.LoadBalancer.Ingress {
		if address := cmp.Or(ingress.IP, ingress.Hostname); address != "" {
			addresses = append(addresses, address)
		}
	}
	slices.Sort(addresses)
	return cmp.Or(strings.Join(append(slices.Compact(addresses), spec.ExternalIPs...), ","), "<pending>")
}
