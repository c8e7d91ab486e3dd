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

const endpointsPerSlice = 100

// shape is the endpoints that can share a slice, since they have one address type and the same ports.
type shape struct {
	addressType discoveryv1.AddressType
	ports       []discoveryv1.EndpointPort
	endpoints   map[string]discoveryv1.Endpoint
}

type shapes map[string]*shape

func shapeKey(addressType discoveryv1.AddressType, ports []discoveryv1.EndpointPort) string {
	if len(ports) == 0 {
		return string(addressType)
	}
	encoded, _ := json.Marshal(ports) // plain data cannot fail
	return string(addressType) + string(encoded)
}

func endpointKey(endpoint discoveryv1.Endpoint) string {
	return endpoint.Addresses[0] + " " + cmp.Or(endpoint.TargetRef, &corev1.ObjectReference{}).Name
}

func (all shapes) add(addressType discoveryv1.AddressType, ports []corev1.EndpointPort, endpoints ...discoveryv1.Endpoint) {
	var converted []discoveryv1.EndpointPort
	for _, port := range ports {
		converted = append(converted, discoveryv1.EndpointPort{Name: &port.Name, Port: &port.Port, Protocol: &port.Protocol, AppProtocol: port.AppProtocol})
	}
	key := shapeKey(addressType, converted)
	if all[key] == nil {
		all[key] = &shape{addressType, converted, map[string]discoveryv1.Endpoint{}}
	}
	for _, endpoint := range endpoints {
		all[key].endpoints[endpointKey(endpoint)] = endpoint
	}
}

// slicer writes the slices of one manager.
type slicer struct {
	manager   string
	cache     *loop.Cache[*discoveryv1.EndpointSlice]
	byService *loop.Index[*discoveryv1.EndpointSlice]
}

func newSlicer(mgr *loop.Manager, manager string, queue *loop.Queue[loop.Key]) *slicer {
	cache := loop.Watch[*discoveryv1.EndpointSlice](mgr)
	serviceOf := func(slice *discoveryv1.EndpointSlice) loop.Key {
		return loop.Key{Namespace: slice.Namespace, Name: slice.Labels[discoveryv1.LabelServiceName]}
	}
	cache.OnEither(func(slice *discoveryv1.EndpointSlice) {
		if slice.Labels[discoveryv1.LabelManagedBy] == manager {
			queue.Add(serviceOf(slice))
		}
	})
	return &slicer{manager, cache, cache.Index("service", func(slice *discoveryv1.EndpointSlice) []string {
		return []string{slice.Labels[discoveryv1.LabelManagedBy] + "/" + serviceOf(slice).String()}
	})}
}

// keep makes a Service's slices hold the wanted endpoints, or with no owner deletes them. An endpoint stays in
// the slice that has it, so that one pod's change is one write.
func (s *slicer) keep(ctx context.Context, service loop.Key, owner loop.Subject, inherited map[string]string, wanted shapes) (err error) {
	spare := slices.DeleteFunc(s.byService.List(s.manager+"/"+service.String()), func(slice *discoveryv1.EndpointSlice) bool {
		return slice.DeletionTimestamp != nil
	})
	slices.SortFunc(spare, loop.OldestFirst)
	if owner != nil && owner.GetDeletionTimestamp() != nil {
		return nil // the garbage collector decides
	}
	labels := map[string]string{}
	maps.Copy(labels, inherited)
	labels[discoveryv1.LabelServiceName], labels[discoveryv1.LabelManagedBy] = service.Name, s.manager

	take := func(fits func(*discoveryv1.EndpointSlice) bool) (slice *discoveryv1.EndpointSlice) {
		if i := slices.IndexFunc(spare, fits); i >= 0 {
			slice = spare[i]
			spare = slices.Delete(spare, i, i+1)
		}
		return slice
	}
	for key, group := range wanted {
		var held []*discoveryv1.EndpointSlice
		for _, slice := range spare {
			if shapeKey(slice.AddressType, slice.Ports) == key && metav1.IsControlledBy(slice, owner) {
				held = append(held, slice)
			}
		}
		for i, endpoints := range group.deal(held) {
			if len(endpoints) == 0 && (i > 0 || len(group.endpoints) > 0) {
				continue
			}
			existing := take(func(slice *discoveryv1.EndpointSlice) bool {
				if i < len(held) {
					return slice == held[i]
				}
				return wanted[shapeKey(slice.AddressType, slice.Ports)] == nil && slice.AddressType == group.addressType && metav1.IsControlledBy(slice, owner)
			})
			err = errors.Join(err, s.write(ctx, existing, &discoveryv1.EndpointSlice{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: service.Namespace, GenerateName: service.Name + "-", Labels: labels,
					OwnerReferences: []metav1.OwnerReference{loop.ControllerReference(owner)},
				},
				AddressType: group.addressType, Ports: group.ports, Endpoints: endpoints,
			}))
		}
	}
	if err != nil {
		return err // old slices go only once the new ones are there
	}
	return loop.Each(spare, func(slice *discoveryv1.EndpointSlice) error { return s.cache.Delete(ctx, slice) })
}

// deal returns the contents of the held slices, and then of as many more as it takes to have room, or to have one.
func (s *shape) deal(held []*discoveryv1.EndpointSlice) [][]discoveryv1.Endpoint {
	left, hands := maps.Clone(s.endpoints), make([][]discoveryv1.Endpoint, max(len(held), 1))
	for i, slice := range held {
		for _, old := range slice.Endpoints {
			if endpoint, stays := left[endpointKey(old)]; stays {
				hands[i] = append(hands[i], endpoint)
				delete(left, endpointKey(old))
			}
		}
	}
	i := 0
	for _, key := range slices.Sorted(maps.Keys(left)) {
		for len(hands[i]) >= endpointsPerSlice {
			i++
			if i == len(hands) {
				hands = append(hands, nil)
			}
		}
		hands[i] = append(hands[i], left[key])
	}
	return hands
}

func (s *slicer) write(ctx context.Context, existing, wanted *discoveryv1.EndpointSlice) error {
	if existing == nil {
		_, err := s.cache.Create(ctx, wanted)
		return err
	}
	sameEndpoints := slices.EqualFunc(existing.Endpoints, wanted.Endpoints, func(a, b discoveryv1.Endpoint) bool { return reflect.DeepEqual(a, b) })
	if sameEndpoints && maps.Equal(existing.Labels, wanted.Labels) && shapeKey("", existing.Ports) == shapeKey("", wanted.Ports) {
		return nil
	}
	labels := wanted.Labels
	wanted.ObjectMeta = existing.ObjectMeta
	wanted.Labels = labels
	return s.cache.Update(ctx, wanted)
}
