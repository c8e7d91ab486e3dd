// Package quota works out what objects cost against a ResourceQuota, and which quotas they fall under.
// Admission charges one object at a time with a [Meter]; [Usage] adds up a whole namespace.
package quota

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
	"github.com/mini-apiserver/mini-apiserver/schemas"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const countPrefix = "count/"

// Meter measures the objects of one resource.
type Meter struct {
	resource string
	// The rest is set for the resources whose objects cost more than their number.
	tracks func(corev1.ResourceName) bool
	cost   func(kind.Object) corev1.ResourceList
	shared func(*storage.Record) kind.Object
}

func meter[T any, P kind.PointerTo[T]](resource string, tracks func(corev1.ResourceName) bool, cost func(P) corev1.ResourceList) Meter {
	return Meter{
		resource: resource,
		tracks:   tracks,
		cost:     func(object kind.Object) corev1.ResourceList { return cost(object.(P)) },
		shared:   func(record *storage.Record) kind.Object { return P(kind.Shared[T](record)) },
	}
}

func detailedMeters() []Meter {
	return []Meter{
		meter[corev1.Pod]("pods", isPodResource, podCost),
		meter[schemas.Service]("services", isServiceResource, serviceCost),
		meter[corev1.PersistentVolumeClaim]("persistentvolumeclaims", isVolumeResource, volumeCost),
		meter[resourcev1.ResourceClaim]("resourceclaims.resource.k8s.io", isDeviceResource, deviceCost),
	}
}

// MeterFor returns the meter of a storage resource, such as "deployments.apps".
func MeterFor(resource string) Meter {
	for _, m := range detailedMeters() {
		if m.resource == resource {
			return m
		}
	}
	return Meter{resource: resource}
}

// counted returns the resource whose objects a quota counts under this name, or "".
func counted(name corev1.ResourceName) string {
	switch name {
	case corev1.ResourceConfigMaps, corev1.ResourceSecrets, corev1.ResourceQuotas, corev1.ResourceReplicationControllers,
		corev1.ResourceServices, corev1.ResourcePersistentVolumeClaims:
		return string(name)
	case countPrefix + "events", countPrefix + "events.events.k8s.io":
		return "" // a full quota must not silence the reports of it
	}
	if resource, ok := strings.CutPrefix(string(name), countPrefix); ok {
		return resource
	}
	return ""
}

// Limited returns, in order, the names in a quota's limits that these objects can use up.
func (m Meter) Limited(hard corev1.ResourceList) []corev1.ResourceName {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(hard)), func(name corev1.ResourceName) bool {
		return counted(name) != m.resource && (m.tracks == nil || !m.tracks(name))
	})
}

// Cost returns how much of each of the names, which are from [Meter.Limited], an object uses.
func (m Meter) Cost(object kind.Object, names []corev1.ResourceName) corev1.ResourceList {
	var detailed corev1.ResourceList
	if m.cost != nil {
		detailed = m.cost(object)
	}
	return m.share(detailed, names)
}

// storedCost remembers an object's cost, which each count of its namespace needs again.
func (m Meter) storedCost(record *storage.Record, object kind.Object) corev1.ResourceList {
	if object.GetDeletionTimestamp() != nil { // a pod's cost ends with its grace period
		return m.cost(object)
	}
	type slot struct{}
	cost, _ := storage.Derive(record, slot{}, nil, func() (corev1.ResourceList, error) { return m.cost(object), nil })
	return cost
}

// share picks some names out of a detailed cost.
func (m Meter) share(detailed corev1.ResourceList, names []corev1.ResourceName) corev1.ResourceList {
	cost := corev1.ResourceList{}
	for _, name := range names {
		if counted(name) == m.resource {
			cost[name] = count(1)
		} else {
			cost[name] = detailed[name].DeepCopy()
		}
	}
	return cost
}

// Usage works out from the store how much is used of everything that a quota's spec limits.
// A name that nothing can use up is left out, as is the count of a resource that is not served in namespaces.
func Usage(store *storage.Store, quota *corev1.ResourceQuota, isServed func(resource string) bool) corev1.ResourceList {
	used := corev1.ResourceList{}
	for _, m := range detailedMeters() {
		names := m.Limited(quota.Spec.Hard)
		if len(names) == 0 {
			continue
		}
		for _, name := range names {
			used[name] = count(0)
		}
		for record := range store.View(storage.Range{Resource: m.resource, Namespace: quota.Namespace}).All() {
			if object := m.shared(record); InScope(quota, object) {
				Add(used, m.share(m.storedCost(record, object), names))
			}
		}
	}
	for name := range quota.Spec.Hard {
		if _, done := used[name]; done || counted(name) == "" || !isServed(counted(name)) {
			continue
		}
		if len(scopesOf(quota)) > 0 {
			used[name] = count(0) // no scope holds objects that are only counted
		} else {
			used[name] = count(store.Count(counted(name), quota.Namespace))
		}
	}
	return used
}

// Add adds amounts to a total.
func Add(total, amounts corev1.ResourceList) {
	for name, amount := range amounts {
		sum := total[name].DeepCopy()
		sum.Add(amount)
		total[name] = sum
	}
}

// Subtract takes amounts from a total, down to zero at most.
func Subtract(total, amounts corev1.ResourceList) {
	for name, amount := range amounts {
		rest, ok := total[name]
		if !ok {
			continue
		}
		rest = rest.DeepCopy()
		if rest.Sub(amount); rest.Sign() < 0 {
			rest = count(0)
		}
		total[name] = rest
	}
}

func count(n int) resource.Quantity { return *resource.NewQuantity(int64(n), resource.DecimalSI) }
