package services

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

const maxEndpointsPerSlice = 100

// portGroup is the endpoints that can share a slice, since they have one address type and the same ports.
type portGroup struct {
	addressType discoveryv1.AddressType
	ports       []discoveryv1.EndpointPort
	endpoints   map[string]discoveryv1.Endpoint
}

type portGroups map[string]*portGroup

func groupKey(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	if len(ports) == 0 {
		return string(addressType)
	}
	encoded, _ := json.Marshal(ports) // plain data cannot fail
	return string(addressType) + string(encoded)
}

func endpointKey(endpoint discoveryv1.Endpoint) string {
	return endpoint.Addresses[0] + " " + cmp.Or(endpoint.TargetRef, &corev1.ObjectReference{}).Name
}

func (groups portGroups) add(addressType discoveryv1.AddressType, ports []corev1.EndpointPort, endpoints ...discoveryv1.Endpoint) {
	var converted []discoveryv1.EndpointPort
	for _, port := range ports {
		converted = append(converted, discoveryv1.EndpointPort{
			Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol,
		})
	}
	key := groupKey(addressType, converted)
	if groups[key] == nil {
		groups[key] = &portGroup{addressType, converted, map[string]discoveryv1.Endpoint{}}
	}
	for _, endpoint := range endpoints {
		groups[key].endpoints[endpointKey(endpoint)] = endpoint
	}
}

// distribute returns the contents of the existing slices, and then of as many more as it takes to have room, or to
// have one. An endpoint stays in the slice that has it, so that one pod's change is one write.
func (g *portGroup) distribute(existing []*discoveryv1.EndpointSlice) [][]discoveryv1.Endpoint {
	unplaced, contents := maps.Clone(g.endpoints), make([][]discoveryv1.Endpoint, max(len(existing), 1))
	for i, slice := range existing {
		for _, old := range slice.Endpoints {
			if endpoint, stays := unplaced[endpointKey(old)]; stays {
				contents[i] = append(contents[i], endpoint)
				delete(unplaced, endpointKey(old))
			}
		}
	}
	i := 0
	for _, key := range slices.Sorted(maps.Keys(unplaced)) {
		for len(contents[i]) >= maxEndpointsPerSlice {
			i++
			if i == len(contents) {
				contents = append(contents, nil)
			}
		}
		contents[i] = append(contents[i], unplaced[key])
	}
	return contents
}

// reconciler writes the EndpointSlices that have one value of the managed-by label.
type reconciler struct {
	managedBy string
	cache     *loop.Cache[*discoveryv1.EndpointSlice]
	byService *loop.Index[*discoveryv1.EndpointSlice]
}

func newReconciler(mgr *loop.Manager, managedBy string, queue *loop.Queue[loop.Key]) *reconciler {
	cache := loop.Watch[*discoveryv1.EndpointSlice](mgr)
	serviceOf := func(slice *discoveryv1.EndpointSlice) loop.Key {
		return loop.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
	}
	cache.OnEither(func(slice *discoveryv1.EndpointSlice) {
		if slice.Labels[discoveryv1.LabelManagedBy] == managedBy {
			queue.Add(serviceOf(slice))
		}
	})
	return &reconciler{managedBy, cache, cache.Index("service", func(slice *discoveryv1.EndpointSlice) []string {
		return []string{slice.Labels[discoveryv1.LabelManagedBy] + "/" + serviceOf(slice).String()}
	})}
}

// list returns a Service's slices that are not terminating, oldest first.
func (r *reconciler) list(service loop.Key) []*discoveryv1.EndpointSlice {
	found := slices.DeleteFunc(r.byService.List(r.managedBy+"/"+service.String()), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.DeletionTimestamp != nil
	})
	slices.SortFunc(found, loop.OldestFirst)
	return found
}

func (r *reconciler) delete(ctx context.Context, doomed []*discoveryv1.EndpointSlice) error {
	return loop.Each(doomed, func(slice *discoveryv1.EndpointSlice) error { return r.cache.Delete(ctx, slice) })
}

// sliceMeta is what a Service's slices carry.
type sliceMeta struct {
	// With nil annotations, each slice keeps its own.
	labels, annotations map[string]string
	// triggerTime, if set, goes on the slices that are written for another reason.
	triggerTime string
}

// reconcile makes the slices of a Service, or of the Endpoints of its name, hold the wanted endpoints.
func (r *reconciler) reconcile(ctx context.Context, owner loop.Subject, carried sliceMeta, wanted portGroups) error {
	meta := metav1.ObjectMeta{
		Namespace: owner.GetNamespace(), GenerateName: owner.GetName() + "-", Annotations: carried.annotations,
		Labels:          map[string]string{},
		OwnerReferences: []metav1.OwnerReference{loop.ControllerReference(owner)},
	}
	maps.Copy(meta.Labels, carried.labels)
	meta.Labels[discoveryv1.LabelServiceName], meta.Labels[discoveryv1.LabelManagedBy] = owner.GetName(), r.managedBy
	terminating := owner.GetDeletionTimestamp() != nil

	var spare, foreign []*discoveryv1.EndpointSlice
	byGroup := map[string][]*discoveryv1.EndpointSlice{}
	for _, slice := range r.list(loop.KeyOf(owner)) {
		switch key := groupKey(slice.AddressType, slice.Ports); {
		case !metav1.IsControlledBy(slice, owner):
			if !terminating { // or else it is being orphaned
				foreign = append(foreign, slice)
			}
		case wanted[key] == nil:
			spare = append(spare, slice)
		default:
			byGroup[key] = append(byGroup[key], slice)
		}
	}

	var errs error
	for key, group := range wanted {
		for i, endpoints := range group.distribute(byGroup[key]) {
			var existing *discoveryv1.EndpointSlice
			if i < len(byGroup[key]) {
				existing = byGroup[key][i]
			} else if len(spare) > 0 && spare[0].AddressType == group.addressType {
				existing, spare = spare[0], spare[1:]
			}
			if len(endpoints) == 0 && (i > 0 || len(group.endpoints) > 0) {
				spare = append(spare, existing)
			} else if existing != nil || !terminating {
				errs = errors.Join(errs, r.write(ctx, existing, &discoveryv1.EndpointSlice{
					ObjectMeta: meta, AddressType: group.addressType, Ports: group.ports, Endpoints: endpoints,
				}, carried.triggerTime))
			}
		}
	}
	if errs != nil {
		return errs // old slices go only once the new ones are there
	}
	return r.delete(ctx, append(spare, foreign...))
}

func (r *reconciler) write(ctx context.Context, existing, wanted *discoveryv1.EndpointSlice, triggered string) error {
	if existing == nil {
		setTriggerTime(&wanted.ObjectMeta, triggered)
		_, err := r.cache.Create(ctx, wanted)
		return err
	}
	next := *existing
	next.Labels, next.Ports, next.Endpoints = wanted.Labels, wanted.Ports, wanted.Endpoints
	if wanted.Annotations != nil {
		next.Annotations = wanted.Annotations
	}
	if maps.Equal(next.Labels, existing.Labels) && maps.Equal(next.Annotations, existing.Annotations) &&
		groupKey("", next.Ports) == groupKey("", existing.Ports) &&
		slices.EqualFunc(next.Endpoints, existing.Endpoints, func(a, b discoveryv1.Endpoint) bool { return reflect.DeepEqual(a, b) }) {
		return nil
	}
	setTriggerTime(&next.ObjectMeta, triggered)
	return r.cache.Update(ctx, &next)
}
