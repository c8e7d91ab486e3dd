package core

import (
	"fmt"
	"net"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry/internal/kind"
)

func endpoints() *kind.Kind {
	return &kind.Kind{
		Type:       kind.TypeOf(corev1.SchemeGroupVersion, defaultEndpoints),
		Plural:     "endpoints",
		ShortNames: []string{"ep"},
		Namespaced: true,
		InRelease: func(k *kind.Kind, p profile.Profile) {
			if p.Enabled("EndpointsDeprecation") {
				k.Deprecation = "v1 Endpoints is deprecated in v1.33+; use discovery.k8s.io/v1 EndpointSlice"
			}
		},
		Strategy: kind.Strategy{CreatedByUpdate: true},
		Table:    kind.TableOf(kind.Cells("Endpoints", "The first few addresses that are ready.", readyEndpoints)),
	}
}

func defaultEndpoints(endpoints *corev1.Endpoints) { //nolint:staticcheck // Deprecated, and still served.
	for _, subset := range endpoints.Subsets {
		for i := range subset.Ports {
			kind.Fill(&subset.Ports[i].Protocol, corev1.ProtocolTCP)
		}
	}
}

func readyEndpoints(endpoints *corev1.Endpoints) string { //nolint:staticcheck // Deprecated, and still served.
	const shown = 3
	var ready []string
	for _, subset := range endpoints.Subsets {
		if len(subset.Ports) == 0 {
			for _, address := range subset.Addresses {
				ready = append(ready, address.IP)
			}
		}
		for _, port := range subset.Ports {
			for _, address := range subset.Addresses {
				ready = append(ready, net.JoinHostPort(address.IP, strconv.Itoa(int(port.Port))))
			}
		}
	}
	switch {
	case len(ready) > shown:
		return fmt.Sprintf("%s + %d more...", kind.JoinOrNone(ready[:shown]), len(ready)-shown)
	case len(ready) == 0 && len(endpoints.Subsets) > 0:
		return ""
	}
	return kind.JoinOrNone(ready)
}
