// Package noderesources counts what pods take up on a node: their requests and host ports. The scheduler and the
// simulated kubelets both use it, so they agree on what fits.
package noderesources

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/mini-apiserver/mini-apiserver/internal/apiutil"
)

// The words in which a scheduler and a kubelet both refuse a pod.
const (
	NodeAffinityMismatch = "node(s) didn't match Pod's node affinity/selector"
	PortsTaken           = "node(s) didn't have free ports for the requested pod ports"
)

const anyAddress = "0.0.0.0"

// Amounts has CPU in thousandths, and all else in units.
type Amounts map[corev1.ResourceName]int64

// AmountsOf converts quantities.
func AmountsOf(list corev1.ResourceList) Amounts {
	const most = 1 << 55 // sums stay clear of an overflow
	amounts := make(Amounts, len(list))
	for name, quantity := range list {
		switch {
		case quantity.CmpInt64(most/1000) > 0 && name == corev1.ResourceCPU, quantity.CmpInt64(most) > 0:
			amounts[name] = most
		case name == corev1.ResourceCPU:
			amounts[name] = quantity.MilliValue()
		default:
			amounts[name] = quantity.Value()
		}
	}
	return amounts
}

// Request is a positive amount of one resource.
type Request struct {
	Name   corev1.ResourceName
	Amount int64
}

type hostPort struct {
	address  string
	protocol corev1.Protocol
	number   int32
}

// Pod is what one pod takes up.
type Pod struct {
	// Requests begin with one of the resource "pods". The rest are ordered by name.
	Requests []Request
	ports    []hostPort
}

// OfPod counts a pod that is being resized at the larger of its two sizes.
func OfPod(pod *corev1.Pod) Pod {
	p := Pod{Requests: []Request{{corev1.ResourcePods, 1}}}
	options := resourcehelper.PodResourcesOptions{UseStatusResources: apiutil.IsResizing(pod)}
	for name, amount := range AmountsOf(resourcehelper.PodRequests(pod, options)) {
		if amount > 0 {
			p.Requests = append(p.Requests, Request{name, amount})
		}
	}
	slices.SortFunc(p.Requests[1:], func(a, b Request) int { return cmp.Compare(a.Name, b.Name) })
	for container := range apiutil.LongRunningContainers(&pod.Spec) {
		for _, port := range container.Ports {
			if port.HostPort != 0 {
				p.ports = append(p.ports, hostPort{cmp.Or(port.HostIP, anyAddress), port.Protocol, port.HostPort})
			}
		}
	}
	return p
}

// Request returns how much of a resource the pod asks for.
func (p Pod) Request(name corev1.ResourceName) int64 {
	for _, r := range p.Requests {
		if r.Name == name {
			return r.Amount
		}
	}
	return 0
}

// Usage is the running total of a node's pods. The zero value is an empty node.
type Usage struct {
	Requested Amounts
	ports     Counts[hostPort]
}

// Add counts a pod in with a change of +1, and out with -1.
func (u *Usage) Add(p Pod, change int) {
	if u.Requested == nil {
		u.Requested = Amounts{}
	}
	for _, r := range p.Requests {
		u.Requested[r.Name] += int64(change) * r.Amount
	}
	for _, port := range p.ports {
		u.ports.Add(port, change)
	}
}

// Insufficient returns the requests of a further pod for which there is no room.
func (u *Usage) Insufficient(p Pod, allocatable Amounts) []Request {
	return apiutil.Filter(p.Requests, func(r Request) bool { return r.Amount > allocatable[r.Name]-u.Requested[r.Name] })
}

// HasPortConflict reports whether a host port of a further pod is taken.
func (u *Usage) HasPortConflict(p Pod) bool {
	for _, wanted := range p.ports {
		for port := range u.ports {
			overlaps := port.address == wanted.address || port.address == anyAddress || wanted.address == anyAddress
			if port.number == wanted.number && port.protocol == wanted.protocol && overlaps {
				return true
			}
		}
	}
	return false
}

// Counts is a map of counts that keeps no zeros, so its length says how many keys are in use. It may be nil.
type Counts[K comparable] map[K]int

// Add changes a key's count.
func (c *Counts[K]) Add(key K, change int) {
	if *c == nil {
		*c = Counts[K]{}
	}
	(*c)[key] += change
	if (*c)[key] == 0 {
		delete(*c, key)
	}
}
