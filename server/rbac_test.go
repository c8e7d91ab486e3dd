package server_test

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	certutil "k8s.io/client-go/util/cert"

	"github.com/mini-apiserver/mini-apiserver/internal/certs"
	"github.com/mini-apiserver/mini-apiserver/server"
)

const (
	rbacGroup     = "/apis/rbac.authorization.k8s.io/v1"
	localRoles    = rbacGroup + "/namespaces/default/roles"
	localBindings = rbacGroup + "/namespaces/default/rolebindings"
	clusterRoles  = rbacGroup + "/clusterroles"
	reviews       = "/apis/authorization.k8s.io/v1"

	asBob     = "Impersonate-User: bob"
	inYAML    = "Content-Type: application/yaml"
	byMerging = "Content-Type: application/merge-patch+json"
)

func startRBAC(t testing.TB) client {
	return start(t, server.Options{RBAC: true})
}

func bindingOfBob(name, roleKind, role string) string {
	return fmt.Sprintf("{metadata: {name: %q}, roleRef: {kind: %s, name: %q}, subjects: [{kind: User, name: bob}]}", name, roleKind, role)
}

// grant gives bob rules, through a binding of one of the two kinds.
func (c client) grant(bindings, rules string) {
	c.t.Helper()
	role := c.do("POST", clusterRoles, "{metadata: {generateName: r}, rules: ["+rules+"]}", inYAML).is(201).Get("metadata.name").Str
	c.do("POST", bindings, bindingOfBob(role, "ClusterRole", role), inYAML).is(201)
}

func TestRulesGrantWhatTheyNameAndNoMore(t *testing.T) {
	c := startRBAC(t)
	c.grant(localBindings, `{verbs: [get, list], apiGroups: [""], resources: [configmaps], resourceNames: [a]},
		{verbs: ["*"], apiGroups: ["*"], resources: ["*/scale", pods, namespaces, nodes]}, {verbs: [get], nonResourceURLs: ["*"]}`)
	c.grant(rbacGroup+"/clusterrolebindings", `{verbs: [get], nonResourceURLs: ["/readyz/*", /snapshot]}`)
	for path, want := range map[string]int{
		configMaps + "/a": 404, configMaps + "/b": 403, configMaps: 403, configMaps + "?fieldSelector=metadata.name=a": 200,
		configMaps + "?watch=1&fieldSelector=metadata.name=a":  403,
		"/apis/apps/v1/namespaces/default/deployments/a/scale": 404, "/apis/apps/v1/namespaces/default/deployments/a": 403,
		"/api/v1/namespaces/default/pods": 200, "/api/v1/namespaces/default/pods/a/log": 403,
		"/api/v1/namespaces/kube-system/pods": 403, "/api/v1/pods": 403, "/api/v1/nodes": 403,
		"/api/v1/namespaces/default": 200, "/api/v1/namespaces/kube-system": 403, "/api/v1/namespaces?fieldSelector=metadata.name=default": 403,
		"/readyz/ping": 200, "/metrics": 403,
	} {
		if got := c.open("GET", path, "", asBob).StatusCode; got != want {
			t.Errorf("%s: got %d, want %d", path, got, want)
		}
	}
	c.get("/snapshot", asBob).is(403, "only the group system:masters")
	c.do("DELETE", localBindings, "").is(200)
	c.get("/api/v1/namespaces/default/pods", asBob).is(403)
}

func TestAnUpdateThatCreatesNeedsCreate(t *testing.T) {
	const lease, applying = "/apis/coordination.k8s.io/v1/namespaces/default/leases/a", "Content-Type: application/apply-patch+yaml"
	const applied = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	c := startRBAC(t)
	c.grant(localBindings, `{verbs: [update, patch], apiGroups: ["*"], resources: ["*"]}`)
	c.do("PUT", lease, "metadata: {name: a}", inYAML, asBob).is(403, "cannot create")
	c.do("PATCH", configMaps+"/a?fieldManager=m", applied, applying, asBob).is(403, "cannot create")
	c.do("PATCH", configMaps+"/a?fieldManager=m", applied, applying).is(201)
	c.do("PATCH", configMaps+"/a?fieldManager=m", applied, applying, asBob).is(200)
}

func TestNobodyGrantsMoreThanTheyHold(t *testing.T) {
	const secrets = `"rules": [{"verbs": ["get", "list"], "apiGroups": [""], "resources": ["secrets"]}]`
	c := startRBAC(t)
	c.grant(rbacGroup+"/clusterrolebindings", `{verbs: [create, patch], apiGroups: [rbac.authorization.k8s.io], resources: ["*"]}`)
	c.do("POST", localRoles, `{"metadata": {"name": "r"}, `+secrets+`}`, asBob).
		is(403, "not currently held", `{APIGroups:[\"\"], Resources:[\"secrets\"], Verbs:[\"get\" \"list\"]}`)
	c.do("POST", localRoles, "metadata: {name: r}", inYAML, asBob).is(201)
	c.do("PATCH", localRoles+"/r", "{"+secrets+"}", byMerging, asBob).is(403)
	c.do("POST", localBindings, bindingOfBob("b", "ClusterRole", "view"), inYAML, asBob).is(403)
	c.do("POST", rbacGroup+"/clusterrolebindings", bindingOfBob("b", "ClusterRole", "view"), inYAML, asBob).is(403)
	c.do("POST", localBindings, bindingOfBob("b", "Role", "later"), inYAML, asBob).is(404)
	c.do("POST", clusterRoles, "{metadata: {name: r}, aggregationRule: {clusterRoleSelectors: [{}]}}", inYAML, asBob).is(403, "aggregationRule")
	c.do("PATCH", clusterRoles+"/view", `{"metadata": {"labels": {"a": "b"}}}`, byMerging, asBob).is(403)
	c.do("PATCH", clusterRoles+"/view", `{"metadata": {"finalizers": ["example.test/hold"]}}`, byMerging, asBob).is(200)

	c.grant(localBindings, `{verbs: [bind, escalate], apiGroups: ["*"], resources: ["*"], resourceNames: [view, r]}`)
	c.do("POST", localBindings, bindingOfBob("b", "ClusterRole", "view"), inYAML, asBob).is(201)
	c.do("POST", localBindings, bindingOfBob("c", "ClusterRole", "edit"), inYAML, asBob).is(403)
	c.do("PATCH", localRoles+"/r", "{"+secrets+"}", byMerging, asBob).is(200)
}

func TestDefaultRolesAreValidAndAggregate(t *testing.T) {
	c := startRBAC(t)
	for _, collection := range []string{clusterRoles, rbacGroup + "/clusterrolebindings", rbacGroup + "/namespaces/kube-system/roles"} {
		for _, name := range c.get(collection).Get("items.#.metadata.name").Array() {
			stored := c.get(collection + "/" + name.Str).is(200)
			c.do("PUT", collection+"/"+name.Str, stored.text).is(200).has("metadata.resourceVersion", stored.Get("metadata.resourceVersion").Str)
		}
	}
	c.do("POST", localBindings, bindingOfBob("b", "ClusterRole", "admin"), inYAML).is(201)
	c.do("POST", configMaps, "metadata: {name: a}", inYAML, asBob).is(201)
	c.get(configMaps, asBob).is(200)

	awaitWidgets := func(want int) {
		t.Helper()
		if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
			return c.get("/apis/example.test/v1/namespaces/default/widgets", asBob).code == want, nil
		}) != nil {
			t.Fatalf("widgets never gave %d", want)
		}
	}
	awaitWidgets(403)
	c.do("POST", clusterRoles, `{metadata: {name: widgets, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}},
		rules: [{verbs: [list], apiGroups: [example.test], resources: [widgets]}]}`, inYAML).is(201)
	awaitWidgets(404)
	c.do("DELETE", clusterRoles+"/widgets", "").is(200)
	awaitWidgets(403)
}

func TestEachPartOfAnImpersonationNeedsItsRight(t *testing.T) {
	c := startTLS(t, server.TLS{})
	bob := func(headers ...string) reply {
		return c.anonymous().do("POST", whoAmI, "{}", append(headers, "Authorization: Bearer sesame")...)
	}
	const asEve = "Impersonate-User: eve"
	bob(asEve).is(403, `cannot impersonate resource \"users\"`)
	c.grant(rbacGroup+"/clusterrolebindings", `{verbs: [impersonate], apiGroups: ["*"], resources: [users, groups, uids, userextras/a/b], resourceNames: [eve]}`)
	c.grant(localBindings, `{verbs: [impersonate], apiGroups: [""], resources: [serviceaccounts]}`)
	bob(asEve, "Impersonate-Group: eve", "Impersonate-Uid: eve", "Impersonate-Extra-A%2fb: eve").
		has("status.userInfo", `{"username":"eve","uid":"eve","groups":["eve","system:authenticated"],"extra":{"a/b":["eve"]}}`)
	bob(asEve, "Impersonate-Group: system:masters").is(403, "cannot impersonate")
	bob("Impersonate-User: system:serviceaccount:default:a").is(201)
	bob("Impersonate-User: system:serviceaccount:kube-system:a").is(403)
}

func TestApprovingAndSigningNeedRightsToTheSigner(t *testing.T) {
	const requests = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
	c := startRBAC(t)
	request := must(certutil.MakeCSRFromTemplate(must(certs.Open("")).PrivateKey, &x509.CertificateRequest{Subject: pkix.Name{CommonName: "a"}}))
	c.do("POST", requests, "{metadata: {name: a}, spec: {signerName: example.test/a, usages: [client auth], request: "+
		base64.StdEncoding.EncodeToString(request)+"}}", inYAML).is(201)
	c.grant(rbacGroup+"/clusterrolebindings", `{verbs: [patch], apiGroups: ["*"], resources: ["*/approval", "*/status"]}`)
	const approved = `{"status": {"conditions": [{"type": "Approved", "status": "True"}]}}`
	for _, step := range []struct{ verb, subresource, signer, patch string }{
		{"approve", "approval", "example.test/a", approved},
		{"sign", "status", "example.test/*", strings.Replace(approved, "[", `[{"type": "Failed", "status": "True"}, `, 1)},
	} {
		c.do("PATCH", requests+"/a/"+step.subresource, step.patch, byMerging, asBob).is(403, "not permitted to "+step.verb)
		c.grant(rbacGroup+"/clusterrolebindings", fmt.Sprintf(`{verbs: [%s], apiGroups: ["*"], resources: [signers], resourceNames: [%q]}`, step.verb, step.signer))
		c.do("PATCH", requests+"/a/"+step.subresource, step.patch, byMerging, asBob).is(200)
	}
}

func TestAccessReviews(t *testing.T) {
	const pods = "resourceAttributes: {verb: get, resource: pods, namespace: default}"
	open := start(t, server.Options{})
	open.do("POST", reviews+"/selfsubjectaccessreviews", "spec: {"+pods+"}", inYAML, "Authorization: Bearer any").has("status.allowed", "true")
	open.do("POST", reviews+"/selfsubjectrulesreviews", "spec: {namespace: a}", inYAML).has("status.resourceRules.0.verbs", `["*"]`)

	c := startRBAC(t)
	c.do("POST", reviews+"/selfsubjectaccessreviews", "spec: {"+pods+"}", inYAML, asBob).is(201).has("status", `{"allowed":false}`)
	c.do("POST", localBindings, bindingOfBob("b", "ClusterRole", "view"), inYAML).is(201)
	for _, path := range []string{"/subjectaccessreviews", "/namespaces/default/localsubjectaccessreviews"} {
		c.do("POST", reviews+path, "spec: {user: bob, "+pods+"}", inYAML).is(201).has("status.allowed", "true").
			has("status.reason", `RBAC: allowed by RoleBinding "b/default" of ClusterRole "view" to User "bob"`)
		c.do("POST", reviews+path, "spec: {user: eve, "+pods+"}", inYAML).has("status.allowed", "false")
		c.do("POST", reviews+path, "{}").is(422, "spec.resourceAttributes", "spec.user")
	}
	c.do("POST", reviews+"/namespaces/a/localsubjectaccessreviews", "spec: {user: bob, "+pods+"}", inYAML).is(422, "must match metadata.namespace")
	c.do("POST", reviews+"/selfsubjectrulesreviews", "spec: {namespace: default}", inYAML, asBob).is(201, `"pods/log"`, `"/openapi/*"`)
	c.do("POST", reviews+"/selfsubjectrulesreviews", "{}", asBob).is(400)
}
