// Package discovery holds the kinds of discovery.k8s.io: EndpointSlice.
package discovery

import (
	"fmt"
	"maps"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

// Group returns the API group's kinds.
func Group() kind.Group {
	return kind.Group{Kinds: []*kind.Kind{{
		Type: kind.TypeOf(discoveryv1.SchemeGroupVersion, func(slice *discoveryv1.EndpointSlice) {
			for i := range slice.Ports {
				kind.FillPointer(&slice.Ports[i].Name, "")
				kind.FillPointer(&slice.Ports[i].Protocol, corev1.ProtocolTCP)
			}
		}),
		Plural:     "endpointslices",
		Namespaced: true,
		Strategy:   kind.Strategy{Prepare: kind.Typed(prepareSlice), NewGeneration: sliceChanged},
		Table: kind.TableOf(
			kind.Cells("AddressType", "The sort of its addresses.", func(slice *discoveryv1.EndpointSlice) string {
				return string(slice.AddressType)
			}),
			kind.Cells("Ports", "The ports of each endpoint.", slicePorts),
			kind.Cells("Endpoints", "The addresses of the endpoints.", func(slice *discoveryv1.EndpointSlice) string {
				var addresses []string
				for _, endpoint := range slice.Endpoints {
					addresses = append(addresses, endpoint.Addresses...)
				}
				return abridged(addresses)
			}),
		),
	}}}
}

// prepareSlice drops the topology, which only a version of the API that is gone could write.
func prepareSlice(_ *kind.Write, slice, _ *discoveryv1.EndpointSlice) error {
	kind.NilIfEmpty(&slice.Endpoints)
	kind.NilIfEmpty(&slice.Ports)
	for i := range slice.Endpoints {
		slice.Endpoints[i].DeprecatedTopology = nil
	}
	return nil
}

// sliceChanged counts the labels too, since they say which Service a slice belongs to.
func sliceChanged(object, old kind.Object) bool {
	now, before := object.(*discoveryv1.EndpointSlice), old.(*discoveryv1.EndpointSlice)
	return !maps.Equal(now.Labels, before.Labels) ||
		!equality.Semantic.DeepEqual(now.Endpoints, before.Endpoints) ||
		!equality.Semantic.DeepEqual(now.Ports, before.Ports)
}

func slicePorts(slice *discoveryv1.EndpointSlice) string {
	ports := make([]string, len(slice.Ports))
	for i, port := range slice.Ports {
		ports[i] = *port.Name
		if port.Port != nil {
			ports[i] = strconv.Itoa(int(*port.Port))
		}
	}
	return abridged(ports)
}

func abridged(items []string) string {
	const shownItems = 3
	if len(items) > shownItems {
		return fmt.Sprintf("%s + %d more...", strings.Join(items[:shownItems], ","), len(items)-shownItems)
	}
	return kind.OrUnset(strings.Join(items, ","))
}
