package registry_test

import (
	"strconv"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

func TestApplyFailsWhileAManagerHasARemovedVersion(t *testing.T) {
	a := open(t, registry.Options{})
	v1, v2 := customVersion("v1", anyContent, ""), customVersion("v2", anyContent, "")
	a.defineWidgets(v1, v2).ok()
	a.apply(widgetsV2+"/a", "old", widgetYAML("v2", "a", "spec: {a: 1}")).ok()
	a.defineWidgets(v1).ok()
	for _, manager := range []string{"old", "other"} {
		a.apply(widgetA, manager, widgetYAML("v1", "a", "spec: {b: 1}")).
			fails(500, "request to convert CR to an invalid group/version: example.test/v2")
	}
	a.merge(widgetA, `{"metadata":{"managedFields":[{}]}}`).ok()
	a.apply(widgetA, "other", widgetYAML("v1", "a", "spec: {b: 1}")).has("spec", `{"a":1,"b":1}`)
}

func TestAnEmptyListIsAChangeForSomeKinds(t *testing.T) {
	a := open(t, registry.Options{})
	const policy = "networking.k8s.io/v1 networkpolicies default/"
	const networkPolicy = "apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, "
	const hooks = `apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: a},
  webhooks: [{name: a.example.test, admissionReviewVersions: [v1], sideEffects: None, rules: [],
    clientConfig: {service: {namespace: team, name: hooks}}}]`
	for path, fields := range map[string]string{
		policy + "a": networkPolicy + "metadata: {name: a}, spec: {podSelector: {}, ingress: []}",
		policy + "b": networkPolicy + "metadata: {name: b}, spec: {podSelector: {matchLabels: {}}}",
		"admissionregistration.k8s.io/v1 mutatingwebhookconfigurations a": hooks,
	} {
		for generation := 1; generation <= 3; generation++ {
			a.apply(path, "m", "{"+fields+"}").has("metadata.generation", strconv.Itoa(generation))
		}
		a.merge(path, `{"metadata":{"labels":{"a":"b"}}}`).has("metadata.generation", "3")
	}
}
