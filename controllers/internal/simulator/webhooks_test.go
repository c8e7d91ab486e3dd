package simulator_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
)

func TestAWebhookIsPassedOverOnlyOnRequestAndForAReadySimulatedPod(t *testing.T) {
	skip := registry.Options{SkipSimulatedWebhooks: true}
	mapped := skip
	mapped.WebhookHandlers = map[string]http.Handler{"default/hooks": http.NotFoundHandler()}
	for _, c := range []struct {
		options      registry.Options
		script, want string
		port         int
	}{
		{skip, "", `<nil> [admission webhook "a.b.test" was not called: the pods of the Service default/hooks are simulated]`, 443},
		{skip, "ready: 'false'", "cannot be reached", 443},
		{skip, "", "cannot be reached", 8443},
		{registry.Options{}, "", "cannot be reached", 443},
		{mapped, "", "could not find the requested resource", 443},
	} {
		for _, resource := range []string{"mutatingwebhookconfigurations", "validatingwebhookconfigurations"} {
			controllertest.RunWith(t, "scheduler,simulated-nodes", c.options, func(f *controllertest.Fixture) {
				f.RestartWithNodes(1)
				f.CreateScripted("hooks, labels: {app: hooks}", c.script, "")
				f.Create("services", `{metadata: {name: hooks}, spec: {selector: {app: hooks}, ports: [{port: %d}]}}`, c.port)
				f.Create(resource, `{metadata: {name: a}, webhooks: [{name: a.b.test, sideEffects: None, admissionReviewVersions: [v1],
					clientConfig: {service: {namespace: default, name: hooks}},
					rules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}]}`)
				var warnings []string
				request := f.Request("configmaps")
				request.Warn = func(text string) { warnings = append(warnings, text) }
				_, err := f.Registry.Create(f.Context(), request, f.Body("", "metadata: {name: a}"), metav1.CreateOptions{})
				if got := fmt.Sprint(err, warnings); !strings.Contains(got, c.want) {
					t.Errorf("with %+v, %s gave %s", c, resource, got)
				}
			})
		}
	}
}
