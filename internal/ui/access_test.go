package ui

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster"
)

func encode(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// addGossip adds a webhook that refuses the objects labelled for it, and quotes a value of their Secret.
func (f fixture) addGossip() {
	webhook := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review json.RawMessage
		_ = json.NewDecoder(r.Body).Decode(&review)
		fmt.Fprintf(w, `{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": {"uid": %q,
			"status": {"code": 403, "message": %q}}}`, gjson.GetBytes(review, "request.uid").Str,
			`User "x" cannot create resource "secrets": `+
				gjson.GetBytes(review, "request.object.[data.key,spec.data.key]").Raw)
	}))
	f.t.Cleanup(webhook.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: webhook.Certificate().Raw})
	f.create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", `{metadata: {name: gossip},
		webhooks: [{name: gossip.example.com, sideEffects: None, admissionReviewVersions: [v1],
		objectSelector: {matchLabels: {gossip: x}},
		clientConfig: {url: "`+webhook.URL+`", caBundle: "`+encode(string(ca))+`"},
		rules: [{operations: [CREATE], apiGroups: ["*"], apiVersions: [v1], resources: ["*"]}]}]}`)
}

func TestNoRouteShowsASecret(t *testing.T) {
	f := start(t, cluster.Config{})
	const value = "swordfish" // of nine bytes, so that its base64 begins that of any longer value
	applied := `'{"kind":"Secret","stringData":{"key":"` + value + `"}}'`
	f.create(secrets, `{metadata: {name: kept, annotations: {
		kubectl.kubernetes.io/last-applied-configuration: `+applied+`,
		example.com/copy: `+value+`}}, data: {key: `+encode(value)+`}, stringData: {other: `+value+`}}`)
	for i := range 5 {
		f.patch(fmt.Sprintf("%s/kept?fieldManager=writer-%d", secrets, i%2),
			fmt.Sprintf(`{"stringData": {"key": "%s%d"}}`, value, i%2))
	}
	f.create(secrets, `{metadata: {name: gone}, stringData: {key: `+value+`}}`)
	f.want(http.StatusOK, http.MethodDelete, secrets+"/gone", "")
	f.addGossip()
	f.want(http.StatusForbidden, http.MethodPost, secrets,
		`{metadata: {name: refused, labels: {gossip: x}}, stringData: {key: `+value+`}}`)
	f.want(http.StatusUnprocessableEntity, http.MethodPost, secrets,
		`{metadata: {name: invalid}, type: kubernetes.io/dockerconfigjson, stringData: {.dockerconfigjson: `+value+`}}`)

	widgets := f.addWidgets(".spec.template.stringData.key")
	f.create(widgets, `{apiVersion: example.com/v1, kind: Widget,
		metadata: {name: carrier, annotations: {applied: `+applied+`}},
		spec: {template: {kind: Secret, stringData: {key: `+value+`}}}}`)
	list := `{"kind": "SecretList", "items": [null, {"stringData": {"key": "` + value + `"}}]}`
	f.create(widgets, `{apiVersion: example.com/v1, kind: Widget,
		metadata: {name: list, annotations: {applied: '`+list+`'}}, spec: `+list+`}`)
	f.patch(widgets+"/list", `{"spec": `+strings.Replace(list, value, value+"2", 1)+`}`)
	f.create(configMaps, fmt.Sprintf(`{metadata: {name: backup}, data: {all: %q}}`,
		f.want(http.StatusOK, http.MethodGet, secrets, "").Raw))
	f.create("/api/v1/namespaces/default/serviceaccounts", `{metadata: {name: robot}}`)
	token := f.create("/api/v1/namespaces/default/serviceaccounts/robot/token", `{spec: {}}`).Get("status.token").Str
	f.create(configMaps, `{metadata: {name: copies},
		data: {kubeconfig: "token: `+token+`", manifest: "kind: Secret\ndata:\n  key: `+value+`"}}`)

	objects := []string{"resource=widgets.example.com&name=carrier", "resource=configmaps&name=copies",
		"resource=widgets.example.com&name=list", "resource=configmaps&name=backup",
		"resource=secrets&name=kept", "resource=secrets&name=gone", "resource=secrets&name=refused"}
	for i := range objects {
		objects[i] += "&namespace=default"
	}
	for _, record := range f.Snapshot().Records { // such as the key that signs tokens
		if strings.HasPrefix(record.Resource, "_") {
			query := url.Values{"resource": {record.Resource}, "name": {record.Name}}
			f.want(http.StatusNotFound, http.MethodGet, Path+"api/object?"+query.Encode(), "")
		}
	}
	all := f.everything(objects...)
	for _, secret := range []string{value, encode(value), token[strings.LastIndex(token, "."):], "PRIVATE KEY"} {
		if i := strings.Index(all, secret); i >= 0 {
			t.Errorf("a route shows %q: %s", secret, all[max(i-300, 0):i+len(secret)])
		}
	}
	for _, shown := range []string{
		"+  key: (hidden, changed)", "-  key: (hidden)", "gossip.example.com", "fought over", "token: (hidden)",
	} {
		if !strings.Contains(all, shown) {
			t.Errorf("no route shows %q", shown)
		}
	}
	for _, resource := range []string{"secrets", "widgets.example.com", "configmaps"} {
		check(t, f.view("objects?resource="+resource+"&search="+value), "paging.total", "0")
		check(t, f.view("objects?resource="+resource+"&search="+encode(value)), "paging.total", "0")
	}
}

func TestAViewerSeesOnlyWhatRBACAllows(t *testing.T) {
	f := start(t, cluster.Config{})
	// All that the viewer may not read has "private" in its name.
	const elsewhere = "/api/v1/namespaces/private-space"
	f.create("/api/v1/namespaces", `{metadata: {name: private-space}}`)
	f.create(elsewhere+"/configmaps", `{metadata: {name: private-held, finalizers: [example.com/private]}}`)
	for i := range 4 {
		f.patch(fmt.Sprintf("%s/configmaps/private-held?fieldManager=private-%d", elsewhere, i%2),
			fmt.Sprintf(`{"data": {"k": "%d"}}`, i%2))
	}
	f.want(http.StatusOK, http.MethodDelete, elsewhere+"/configmaps/private-held", "")
	f.as("private-user").want(http.StatusForbidden, http.MethodGet, secrets, "")

	top := f.create(secrets, `{metadata: {name: private-top}}`).Get("metadata.uid").Str
	owned := func(name, kind, owner, uid string) string {
		return `{metadata: {name: ` + name + `,
			ownerReferences: [{apiVersion: v1, kind: ` + kind + `, name: ` + owner + `, uid: ` + uid + `}]}}`
	}
	owner := f.create(secrets, owned("owner", "Secret", "private-top", top)).Get("metadata.uid").Str
	shared := f.create(configMaps, owned("shared", "Secret", "owner", owner)).Get("metadata.uid").Str
	f.create(secrets, owned("private-dependent", "ConfigMap", "shared", shared))
	f.create("/api/v1/namespaces/default/events",
		`{metadata: {name: private-event}, message: private,
		involvedObject: {kind: ConfigMap, namespace: default, name: shared}}`)
	f.create("/api/v1/nodes", `{metadata: {name: edge}}`)
	f.create(pods, `{metadata: {name: private-pod},
		spec: {nodeName: edge, containers: [{name: c, image: i, resources: {requests: {cpu: 3}}}]}}`)
	f.push("edge", `{node: {memory: {workingSetBytes: 424242}},
		pods: [{podRef: {namespace: default, name: private-pod}}]}`)

	objects := []string{
		"resource=configmaps&namespace=default&name=shared", "resource=configmaps", "resource=secrets", "name=edge",
	}
	for shown := range strings.FieldsSeq("private-held private-user private-top private-dependent private-pod 424242") {
		if !strings.Contains(f.everything(objects...), shown) {
			t.Errorf("an admin does not see %s", shown)
		}
	}
	f.grant("viewer", "default", `{verbs: [list], apiGroups: [""], resources: [configmaps]}`)
	f.grant("viewer", "", `{verbs: [list], apiGroups: [""], resources: [nodes]}`)
	viewer := f.as("viewer")
	wantNone := func(hidden string) {
		t.Helper()
		all := viewer.everything(objects...)
		if i := strings.Index(all, hidden); i >= 0 {
			t.Errorf("the viewer sees %s", all[max(i-300, 0):i+len(hidden)])
		}
	}
	wantNone("private")
	wantNone("424242")
	check(t, viewer.view("objects?resource=configmaps"),
		`[kinds.#.resource,kinds.#.count,namespaces,rows.#.object.name]`,
		`[["configmaps","nodes"],[1,1],["default"],["shared"]]`)
	check(t, viewer.view("object?"+objects[0]+"&tab=owners"), "tree.#.status.text", `["No access",""]`)
	check(t, viewer.view("nodes"), "[partial,nodes.0.requests.cpu]", "[true,0]")
	viewer.want(http.StatusForbidden, http.MethodGet,
		Path+"api/object?resource=secrets&namespace=default&name=private-top&tab=history", "")

	f.grant("viewer", "", `{verbs: [get], apiGroups: [""], resources: [nodes/proxy]}`)
	check(t, viewer.view("node?name=edge"), "node.memory", "424242")
	f.grant("viewer", "default",
		`{verbs: [get], apiGroups: [""], resources: [secrets], resourceNames: [private-dependent]}`)
	check(t, viewer.view("object?resource=secrets&namespace=default&name=private-dependent"), "changeCount", "1")
	wantNone("private")
	f.as("system:anonymous").want(http.StatusUnauthorized, http.MethodGet, Path+"api/overview", "")
}

func TestTheProxyPassesOnlyThePage(t *testing.T) {
	var reached []string
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		reached = append(reached, r.URL.RequestURI()+r.Header.Get("Impersonate-User")+r.Header.Get("Authorization"))
	}))
	defer server.Close()
	target, _ := url.Parse(server.URL)
	proxy, root := NewProxy(target, server.Client().Transport)
	_, otherRoot := NewProxy(target, nil)
	for request, want := range map[string]int{
		"GET localhost" + root + "api/objects?resource=pods":       http.StatusOK,
		"GET localhost" + otherRoot:                                http.StatusForbidden,
		"GET localhost/ui/":                                        http.StatusForbidden,
		"GET example.com" + root:                                   http.StatusForbidden,
		"GET localhost" + strings.TrimSuffix(root, Path) + secrets: http.StatusForbidden,
		"GET localhost" + root + ".." + secrets:                    http.StatusNotFound,
		"GET localhost" + root + "%2e%2e%2fsnapshot":               http.StatusNotFound,
		"POST localhost" + root:                                    http.StatusMethodNotAllowed,
	} {
		method, address, _ := strings.Cut(request, " ")
		w, r := httptest.NewRecorder(), httptest.NewRequest(method, "http://"+address, nil)
		r.Header = http.Header{"Impersonate-User": {"other"}, "Authorization": {"Bearer other"}}
		if proxy.ServeHTTP(w, r); w.Code != want {
			t.Errorf("%s gave %d, want %d", request, w.Code, want)
		}
	}
	if got := strings.Join(reached, " "); got != "/ui/api/objects?resource=pods" {
		t.Errorf("the server got %q", got)
	}
}

func TestNoColumnShowsACarriedSecret(t *testing.T) {
	for _, column := range []string{".spec", ".spec.stringData", ".spec.stringData.key"} {
		f := start(t, cluster.Config{})
		widgets := f.addWidgets(column)
		for _, value := range []string{"987654", `'a"<987654'`, "[987654]", `"987\n654"`} {
			f.create(widgets, `{apiVersion: example.com/v1, kind: Widget, metadata: {generateName: w},
				spec: {kind: Secret, stringData: {key: `+value+`}}}`)
		}
		rows := f.view("objects?resource=widgets.example.com").Get("rows.#.cells.1")
		if len(rows.Array()) != 4 || strings.Contains(rows.Raw, "987") {
			t.Errorf("the column %s shows %s", column, rows)
		}
	}
}

func TestNoColumnShowsASecretOfACarriedList(t *testing.T) {
	f := start(t, cluster.Config{})
	f.create(f.addWidgets(`".spec.items[0].data.key"`), `{apiVersion: example.com/v1, kind: Widget, metadata: {name: w},
		spec: {kind: SecretList, items: [{data: {key: swordfish}}]}}`)
	check(t, f.view("objects?resource=widgets.example.com"), "rows.0.cells.1", "(hidden)")
}

func TestNoRefusalQuotesACarriedSecret(t *testing.T) {
	const (
		widgets = "/apis/example.com/v1/namespaces/default/widgets"
		text    = `{type: object, additionalProperties: {type: string, pattern: "^[a-z]*$"}}`
		rest    = ". The rest of the message is hidden, since it may quote a secret."
	)
	for _, test := range []struct {
		schema, labels, spec string
		code                 int
		want                 string
	}{
		{
			`properties: {kind: {type: string}, stringData: ` + text + `}`, "", `kind: Secret, stringData: {key: LEAK}`,
			http.StatusUnprocessableEntity, "validation: spec.stringData.key: Invalid value" + rest,
		},
		{
			`properties: {kind: {type: string}, data: {type: object, additionalProperties: {type: string}}},
			x-kubernetes-validations: [{rule: "false", messageExpression: self.data.key}]`,
			"", `kind: Secret, data: {key: LEAK}`,
			http.StatusUnprocessableEntity, "validation: spec: Invalid value" + rest,
		},
		{
			`x-kubernetes-preserve-unknown-fields: true`, "gossip: x", `kind: Secret, data: {key: LEAK}`,
			http.StatusForbidden, `admission: admission webhook "gossip.example.com" denied the request` + rest,
		},
		{
			`properties: {sizes: ` + text + `}`, "", `sizes: {key: XL}`,
			http.StatusUnprocessableEntity, `spec.sizes.key: Invalid value: "XL"`,
		},
	} {
		f := start(t, cluster.Config{})
		f.addGossip()
		f.create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", `{metadata: {name: widgets.example.com},
			spec: {group: example.com, scope: Namespaced, names: {plural: widgets, kind: Widget},
			versions: [{name: v1, served: true, storage: true,
			schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, `+test.schema+`}}}}}]}}`)
		f.want(test.code, http.MethodPost, widgets, `{apiVersion: example.com/v1, kind: Widget,
			metadata: {name: w, labels: {`+test.labels+`}}, spec: {`+test.spec+`}}`)
		f.wantProblems(test.want)
	}
}
