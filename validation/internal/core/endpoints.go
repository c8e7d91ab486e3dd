package core

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/validation/internal/rule"
)

type endpoints = corev1.Endpoints //nolint:staticcheck // Deprecated, and still served.

func endpointsRules(p profile.Profile) rule.Set {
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
			for _, address := range endpointAddresses(e) {
				errs = append(errs, rule.ReachableIP(address.Path, address.Text)...)
			}
			return errs
		},
		Gated: func(e *endpoints) field.ErrorList { return endpointAddresses(e).Validate(p) },
		Warnings: func(e, _ *endpoints, _ string) []string {
			if e.Labels["endpoints.kubernetes.io/managed-by"] == "endpoint-controller" {
				return nil // Kubernetes does not warn its own controller
			}
			return endpointAddresses(e).Warnings(p)
		},
	}
}

func endpointAddresses(e *endpoints) (addresses rule.Addresses) {
	for i, subset := range e.Subsets {
		path := field.NewPath("subsets").Index(i)
		for j, address := range subset.Addresses {
			addresses.AddIP(path.Child("addresses").Index(j).Child("ip"), address.IP)
		}
		for j, address := range subset.NotReadyAddresses {
			addresses.AddIP(path.Child("notReadyAddresses").Index(j).Child("ip"), address.IP)
		}
	}
	return addresses
}
