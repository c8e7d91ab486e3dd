package services

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// claims stages, in a Service's own transaction, the keys that make its address and node ports its own.
// Two writers that want one key cannot both commit, and nothing can leak, so there is nothing to repair.
type claims struct {
	w     *kind.Write
	store *storage.Store
	// held are the claims of the Service as it is stored, and taken those that this write adds.
	held, taken sets.Set[storage.Key]
}

func newClaims(w *kind.Write, old *schemas.Service) claims {
	return claims{w: w, store: w.Cluster.Store(), held: claimsOf(old), taken: sets.New[storage.Key]()}
}

// claimsOf returns what a Service, which may be nil, needs to hold.
func claimsOf(service *schemas.Service) sets.Set[storage.Key] {
	keys := sets.New[storage.Key]()
	if service == nil {
		return keys
	}
	spec := &service.Spec.ServiceSpec
	if address, ok := parseAddress(spec.ClusterIP); ok {
		keys.Insert(addressKey(address))
	}
	for _, port := range spec.Ports {
		if port.NodePort != 0 && mayHaveNodePorts(spec) {
			keys.Insert(portKey(port.NodePort))
		}
	}
	if spec.HealthCheckNodePort != 0 {
		keys.Insert(portKey(spec.HealthCheckNodePort))
	}
	return keys
}

// take claims a key, and reports whether it was free.
func (c claims) take(key storage.Key) bool {
	if c.taken.Has(key) || c.store.Get(key) != nil {
		return false
	}
	c.taken.Insert(key)
	c.w.Expect(key, 0)
	c.w.Stage(key, strconv.AppendQuote(nil, c.w.Object.GetNamespace()+"/"+c.w.Object.GetName()))
	return true
}

func (c claims) takeAny(from pool, what string, bounds fmt.Stringer) (uint64, error) {
	service := storage.Key{Namespace: c.w.Object.GetNamespace(), Name: c.w.Object.GetName()}
	random := c.w.Cluster.Settings().Rand.For(what, service)
	for {
		number, ok := from.draw(c.store, random, c.taken.Has)
		if !ok {
			return 0, apierrors.NewInternalError(fmt.Errorf("failed to allocate a %s: range is full (%s)", what, bounds))
		}
		if c.take(from.key(number)) {
			return number, nil
		}
	}
}

// freeUnused gives up what the Service no longer needs: everything, if it is nil.
func (c claims) freeUnused(service *schemas.Service) {
	for key := range c.held.Difference(claimsOf(service)) {
		if c.store.Get(key) != nil {
			c.w.Stage(key, nil)
		}
	}
}

// assignAddress claims the cluster IP that the spec asks for, or else any.
func (c claims) assignAddress(spec *corev1.ServiceSpec) error {
	serviceRange := c.w.Cluster.Settings().ServiceRange
	address, isRequested := parseAddress(spec.ClusterIP)
	refuse := func(problem string) error {
		return c.w.Invalid(field.Invalid(field.NewPath("spec", "clusterIPs"), spec.ClusterIPs,
			fmt.Sprintf("failed to allocate IP %s: %s", address, problem)))
	}
	switch {
	case !isRequested:
		number, err := c.takeAny(addressPool(serviceRange), "serviceIP", serviceRange)
		if err != nil {
			return err
		}
		spec.ClusterIP = addressAt(serviceRange, number).String()
	case !isHostIn(serviceRange, address):
		return refuse(fmt.Sprintf("the provided IP is not in the valid range. The range of valid IPs is %s", serviceRange))
	case !c.take(addressKey(address)):
		return refuse("provided IP is already allocated")
	}
	spec.ClusterIPs = []string{spec.ClusterIP}
	return nil
}

// isHostIn is false for a network's own address, and for IPv4's broadcast address.
func isHostIn(network netip.Prefix, address netip.Addr) bool {
	isFirst, isLast := !network.Contains(address.Prev()), !network.Contains(address.Next())
	return network.Contains(address) && !isFirst && (!isLast || address.Is6())
}

// assignNodePorts claims the node ports that the spec asks for, and then draws those that it leaves open.
func (c claims) assignNodePorts(spec *corev1.ServiceSpec) error {
	if !mayHaveNodePorts(spec) {
		return nil
	}
	if err := c.takeRequestedPorts(spec); err != nil {
		return err
	}
	if getsNodePorts(spec) {
		if err := c.fillNodePorts(spec.Ports); err != nil {
			return err
		}
	}
	if hasHealthCheck(spec) {
		return c.fillPort(&spec.HealthCheckNodePort)
	}
	return nil
}

func (c claims) takeRequestedPorts(spec *corev1.ServiceSpec) error {
	isCreate := c.w.Old == nil
	for i, port := range spec.Ports {
		isShared := slices.ContainsFunc(spec.Ports[:i], func(earlier corev1.ServicePort) bool {
			return earlier.NodePort == port.NodePort && (earlier.Port == port.Port || !isCreate)
		})
		if isShared {
			continue
		}
		if err := c.takePort(port.NodePort); err != nil {
			return c.w.Invalid(field.Invalid(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port.NodePort, err.Error()))
		}
	}
	if hasHealthCheck(spec) {
		if err := c.takeHealthCheckPort(spec); err != nil {
			return c.w.Invalid(field.Invalid(field.NewPath("spec", "healthCheckNodePort"), spec.HealthCheckNodePort, err.Error()))
		}
	}
	return nil
}

func (c claims) fillNodePorts(ports []corev1.ServicePort) error {
	for i := range ports {
		port := &ports[i]
		// In a new Service, one port on several protocols gets one node port.
		twin := slices.IndexFunc(ports, func(other corev1.ServicePort) bool { return other.Port == port.Port && other.NodePort != 0 })
		if c.w.Old == nil && twin >= 0 {
			kind.Fill(&port.NodePort, ports[twin].NodePort)
		}
		if err := c.fillPort(&port.NodePort); err != nil {
			return err
		}
	}
	return nil
}

var errPortAllocated = errors.New("provided port is already allocated")

// takePort claims a port, unless it is zero or the Service's already.
func (c claims) takePort(port int32) error {
	switch ports := &c.w.Cluster.Settings().NodePorts; {
	case port == 0 || c.held.Has(portKey(port)):
		return nil
	case !ports.Contains(int(port)) && !c.w.DryRun: // Kubernetes, too, lets a dry run have any port
		return fmt.Errorf("provided port is not in the valid range. The range of valid ports is %s", ports)
	case !c.take(portKey(port)):
		return errPortAllocated
	}
	return nil
}

func (c claims) takeHealthCheckPort(spec *corev1.ServiceSpec) error {
	port := spec.HealthCheckNodePort
	if port != 0 && usesNodePort(spec.Ports, port) {
		return errPortAllocated
	}
	return c.takePort(port)
}

func (c claims) fillPort(port *int32) error {
	if *port != 0 {
		return nil
	}
	ports := c.w.Cluster.Settings().NodePorts
	number, err := c.takeAny(portPool(ports), "nodePort", ports)
	*port = int32(number)
	return err
}
