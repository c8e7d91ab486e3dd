package admissionpolicy_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

// The expected values in this package's tests are those of kube-apiserver 1.34.3.

const (
	registration = "admissionregistration.k8s.io/v1 "
	configMaps   = "v1 configmaps default"
	sample       = "metadata: {name: x}, data: {k: v}"
)

type cluster struct {
	*registry.Registry
	t    testing.TB
	user authenticationv1.UserInfo
}

func open(t testing.TB, options registry.Options) cluster {
	options.Profile.DisabledAdmission = []string{"ServiceAccount"}
	r, err := registry.Open(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return cluster{r, t, authenticationv1.UserInfo{Username: "admin", Groups: []string{"system:masters"}}}
}

// request takes "GROUP/VERSION RESOURCE NAMESPACE NAME SUBRESOURCE", of which the first two are needed.
func (c cluster) request(path string) registry.Request {
	words := append(strings.Fields(path), "", "", "")
	version, _ := schema.ParseGroupVersion(words[0])
	return registry.Request{
		Resource: version.WithResource(words[1]), Namespace: words[2], Name: words[3], Subresource: words[4], User: c.user,
	}
}

// create takes the fields of an object as YAML. It returns the status code, then any warnings,
// and then the error's message or the object's data, spec or name.
func (c cluster) create(path, fields string, dryRun ...string) string {
	request, words := c.request(path), []string{"201"}
	request.Warn = func(text string) { words = append(words, text) }
	body := registry.Body{MediaType: "application/yaml", Data: []byte("{" + fields + "}")}
	response, err := c.Create(c.t.Context(), request, body, metav1.CreateOptions{DryRun: dryRun})
	if status := (*apierrors.StatusError)(nil); errors.As(err, &status) {
		return fmt.Sprint(status.ErrStatus.Code, " ", err)
	} else if err != nil {
		c.t.Fatal(err)
	}
	shown := gjson.GetBytes(response.Object.AppendJSON(nil), "[data,spec,metadata.name].0").Raw
	return strings.Join(append(words, shown), " ")
}

// expect checks the code at the start of want, and that the result holds the rest.
func (c cluster) expect(got, want string) {
	c.t.Helper()
	if got[:3] != want[:3] || !strings.Contains(got, strings.TrimSpace(want[3:])) {
		c.t.Errorf("got %s\nwant %s", got, want)
	}
}

func rules(group, resource string, operations ...string) string {
	operations = slices.Concat(operations, []string{"CREATE"})[:1]
	const format = `matchConstraints: {resourceRules: [{apiGroups: [%q], apiVersions: [v1], resources: [%q], operations: %q}]}, `
	return fmt.Sprintf(format, group, resource, operations)
}

// createPolicy makes a mutating policy if the spec has mutations. It matches ConfigMaps unless it says otherwise.
func (c cluster) createPolicy(name, spec string) string {
	if !strings.Contains(spec, "matchConstraints") {
		spec = rules("", "configmaps") + spec
	}
	if strings.Contains(spec, "mutations") && !strings.Contains(spec, "reinvocationPolicy") {
		spec += ", reinvocationPolicy: Never"
	}
	return c.create(registration+sortOf(spec)+"admissionpolicies", fmt.Sprintf("metadata: {name: %s}, spec: {%s}", name, spec))
}

func sortOf(spec string) string {
	if strings.Contains(spec, "mutations") {
		return "mutating"
	}
	return "validating"
}

// enforce makes a policy and a binding of one name.
func (c cluster) enforce(name, spec, binding string) {
	c.t.Helper()
	c.expect(c.createPolicy(name, spec), "201")
	if sortOf(spec) == "validating" && !strings.Contains(binding, "validationActions") {
		binding = "validationActions: [Deny], " + binding
	}
	fields := fmt.Sprintf("metadata: {name: %s}, spec: {policyName: %[1]s, %s}", name, binding)
	c.expect(c.create(registration+sortOf(spec)+"admissionpolicybindings", fields), "201")
}

// demand is the spec of a policy with one validation.
func demand(expression string) string {
	return fmt.Sprintf("validations: [{expression: %q}]", expression)
}

// say is the spec of a policy that denies all with the value of an expression.
func say(expression string) string {
	return fmt.Sprintf("validations: [{expression: 'false', message: fallback, messageExpression: %q}]", expression)
}

func (c cluster) defineThings() {
	const version = `served: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object,
  properties: {a: {type: integer}, d: {type: string, default: x}}}}}}`
	c.expect(c.create("apiextensions.k8s.io/v1 customresourcedefinitions", `metadata: {name: things.example.test},
  spec: {group: example.test, scope: Namespaced, names: {plural: things, kind: Thing},
    versions: [{name: v1, storage: false, `+version+`}, {name: v2, storage: true, `+version+`}]}`), "201")
}

const (
	things = "example.test/v2 things default"
	thing  = "apiVersion: example.test/v2, kind: Thing, metadata: {name: a}, spec: {}"
)
