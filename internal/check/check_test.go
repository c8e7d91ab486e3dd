package check

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/manifests"
)

func read(t testing.TB, paths ...string) []*manifests.Document {
	t.Helper()
	documents, err := manifests.Reader{}.Read(paths...)
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func parse(t testing.TB, text string) []*manifests.Document {
	t.Helper()
	documents, err := manifests.Reader{Stdin: strings.NewReader(text)}.Read(manifests.Stdin)
	if err != nil {
		t.Fatal(err)
	}
	return documents
}

func output(t testing.TB, options Options, format string) string {
	t.Helper()
	report, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	var out bytes.Buffer
	if err := Formats()[format](report, &out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

// Each folder of testdata has app.yaml, perhaps with.yaml, and in want.txt what check prints for them.
func TestReports(t *testing.T) {
	options := map[string]Options{"releases": {Releases: []string{"1.31", "1.34"}}, "pods": {Namespace: "shop"}, "migration": {Releases: []string{"1.30", "1.34"}}}
	folders, err := os.ReadDir("testdata")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range folders {
		folder := entry.Name()
		t.Run(folder, func(t *testing.T) {
			options := options[folder]
			t.Chdir(filepath.Join("testdata", folder))
			with, _ := filepath.Glob("with.yaml")
			options.Checked, options.With = read(t, "app.yaml"), read(t, with...)
			want, _ := os.ReadFile("want.txt")
			if diff := cmp.Diff(string(want), output(t, options, "text")); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
		})
	}
}

const needsSecret = `{apiVersion: v1, kind: Pod, metadata: {name: "web"},
  spec: {containers: [{name: web, image: web, envFrom: [{secretRef: {name: tls}}]}]}}`

func TestWarningsFailOnlyWhenStrict(t *testing.T) {
	for _, test := range []struct {
		options Options
		want    string
	}{
		{Options{}, "1 problem in 1 object\n"},
		{Options{AssumeSecrets: true}, "0 problems in 1 object, and 1 warning\n"},
		{Options{AssumeSecrets: true, Strict: true}, "1 problem in 1 object\n"},
	} {
		test.options.Checked = parse(t, needsSecret)
		if got := output(t, test.options, "text"); !strings.HasSuffix(got, test.want) {
			t.Errorf("%+v: got %s", test.options, got)
		}
	}
}

func TestAPolicyCanReadManagedFields(t *testing.T) {
	got := output(t, Options{Checked: parse(t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: who}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets]}]},
  validations: [{expression: "false", messageExpression: "string(object.metadata.managedFields[0].manager)"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: who},
  spec: {policyName: who, validationActions: [Deny]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}
`)}, "text")
	if !strings.Contains(got, "denied by the policy who: kubectl-client-side-apply") {
		t.Errorf("got %s", got)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	options := Options{Checked: parse(t, `{apiVersion: v1, kind: Node, metadata: {name: "<a>\n::error::100%\e[2J"}}`)}
	if got := output(t, options, "text"); strings.Count(got, "\n") != 2 || strings.Contains(got, "\x1b") {
		t.Errorf("text: %q", got)
	}
	if got := output(t, options, "github"); !strings.HasPrefix(got, "::error file=<stdin>,line=1::Node <a>%0A::error::100%25") ||
		strings.Count(got, "\n") != 2 {
		t.Errorf("github: %q", got)
	}
	var report Report
	if err := json.Unmarshal([]byte(output(t, options, "json")), &report); err != nil || report.Problems != 1 || report.Findings[0].Kind != "Node" {
		t.Errorf("json: %+v, %v", report, err)
	}
	var junit struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
		} `xml:"testsuite"`
	}
	if err := xml.Unmarshal([]byte(output(t, options, "junit")), &junit); err != nil || junit.Suite.Failures != 1 || junit.Suite.Tests != 1 {
		t.Errorf("junit: %+v, %v", junit, err)
	}
}

func TestSecretValuesAreNeverPrinted(t *testing.T) {
	options := Options{Checked: parse(t, `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: tell}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [secrets], resourceNames: [told]}]},
  validations: [{expression: "false", messageExpression: "'it is ' + object.data.password"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: tell},
  spec: {policyName: tell, validationActions: [Deny]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: told}, stringData: {password: sesame}}
---
{apiVersion: v1, kind: Secret, metadata: {name: plain}, data: {password: "open sesame"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: number}, stringData: {password: 20260101}}
---
{apiVersion: v1, kind: Secret, metadata: {name: config}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: sesame}}
---
{apiVersion: v1, kind: Secret, metadata: {name: star}, stringData: {password: *sesame}}
`)}
	for format := range Formats() {
		got := output(t, options, format)
		if strings.Contains(got, "sesame") || strings.Contains(got, "c2VzYW1l") || strings.Contains(got, "20260101") ||
			format == "text" && !strings.Contains(got, "5 problems") {
			t.Errorf("%s: %s", format, got)
		}
	}
}

func TestOnlyAPolicyThatReadsSecretsIsRedacted(t *testing.T) {
	const text = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: tell}, spec: {%s
  matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]},
  validations: [{expression: "false", messageExpression: "%s"}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: tell},
  spec: {%s policyName: tell, validationActions: [Deny]}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {user: postgres}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db}, spec: {containers: [{name: db, image: "postgres:latest"}]}}`
	for want, documents := range map[string]string{
		"tell: postgres:latest\n": fmt.Sprintf(text, "", "string(object.spec.containers[0].image)", ""),
		"tell: [redacted]\n": fmt.Sprintf(text, "paramKind: {apiVersion: v1, kind: Secret},", "string(params.data.user)",
			"paramRef: {name: db, parameterNotFoundAction: Deny},"),
	} {
		if got := output(t, Options{Checked: parse(t, documents)}, "text"); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}

func TestNoWebhookIsCalled(t *testing.T) {
	hook := httptest.NewUnstartedServer(http.NotFoundHandler())
	hook.Config.ConnState = func(net.Conn, http.ConnState) { t.Error("the webhook was called") }
	hook.StartTLS()
	defer hook.Close()
	got := output(t, Options{Checked: parse(t, fmt.Sprintf(`
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: guard}, webhooks: [{name: a.b.c,
  admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q},
  rules: [{apiGroups: ["*"], apiVersions: ["*"], operations: ["*"], resources: ["*"]}]}]}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com}, spec: {
  group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
  conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {url: %[1]q}}},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}},
             {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: example.com/v2, kind: Widget, metadata: {name: w}}
`, hook.URL))}, "text")
	const want = "not checked: what the admission webhooks of guard would change or refuse\n" +
		"not checked: the conversion webhooks of widgets.example.com\n0 problems in 3 objects\n"
	if got != want {
		t.Errorf("got %s", got)
	}
}
