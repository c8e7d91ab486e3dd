package apiservices_test

import (
	"testing"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
)

func TestOnlyAnAPIThatIsServedHereIsAvailable(t *testing.T) {
	controllertest.Run(t, "apiservice-availability,endpointslicemirroring", func(f *controllertest.Fixture) {
		for _, group := range []string{"metrics.k8s.io", "external.metrics.k8s.io"} {
			f.Create("apiservices", `{metadata: {name: v1beta1.%[1]s}, spec: {group: %[1]s, version: v1beta1,
				groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: a, name: b}}}`, group)
		}
		f.Expect("apiservices/v1beta1.metrics.k8s.io", "status.conditions.#.[type,status]", "[[Available,True]]")
		const external, reason = "apiservices/v1beta1.external.metrics.k8s.io", "status.conditions.0.reason"
		f.Expect(external, reason, "ServiceNotFound")
		f.Create("namespaces", "{metadata: {name: a}}")
		f.Namespace = "a"
		f.Create("services", "{metadata: {name: b}, spec: {ports: [{port: 80}]}}")
		f.Expect(external, reason, "ServicePortError")
		f.Patch("services/b", "{spec: {ports: [{port: 443}]}}")
		f.Expect(external, reason, "EndpointsNotFound")
		const subsets = "subsets: [{%s: [{ip: 192.0.2.7}], ports: [{port: 443}]}]"
		f.Create("endpoints", "{metadata: {name: b}, "+subsets+"}", "notReadyAddresses")
		f.Expect(external, reason, "MissingEndpoints")
		f.Patch("endpoints/b", "{"+subsets+"}", "addresses")
		f.Expect(external, "status.conditions.0.[status,message]",
			"[False,mini-apiserver runs no containers, so nothing answers for external.metrics.k8s.io/v1beta1 at the Service a/b]")
		f.ExpectIdle()
	})
}
