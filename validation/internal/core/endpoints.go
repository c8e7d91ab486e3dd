package core

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

type endpoints = corev1.Endpoints //nolint:staticcheck // Deprecated, and still served.

func endpointsRules() rule.Set {
	return rule.For[*endpoints]{
		Object: func(e *endpoints) (errs field.ErrorList) {
			for i, subset := range e.Subsets {
				path := field.NewPath("subsets").Index(i)
				if len(subset.Addresses)+len(subset.NotReadyAddresses) == 0 {
					errs = append(errs, field.Required(path, "must specify `addresses` or `notReadyAddresses`"))
				}
				for j, port := range subset.Ports {
					if port.Name == "" && len(subset.Ports) > 1 {
						errs = append(errs, field.Required(path.Child("ports").Index(j).Child("name"), ""))
					}
				}
			}
			return slices.Concat(errs, eachEndpointIP(e, rule.ReachableIP))
		},
		Warnings: func(e, _ *endpoints, _ string) []string {
			if e.Labels["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
				return nil // Kubernetes does not warn its own controller
			}
			return eachEndpointIP(e, validation.GetWarningsForIP)
		},
	}
}

func eachEndpointIP[S ~[]E, E any](e *endpoints, check func(*field.Path, string) S) (found S) {
	for i, subset := range e.Subsets {
		path := field.NewPath("subsets").Index(i)
		for j, address := range subset.Addresses {
			found = append(found, check(path.Child("addresses").Index(j).Child("ip"), address.IP)...)
		}
		for j, address := range subset.NotReadyAddresses {
			found = append(found, check(path.Child("notReadyAddresses").Index(j).Child("ip"), address.IP)...)
		}
	}
	return found
}
