package admissionpolicy_test

import (
	"fmt"
	"strings"
	"testing"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/internal/profile"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	broken = "object.nope == 1"
	ignore = ", failurePolicy: Ignore"
	warn   = "validationActions: [Warn]"
)

func TestValidation(t *testing.T) {
	conditions := func(a, b string) string {
		return fmt.Sprintf("matchConditions: [{name: a, expression: %q}, {name: b, expression: %q}], ", a, b)
	}
	const accounts, orDeny = "paramKind: {apiVersion: v1, kind: ServiceAccount}, ", ", parameterNotFoundAction: Deny}"
	const variables = "variables: [{name: a, expression: object.nope}, {name: b, expression: 'object.data.k + \"!\"'}], "
	for name, test := range map[string]struct{ spec, binding, want string }{
		"pass": {demand("object.data.k == 'v'"), "", "201"},
		"deny": {demand("false"), "", `422 configmaps "x" is forbidden: ` +
			"ValidatingAdmissionPolicy 'p' with binding 'p' denied request: failed expression: false"},
		"warn":                  {demand("false"), warn, "201 Validation failed for ValidatingAdmissionPolicy 'p' with binding 'p': failed"},
		"audit":                 {demand("false"), "validationActions: [Audit]", "201"},
		"reason":                {"validations: [{expression: 'false', reason: Forbidden, message: ' m '}]", "", "403 request: m"},
		"error":                 {demand(broken), "", "422 no such key: nope"},
		"error ignored":         {demand(broken) + ignore, "", "201"},
		"error warned of":       {demand(broken), warn, "201 no such key: nope"},
		"message":               {say("request.operation + namespaceObject.status.phase + object.kind"), "", "422 CREATEActiveConfigMap"},
		"message of two lines":  {say(`"a\nb"`), "", "422 fallback"},
		"message that fails":    {say("string(object.nope)"), "", "422 fallback"},
		"unused variable fails": {variables + say("string(variables.b)"), "", "422 request: v!"},
		"used variable fails":   {variables + demand("variables.a == 1"), "", `422 variable "a" fails to evaluate`},
		"false condition wins":  {conditions(broken, "false") + demand("false"), "", "201"},
		"condition fails":       {conditions(broken, "true") + demand("true"), "", "422 no such key"},
		"annotation fails":      {"auditAnnotations: [{key: a, valueExpression: string(object.nope)}]", warn, "422 no such key"},
		"binding has no rule":   {demand("false"), "matchResources: {objectSelector: {}}", "422"},
		"binding's selector":    {demand("false"), "matchResources: {namespaceSelector: {matchLabels: {a: b}}}", "201"},
		"binding's exclusion": {demand("false"), `matchResources: {excludeResourceRules: [
  {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: ["*"], resourceNames: [x]}]}`, "201"},
		"params by name":     {accounts + say("params.kind + ''"), "paramRef: {name: a" + orDeny, "422 request: ServiceAccount"},
		"params by selector": {accounts + say("params.metadata.name + ''"), "paramRef: {selector: {matchLabels: {l: b}}" + orDeny, "422 request: b"},
		"params missing":     {accounts + demand("true"), warn + ", paramRef: {name: z" + orDeny, "422 failed to configure binding: no params found"},
		"params optional":    {accounts + demand("false"), "paramRef: {name: z, parameterNotFoundAction: Allow}", "201"},
		"params not named":   {accounts + demand("params == null"), "", "201"},
		"params' kind unknown": {"paramKind: {apiVersion: a/v1, kind: B}, " + demand("true"), "",
			"422 ValidatingAdmissionPolicy 'p' denied request: failed to configure policy"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, registry.Options{})
			for _, account := range []string{"a", "b"} {
				c.create("v1 serviceaccounts default", fmt.Sprintf("metadata: {name: %s, labels: {l: %[1]s}}", account))
			}
			c.enforce("p", test.spec, test.binding)
			c.expect(c.create(configMaps, sample), test.want)
		})
	}
}

func TestAPolicySeesTheVersionThatItNames(t *testing.T) {
	c := open(t, registry.Options{})
	c.defineThings()
	c.expect(c.create(things, thing), "201")
	c.enforce("p", rules("example.test", "things")+"paramKind: {apiVersion: example.test/v1, kind: Thing}, "+
		say("[string(object.apiVersion), request.requestKind.version, string(params.apiVersion)].join(' ')"),
		"paramRef: {name: a, parameterNotFoundAction: Deny}")
	c.expect(c.create(things, thing), "422 request: example.test/v1 v2 example.test/v1")
}

func TestAPolicyCannotBlockItsOwnRepairOrAReview(t *testing.T) {
	c := open(t, registry.Options{})
	c.enforce("p", rules("*", "*")+demand("false"), "")
	c.expect(c.create(registration+"validatingwebhookconfigurations", "metadata: {name: a}"), "422 denied request")
	c.expect(c.createPolicy("other", demand("true")), "201")
	c.expect(c.create("authorization.k8s.io/v1 selfsubjectrulesreviews", "spec: {namespace: a}"), "201")
	binding := c.request(registration + "validatingadmissionpolicybindings")
	binding.Name = "p"
	if _, err := c.Delete(t.Context(), binding, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	c.expect(c.create(configMaps, sample), "201")
}

func TestAPolicyCanDenyExec(t *testing.T) {
	c := open(t, registry.Options{})
	c.expect(c.create("v1 pods default", "metadata: {name: a}, spec: {containers: [{name: c, image: i}]}"), "201")
	c.enforce("p", rules("", "pods/exec", "CONNECT")+say("object.kind + ' ' + object.command[0]"), "")
	exec := c.request("v1 pods default a exec")
	exec.Query = map[string][]string{"command": {"sh"}}
	if _, err := c.Get(t.Context(), exec, metav1.GetOptions{}); !strings.HasSuffix(fmt.Sprint(err), "request: PodExecOptions sh") {
		t.Errorf("got %v", err)
	}
}

func TestExpressionsAreCompiledForTheRelease(t *testing.T) {
	const semver = "semver('1.0.0').major() == 1"
	for _, test := range []struct{ release, spec, want string }{
		{"1.33", demand(semver), "422 spec.validations[0].expression"},
		{"1.34", demand(semver), "201"},
		{"", demand("1 +"), "422 compilation failed"},
		{"", demand("object.x"), "422 must evaluate to bool"},
		{"", demand("params.a == 1"), "422 undeclared reference to 'params'"},
		{"", say("string(authorizer.path('/').check('get').allowed())"), "422 spec.validations[0].messageExpression"},
		{"", "variables: [{name: a, expression: variables.a}], " + demand("true"), "422 spec.variables[0].expression"},
		{"", "variables: [{name: a, expression: '1'}], " + demand("variables.a"), "422 must evaluate to bool but got int"},
		{"", "variables: [{name: a, expression: 'true'}], matchConditions: [{name: a, expression: variables.a}], " +
			demand("true"), "422 spec.matchConditions[0].expression"},
		{"", "auditAnnotations: [{key: a, valueExpression: '1'}]", "422 spec.auditAnnotations[0].valueExpression"},
		{"", mutations(jsonPatch("1")), "422 spec.mutations[0].jsonPatch.expression"},
		{"", mutations(applyConfiguration("{}")), "422 spec.mutations[0].applyConfiguration.expression"},
	} {
		c := open(t, registry.Options{Profile: profile.Options{KubernetesVersion: test.release}})
		c.expect(c.createPolicy("p", test.spec), test.want)
	}
}

func TestLibraryFunctionsCostNothingBefore132(t *testing.T) {
	for release, want := range map[string]string{"1.31": "201", "1.32": "422 cost limit exceeded"} {
		c := open(t, registry.Options{Profile: profile.Options{KubernetesVersion: release}})
		c.enforce("p", demand("['a', 'b', 'c'].all(verb, authorizer.path('/').check(verb).allowed())"), "")
		c.expect(c.create(configMaps, sample), want)
	}
}

func TestAPolicyThatWasStoredUncompiledFailsByItsPolicyAndCanBeMended(t *testing.T) {
	c := open(t, registry.Options{})
	c.enforce("p", demand("true"), "")
	key := storage.Key{Resource: "validatingadmissionpolicies.admissionregistration.k8s.io", Name: "p"}
	value := strings.Replace(string(c.Store().Get(key).Value), `"expression":"true"`, `"expression":"1 +"`, 1)
	if _, err := c.Store().Commit(t.Context(), storage.Txn{Write: map[storage.Key][]byte{key: []byte(value)}}); err != nil {
		t.Fatal(err)
	}
	policy := c.request(registration + "validatingadmissionpolicies")
	policy.Name = "p"
	for _, patch := range []string{`{"metadata":{"labels":{"a":"b"}}}`, `{"spec":{"validations":[{"expression":"true"}]}}`} {
		c.expect(c.create(configMaps, sample), "422 compilation error")
		body := registry.Body{MediaType: "application/merge-patch+json", Data: []byte(patch)}
		if _, err := c.Patch(t.Context(), policy, body, metav1.PatchOptions{}); err != nil {
			t.Fatal(err)
		}
	}
	c.expect(c.create(configMaps, sample), "201")
}

func TestRightsOfThePolicysAuthorAndOfTheWriter(t *testing.T) {
	c := open(t, registry.Options{RBAC: true})
	const rbac = "rbac.authorization.k8s.io"
	c.create(rbac+"/v1 clusterroles", "metadata: {name: u}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]")
	c.create(rbac+"/v1 clusterrolebindings",
		"metadata: {name: u}, roleRef: {apiGroup: "+rbac+", kind: ClusterRole, name: u}, subjects: [{kind: User, name: u}]")
	c.user = authenticationv1.UserInfo{Username: "u"}

	c.expect(c.createPolicy("p", "paramKind: {apiVersion: v1, kind: Secret}, "+demand("true")), "422 spec.paramKind: Forbidden")
	c.enforce("p", "paramKind: {apiVersion: v1, kind: ConfigMap}, "+demand("authorizer.requestResource.check('get').allowed()"), "")
	c.expect(c.create(configMaps, sample), "201")
	for ref, want := range map[string]string{"name: x": "201", "selector: {}": `422 does not have "list" permission`} {
		c.expect(c.create(registration+"validatingadmissionpolicybindings", "metadata: {name: b}, spec: {policyName: p, "+
			warn+", paramRef: {parameterNotFoundAction: Deny, "+ref+"}}", "All"), want)
	}
	c.user.Username = "other"
	c.expect(c.create(configMaps, sample), "422 denied request")
}

func TestTypeCheck(t *testing.T) {
	c := open(t, registry.Options{})
	c.defineThings()
	for spec, want := range map[string]string{
		rules("apps", "deployments") + demand("object.spec.template.spec.containers[0].image != ''"): "[]",
		rules("*", "deployments") + demand(broken):                                                   "[]",
		rules("apps", "deployments") + demand(broken):                                                "[{spec.validations[0].expression apps/v1, Kind=Deployment: ERROR: <input>:1:7: undefined field 'nope'",
		rules("example.test", "things") + say("object.spec.a + ''"):                                  "[{spec.validations[0].messageExpression example.test/v1, Kind=Thing: ERROR: <input>:1:15: found no matching",
		rules("", "secrets") + "paramKind: {apiVersion: v1, kind: Secret}, " + demand("params.nope"): "[{spec.validations[0].expression /v1, Kind=Secret: ERROR: <input>:1:7: undefined field 'nope'",
	} {
		var policy registrationv1.ValidatingAdmissionPolicy
		if err := yaml.Unmarshal([]byte("{"+spec+"}"), &policy.Spec); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(c.TypeCheck(&policy)); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", spec, got)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	for _, test := range []struct {
		policies int
		resource string
	}{{0, "secrets"}, {50, "secrets"}, {1, "configmaps"}} {
		b.Run(fmt.Sprint(test.policies, "-policies-for-", test.resource), func(b *testing.B) {
			c := open(b, registry.Options{})
			for i := range test.policies {
				c.enforce(fmt.Sprint("p", i), rules("", test.resource)+demand("object.data.k == 'v'"), "")
			}
			for b.Loop() {
				c.expect(c.create(configMaps, sample, "All"), "201")
			}
		})
	}
}
