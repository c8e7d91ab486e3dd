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

// allocator stages, in a Service's own transaction, the keys that make its address and node ports its own.
// Two writers that want one key cannot both commit, and nothing can leak, so there is nothing to repair.
type allocator struct {
	w     *kind.Write
	store *storage.Store
	// held are the allocations of the Service as it is stored, and taken those that this write adds.
	held, taken sets.Set[storage.Key]
}

func newAllocator(w *kind.Write, old *schemas.Service) allocator {
	return allocator{w: w, store: w.Cluster.Store(), held: allocationsOf(old), taken: sets.New[storage.Key]()}
}

// allocationsOf returns what a Service, which may be nil, needs to hold.
func allocationsOf(service *schemas.Service) sets.Set[storage.Key] {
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

// take allocates a key, and reports whether it was free.
func (a allocator) take(key storage.Key) bool {
	if a.taken.Has(key) || a.store.Get(key) != nil {
		return false
	}
	a.taken.Insert(key)
	a.w.Expect(key, 0)
	a.w.Stage(key, strconv.AppendQuote(nil, a.w.Object.GetNamespace()+"/"+a.w.Object.GetName()))
	return true
}

func (a allocator) takeAny(from pool, what string, bounds fmt.Stringer) (uint64, error) {
	service := storage.Key{Namespace: a.w.Object.GetNamespace(), Name: a.w.Object.GetName()}
	random := a.w.Cluster.Settings().Rand.For(what, service)
	for {
		number, ok := from.draw(a.store, random, a.taken.Has)
		if !ok {
			return 0, apierrors.NewInternalError(fmt.Errorf("failed to allocate a %s: range is full (%s)", what, bounds))
		}
		if a.take(from.key(number)) {
			return number, nil
		}
	}
}

// freeUnused gives up what the Service no longer needs: everything, if it is nil.
func (a allocator) freeUnused(service *schemas.Service) {
	for key := range a.held.Difference(allocationsOf(service)) {
		if a.store.Get(key) != nil {
			a.w.Stage(key, nil)
		}
	}
}

// assignAddress allocates the cluster IP that the spec asks for, or else any.
func (a allocator) assignAddress(spec *corev1.ServiceSpec) error {
	serviceRange := a.w.Cluster.Settings().ServiceRange
	address, isRequested := parseAddress(spec.ClusterIP)
	refuse := func(problem string) error {
		return a.w.Invalid(field.Invalid(field.NewPath("spec", "clusterIPs"), spec.ClusterIPs,
			fmt.Sprintf("failed to allocate IP %s: %s", address, problem)))
	}
	switch {
	case !isRequested:
		number, err := a.takeAny(addressPool(serviceRange), "serviceIP", serviceRange)
		if err != nil {
			return err
		}
		spec.ClusterIP = addressAt(serviceRange, number).String()
	case !isHostIn(serviceRange, address):
		return refuse(fmt.Sprintf("the provided IP is not in the valid range. The range of valid IPs is %s", serviceRange))
	case !a.take(addressKey(address)):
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

// assignNodePorts allocates the node ports that the spec asks for, and then draws those that it leaves open.
func (a allocator) assignNodePorts(spec *corev1.ServiceSpec) error {
	if !mayHaveNodePorts(spec) {
		return nil
	}
	if err := a.takeRequestedPorts(spec); err != nil {
		return err
	}
	if getsNodePorts(spec) {
		if err := a.fillNodePorts(spec.Ports); err != nil {
			return err
		}
	}
	if hasHealthCheck(spec) {
		return a.fillPort(&spec.HealthCheckNodePort)
	}
	return nil
}

func (a allocator) takeRequestedPorts(spec *corev1.ServiceSpec) error {
	isCreate := a.w.Old == nil
	for i, port := range spec.Ports {
		isShared := slices.ContainsFunc(spec.Ports[:i], func(earlier corev1.ServicePort) bool {
			return earlier.NodePort == port.NodePort && (earlier.Port == port.Port || !isCreate)
		})
		if isShared {
			continue
		}
		if err := a.takePort(port.NodePort); err != nil {
			return a.w.Invalid(field.Invalid(field.NewPath("spec", "ports").Index(i).Child("nodePort"), port.NodePort, err.Error()))
		}
	}
	if hasHealthCheck(spec) {
		if err := a.takeHealthCheckPort(spec); err != nil {
			return a.w.Invalid(field.Invalid(field.NewPath("spec", "healthCheckNodePort"), spec.HealthCheckNodePort, err.Error()))
		}
	}
	return nil
}

func (a allocator) fillNodePorts(ports []corev1.ServicePort) error {
	for i := range ports {
		port := &ports[i]
		// In a new Service, one port on several protocols gets one node port.
		twin := slices.IndexFunc(ports, func(other corev1.ServicePort) bool { return other.Port == port.Port && other.NodePort != 0 })
		if a.w.Old == nil && twin >= 0 {
			kind.Fill(&port.NodePort, ports[twin].NodePort)
		}
		if err := a.fillPort(&port.NodePort); err != nil {
			return err
		}
	}
	return nil
}

var errPortAllocated = errors.New("provided port is already allocated")

// takePort allocates a port, unless it is zero or the Service's already.
func (a allocator) takePort(port int32) error {
	switch ports := &a.w.Cluster.Settings().NodePorts; {
	case port == 0 || a.held.Has(portKey(port)):
		return nil
	case !ports.Contains(int(port)) && !a.w.DryRun: // Kubernetes, too, lets a dry run have any port
		return fmt.Errorf("provided port is not in the valid range. The range of valid ports is %s", ports)
	case !a.take(portKey(port)):
		return errPortAllocated
	}
	return nil
}

func (a allocator) takeHealthCheckPort(spec *corev1.ServiceSpec) error {
	port := spec.HealthCheckNodePort
	if port != 0 && usesNodePort(spec.Ports, port) {
		return errPortAllocated
	}
	return a.takePort(port)
}

func (a allocator) fillPort(port *int32) error {
	if *port != 0 {
		return nil
	}
	ports := a.w.Cluster.Settings().NodePorts
	number, err := a.takeAny(portPool(ports), "nodePort", ports)
	*port = int32(number)
	return err
}
