package registry_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	hookedMaps = "v1 configmaps default"
	everyWrite = `rules: [{apiGroups: ["*"], apiVersions: ["*"], resources: ["*/*"], operations: ["*"]}]`
)

// reviewer is a webhook that remembers what it was asked.
type reviewer struct {
	*httptest.Server
	mu      sync.Mutex
	reviews []gjson.Result
}

// newReviewer serves the "response" that respond gives, as a JSON object without its uid.
func newReviewer(t *testing.T, respond func(request gjson.Result) string) *reviewer {
	r := &reviewer{}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /review", func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		review := gjson.ParseBytes(body)
		r.mu.Lock()
		r.reviews = append(r.reviews, review)
		r.mu.Unlock()
		fmt.Fprintf(w, `{"apiVersion":%s,"kind":%s,"response":{"uid":%s,%s}`,
			review.Get("apiVersion").Raw, review.Get("kind").Raw, review.Get("request.uid").Raw, respond(review.Get("request"))[1:])
	})
	r.Server = serveWebhook(t, mux.ServeHTTP)
	return r
}

// serveWebhook has a certificate that is no CA, for loopback and for the Service team/hooks.
func serveWebhook(t *testing.T, handler http.HandlerFunc) *httptest.Server {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: []string{"hooks.team.svc"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // some handshakes are meant to fail
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

func answering(response string) func(gjson.Result) string {
	return func(gjson.Result) string { return response }
}

func patching(patch string) string {
	return fmt.Sprintf(`{"allowed":true,"patchType":"JSONPatch","patch":%q}`, base64.StdEncoding.EncodeToString([]byte(patch)))
}

// saw checks one gjson path of each review since the last check.
func (r *reviewer) saw(t *testing.T, path string, want ...string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	var got []string
	for _, review := range r.reviews {
		got = append(got, review.Get(path).String())
	}
	if r.reviews = nil; !slices.Equal(got, want) {
		t.Errorf("%s = %q, want %q", path, got, want)
	}
}

func caBundleOf(server *httptest.Server) string {
	return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

// reach is a clientConfig as envtest writes it, with a doubled slash.
func reach(server *httptest.Server) string {
	return fmt.Sprintf(`{"url": "%s//review", "caBundle": %q}`, server.URL, caBundleOf(server))
}

// configureWebhook creates or replaces a configuration with one webhook. sort is Mutating or Validating.
func (a api) configureWebhook(sort, name, clientConfig, fields string) {
	a.t.Helper()
	if !strings.Contains(fields, "rules:") {
		fields = everyWrite + ", " + fields
	}
	if !strings.Contains(fields, "admissionReviewVersions:") {
		fields = "admissionReviewVersions: [v1], " + fields
	}
	a.apply(fmt.Sprintf("admissionregistration.k8s.io/v1 %swebhookconfigurations %s", strings.ToLower(sort), name), "test",
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: %sWebhookConfiguration, metadata: {name: %s},
  webhooks: [{name: %[2]s.example.test, sideEffects: NoneOnDryRun, clientConfig: %s, %s}]}`, sort, name, clientConfig, fields)).ok()
}

func TestWebhookSeesEachOperation(t *testing.T) {
	a, hook := open(t, registry.Options{}), newReviewer(t, answering(`{"allowed":true,"warnings":["careful"]}`))
	a.configureWebhook("Validating", "check", reach(hook.Server), "")
	a.create(hookedMaps, "{metadata: {name: a}, data: {k: one}}").warnsOf("careful")
	a.patch(hookedMaps+"/a", types.MergePatchType, `{"data":{"k":"two"}}`, metav1.PatchOptions{DryRun: []string{"All"}}).ok()
	a.delete(hookedMaps+"/a", metav1.DeleteOptions{}).ok()
	hook.saw(t, "request.[operation,options.kind,name,namespace,kind.kind,userInfo.username,dryRun,object.data,oldObject.data.k]",
		`["CREATE","CreateOptions","a","default","ConfigMap","admin",false,{"k":"one"}]`,
		`["UPDATE","UpdateOptions","a","default","ConfigMap","admin",true,{"k":"two"},"one"]`,
		`["DELETE","DeleteOptions","a","default","ConfigMap","admin",false,"one"]`)

	a.create(hookedMaps, "metadata: {name: b}").ok()
	if _, err := a.DeleteCollection(t.Context(), a.request(hookedMaps), metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
		t.Fatal(err)
	}
	hook.saw(t, "request.name", "b", "")
}

func TestWebhookDenials(t *testing.T) {
	for response, want := range map[string]struct {
		code    int32
		message string
	}{
		`{"allowed":false}`: {400, " without explanation"},
		`{"allowed":false,"status":{"code":403,"message":"no"}}`:     {403, ": no"},
		`{"allowed":false,"status":{"code":200,"reason":"Because"}}`: {400, ": Because"},
	} {
		for _, sort := range []string{"Mutating", "Validating"} {
			a := open(t, registry.Options{})
			a.configureWebhook(sort, "deny", reach(newReviewer(t, answering(response)).Server), "failurePolicy: Ignore")
			a.create(hookedMaps, "metadata: {name: a}").fails(want.code, `admission webhook "deny.example.test" denied the request`+want.message)
			a.get(hookedMaps + "/a").fails(404)
			a.delete("admissionregistration.k8s.io/v1 "+strings.ToLower(sort)+"webhookconfigurations deny", metav1.DeleteOptions{}).ok()
			a.create(hookedMaps, "metadata: {name: a}").ok()
		}
	}
}

func TestWebhookPicksItsRequests(t *testing.T) {
	rule := func(fields string) string { return `rules: [{apiGroups: [""], apiVersions: [v1], ` + fields + "}]" }
	for fields, want := range map[string][]string{
		rule(`resources: ["*"], operations: [UPDATE]`):                                                               {"a"},
		rule(`resources: ["*/status"], operations: ["*"]`):                                                           {"team"},
		"namespaceSelector: {matchLabels: {picked: 'yes'}}":                                                          {"team", "team", "b"},
		"objectSelector: {matchLabels: {app: web}}":                                                                  {"a", "a"},
		`matchConditions: [{name: x, expression: "oldObject != null && request.resource.resource == 'configmaps'"}]`: {"a"},
		`matchConditions: [{name: x, expression: "object.absent == 1"}, {name: z, expression: "false"}]`:             nil,
		`matchConditions: [{name: x, expression: "object.absent == 1"}], failurePolicy: Ignore`:                      nil,
	} {
		t.Run(fields, func(t *testing.T) {
			a, hook := open(t, registry.Options{}), newReviewer(t, answering(`{"allowed":true}`))
			a.configureWebhook("Validating", "check", reach(hook.Server), fields)
			a.create("v1 namespaces", "metadata: {name: team, labels: {picked: 'yes'}}").ok()
			a.merge("v1 namespaces team/status", "{}").ok()
			a.create(hookedMaps, "metadata: {name: a, labels: {app: web}}").ok()
			a.merge(hookedMaps+"/a", `{"metadata":{"labels":null}}`).ok()
			a.create("v1 configmaps team", "metadata: {name: b}").ok()
			hook.saw(t, "request.name", want...)
		})
	}
}

func TestBrokenMatchConditionFailsTheWrite(t *testing.T) {
	a, hook := open(t, registry.Options{}), newReviewer(t, answering(`{"allowed":true}`))
	a.configureWebhook("Mutating", "check", reach(hook.Server), `matchConditions: [{name: x, expression: "object.absent == 1"}]`)
	a.create(hookedMaps, "metadata: {name: a}").fails(403, "no such key: absent")
}

func TestAMatchConditionMustCompile(t *testing.T) {
	a := open(t, registry.Options{})
	for _, sort := range []string{"mutating", "validating"} {
		for _, expression := range []string{"object.metadata.name ==", "request.absent == 1", "1", "params.a == 1"} {
			a.create("admissionregistration.k8s.io/v1 "+sort+"webhookconfigurations", fmt.Sprintf(`{metadata: {name: a},
  webhooks: [{name: a.example.test, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {url: "https://127.0.0.1"},
    matchConditions: [{name: c, expression: %q}]}]}`, expression)).fails(422, "webhooks[0].matchConditions[0].expression")
		}
	}
}

func TestMatchConditionAsksTheAuthorizer(t *testing.T) {
	a, hook := open(t, registry.Options{RBAC: true}), newReviewer(t, answering(`{"allowed":false}`))
	const mayGet = `matchConditions: [{name: x, expression: "authorizer.serviceAccount('a', 'b').path('/metrics').check('get').allowed()"}]`
	a.configureWebhook("Mutating", "check", reach(hook.Server), mayGet)
	a.create(hookedMaps, "metadata: {name: a}").has("metadata.name", "a")
	a.configureWebhook("Mutating", "check", reach(hook.Server), strings.Replace(mayGet, "serviceAccount('a', 'b').", "", 1))
	a.create(hookedMaps, "metadata: {name: b}").fails(400, "denied the request")
}

func TestWebhookFailurePolicy(t *testing.T) {
	reviewed := func(response string) string { return reach(newReviewer(t, answering(response)).Server) }
	for cause, clientConfig := range map[string]string{
		"could not find the requested resource":     reach(serveWebhook(t, http.NotFound)),
		"response.patch but not response.patchType": reviewed(`{"allowed":true,"patch":"W10="}`),
		"undecodable patch":                         reviewed(patching("{")),
		"--webhook-service team/hooks=URL":          "{service: {namespace: team, name: hooks}}",
		"failed to verify certificate":              fmt.Sprintf("{url: %q}", newReviewer(t, answering(`{"allowed":true}`)).URL),
	} {
		a := open(t, registry.Options{})
		a.configureWebhook("Mutating", "broken", clientConfig, "")
		a.create(hookedMaps, "metadata: {name: a}").fails(500, `failed calling webhook "broken.example.test"`, cause)
		a.configureWebhook("Mutating", "broken", clientConfig, "failurePolicy: Ignore")
		a.create(hookedMaps, "metadata: {name: a}").ok()
	}
}

func TestOldReviewVersionNeedsNoEnvelope(t *testing.T) {
	a := open(t, registry.Options{})
	hook := serveWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		patch, _ := json.Marshal([]byte(`[{"op":"add","path":"/data","value":{"asked":` + gjson.GetBytes(body, "apiVersion").Raw + `}}]`))
		fmt.Fprintf(w, `{"response":{"allowed":true,"patch":%s}}`, patch)
	})
	a.configureWebhook("Mutating", "old", reach(hook), "admissionReviewVersions: [v9, v1beta1, v1]")
	a.create(hookedMaps, "metadata: {name: a}").has("data.asked", "admission.k8s.io/v1beta1")
}

func TestSlowWebhookHoldsUpOnlyItsOwnRequest(t *testing.T) {
	a, called, release := open(t, registry.Options{}), make(chan struct{}), make(chan struct{})
	defer close(release)
	hook := newReviewer(t, func(request gjson.Result) string {
		if request.Get("name").Str == "slow" {
			close(called)
			<-release
		}
		return `{"allowed":true}`
	})
	a.configureWebhook("Validating", "slow", reach(hook.Server), "timeoutSeconds: 1")
	slow := make(chan result, 1)
	go func() { slow <- a.create(hookedMaps, "metadata: {name: slow}") }()
	<-called
	if a.create(hookedMaps, "metadata: {name: quick}").ok(); len(slow) > 0 {
		t.Error("the quick request waited for the slow one")
	}
	(<-slow).fails(500, "review?timeout=1s", "context deadline exceeded")
}

func TestValidatingWebhooksAreCalledAtOnce(t *testing.T) {
	a, meeting := open(t, registry.Options{}), make(chan struct{})
	defer close(meeting)
	hook := newReviewer(t, func(gjson.Result) string {
		select {
		case meeting <- struct{}{}:
		case <-meeting:
		}
		return `{"allowed":true}`
	})
	a.configureWebhook("Validating", "first", reach(hook.Server), "")
	a.configureWebhook("Validating", "second", reach(hook.Server), "")
	a.create(hookedMaps, "metadata: {name: a}").ok()
}

func TestMutationsAreSeenAgain(t *testing.T) {
	a := open(t, registry.Options{})
	a.create("v1 limitranges default", "{metadata: {name: a}, spec: {limits: [{type: Container, default: {cpu: 1}}]}}").ok()
	once, again := newReviewer(t, answering(`{"allowed":true}`)), newReviewer(t, answering(`{"allowed":true}`))
	inject := newReviewer(t, answering(patching(`[{"op":"add","path":"/spec/containers/-","value":{"name":"side","image":"side:1"}}]`)))
	a.configureWebhook("Mutating", "a", reach(once.Server), "")
	a.configureWebhook("Mutating", "b", reach(again.Server), "reinvocationPolicy: IfNeeded")
	a.configureWebhook("Mutating", "c", reach(inject.Server), "")

	a.create("v1 pods default", "{metadata: {name: a}, spec: {containers: [{name: main, image: main}]}}").
		has("spec.containers.#.name", `["main","side"]`).has("spec.containers.1.imagePullPolicy", "IfNotPresent")
	once.saw(t, "request.object.spec.containers.#", "1")
	again.saw(t, "request.object.spec.containers.#.resources.limits.cpu", `["1"]`, `["1","1"]`)
	a.delete("v1 pods default/a", metav1.DeleteOptions{}).fails(500, "attempted to modify the object")
}

func TestBrokenManagedFieldsArePutBack(t *testing.T) {
	a := open(t, registry.Options{})
	hook := newReviewer(t, answering(patching(`[{"op":"replace","path":"/metadata/managedFields/0/operation","value":"x"}]`)))
	a.configureWebhook("Mutating", "break", reach(hook.Server), "")
	a.create(hookedMaps, "{metadata: {name: a}, data: {k: v}}").has("metadata.managedFields.0.operation", "Update")
}

func TestWebhookSeesAScale(t *testing.T) {
	a := withWidgets(t, anyContent, "subresources: {scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}")
	a.createWidget("a", "spec: {size: 1}").ok()
	hook := newReviewer(t, answering(patching(`[{"op":"replace","path":"/spec/replicas","value":5}]`)))
	a.configureWebhook("Mutating", "cap", reach(hook.Server), "")
	a.merge(widgetA+"/scale", `{"spec":{"replicas":9}}`).has("spec.replicas", "5")
	hook.saw(t, "request.[kind.kind,resource.resource,subResource,oldObject.kind,oldObject.spec.replicas]", `["Scale","widgets","scale","Scale",1]`)
}

func TestEquivalentVersionIsConverted(t *testing.T) {
	const schema = "{type: object, properties: {added: {type: object, properties: {size: {type: integer, default: 3}}}}}"
	const rule = "rules: [{apiGroups: [example.test], apiVersions: [v2], resources: [widgets], operations: [CREATE]}]"
	a, hook := open(t, registry.Options{}), newReviewer(t, answering(patching(`[{"op":"add","path":"/spec","value":{"added":{},"unknown":1}}]`)))
	a.defineWidgets(customVersion("v1", schema, ""), customVersion("v2", schema, "")).ok()
	a.configureWebhook("Mutating", "add", reach(hook.Server), rule)
	a.createWidget("a", "").has("apiVersion", "example.test/v1").has("spec", `{"added":{"size":3}}`)
	hook.saw(t, "request.[object.apiVersion,kind.version,resource.version,requestKind.version]", `["example.test/v2","v2","v2","v1"]`)

	a.configureWebhook("Mutating", "add", reach(hook.Server), rule+", matchPolicy: Exact")
	a.createWidget("b", "").has("spec", "")
}

func TestMappedWebhookService(t *testing.T) {
	hook := newReviewer(t, answering(`{"allowed":true}`))
	a := open(t, registry.Options{WebhookServices: map[string]string{"team/hooks:8443": hook.URL, "team/other": hook.URL}})
	createThrough := func(name string, port int) result {
		a.configureWebhook("Validating", "check",
			fmt.Sprintf("{service: {namespace: team, name: %s, path: /review, port: %d}, caBundle: %q}", name, port, caBundleOf(hook.Server)), "")
		return a.create(hookedMaps, "metadata: {name: a}")
	}
	createThrough("hooks", 443).fails(500, "service team/hooks:443 cannot be reached")
	createThrough("other", 443).fails(500, "not other.team.svc")
	createThrough("hooks", 8443).ok()
	hook.saw(t, "request.name", "a")
}

func TestWebhookConnectionIsKeptUntilTheServerStops(t *testing.T) {
	a, hook := open(t, registry.Options{}), newReviewer(t, answering(`{"allowed":true}`))
	states := make(chan http.ConnState, 100)
	watched := httptest.NewUnstartedServer(hook.Config.Handler)
	watched.TLS, watched.Config.ConnState = hook.TLS, func(_ net.Conn, state http.ConnState) { states <- state }
	watched.StartTLS()
	defer watched.Close()
	a.configureWebhook("Validating", "check", reach(watched), "")
	a.create(hookedMaps, "metadata: {name: a}").ok()
	a.create(hookedMaps, "metadata: {name: b}").ok()
	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	for opened, limit := 0, time.After(20*time.Second); ; {
		select {
		case state := <-states:
			switch state {
			case http.StateNew:
				opened++
			case http.StateClosed:
				if opened != 1 {
					t.Errorf("%d connections were opened, want 1", opened)
				}
				return
			}
		case <-limit:
			t.Fatal("the connection is still open")
		}
	}
}

func TestConversionWebhook(t *testing.T) {
	// v1 has spec.old where v2 has spec.new. The value says how to misbehave.
	hook := newReviewer(t, func(request gjson.Result) string {
		object, wanted := request.Get("objects.0"), request.Get("desiredAPIVersion").Str
		value, name := object.Get("spec.*").Str, object.Get("metadata.name").Str
		switch value {
		case "refuse":
			return `{"result":{"status":"Failure","message":"cannot convert"}}`
		case "rename":
			name = "other"
		}
		field := map[string]string{"example.test/v1": "old", "example.test/v2": "new"}[wanted]
		return fmt.Sprintf(`{"result":{"status":"Success"},"convertedObjects":[{"apiVersion":%q,"kind":"Widget","spec":{%q:%q,"unknown":1},
			"metadata":{"name":%q,"namespace":"default","uid":%q,"labels":{"converted":"yes"},"finalizers":["not/kept"]}}]}`,
			wanted, field, value, name, object.Get("metadata.uid").Str)
	})
	a := open(t, registry.Options{})
	a.defineWidgets(customVersion("v1", "{type: object, properties: {old: {type: string}}}", ""),
		customVersion("v2", "{type: object, properties: {new: {type: string}}}", "")).ok()
	a.merge(widgetDefinition, `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":`+
		reach(hook.Server)+`}}}}`).ok()

	a.createWidget("a", "spec: {old: x}").ok()
	hook.saw(t, "kind")
	a.get(widgetsV2+"/a").has("spec", `{"new":"x"}`).has("metadata.labels.converted", "yes").has("metadata.finalizers", "")
	hook.saw(t, "kind", "ConversionReview")
	a.merge(widgetsV2+"/a", `{"spec":{"new":"z"}}`).has("spec.new", "z")
	a.get(widgetA).has("spec", `{"old":"z"}`)
	a.create(widgetsV2, widgetYAML("v2", "b", "spec: {new: refuse}")).fails(500, "conversion webhook for example.test/v2, Kind=Widget failed: cannot convert")
	a.create(widgetsV2, widgetYAML("v2", "b", "spec: {new: rename}")).fails(500, "must have the same name: b != other")
}

func TestAPatchCannotChangeWhatAnObjectIs(t *testing.T) {
	set := func(path, value string) string {
		return fmt.Sprintf(`[{"op":"add","path":%q,"value":%q}]`, path, value)
	}
	remove := func(path string) string { return fmt.Sprintf(`[{"op":"remove","path":%q}]`, path) }
	// The codes are those of kube-apiserver 1.34, and zero for a success.
	for patch, want := range map[string]struct{ builtIn, custom int32 }{
		set("/kind", "Secret"):                    {500, 422},
		set("/apiVersion", "v9"):                  {500, 500},
		set("/apiVersion", "example.test/v2"):     {500, 0},
		remove("/kind"):                           {0, 500},
		remove("/apiVersion"):                     {0, 500},
		set("/metadata/namespace", "kube-system"): {400, 400},
		remove("/metadata/namespace"):             {0, 0},
	} {
		t.Run(patch, func(t *testing.T) {
			a := open(t, registry.Options{})
			a.defineWidgets(customVersion("v1", anyContent, ""), customVersion("v2", anyContent, "")).ok()
			a.create(hookedMaps, "metadata: {name: a}").ok()
			a.createWidget("a", "").ok()
			a.configureWebhook("Mutating", "retype", reach(newReviewer(t, answering(patching(patch))).Server), "failurePolicy: Ignore")
			expect := func(r result, code int32, typeMeta string) {
				if code == 0 {
					r.has("[apiVersion,kind,metadata.namespace]", typeMeta)
				} else {
					r.fails(code)
				}
			}
			const configMap, widget = `["v1","ConfigMap","default"]`, `["example.test/v1","Widget","default"]`
			expect(a.create(hookedMaps, "metadata: {name: b}"), want.builtIn, configMap)
			expect(a.merge(hookedMaps+"/a", "{}"), want.builtIn, configMap)
			expect(a.createWidget("b", ""), want.custom, widget)
			expect(a.merge(widgetA, "{}"), want.custom, widget)
		})
	}
}

func TestEveryReadCallsTheConversionWebhookOnce(t *testing.T) {
	var calls atomic.Int32
	hook := newReviewer(t, func(request gjson.Result) string {
		converted := fmt.Sprintf(`"apiVersion":"example.test/v2","spec":{"call":%d}`, calls.Add(1))
		objects := strings.ReplaceAll(request.Get("objects").Raw, `{"apiVersion":"example.test/v1","kind"`, "{"+converted+`,"kind"`)
		return `{"result":{"status":"Success"},"convertedObjects":` + objects + "}"
	})
	a := open(t, registry.Options{})
	a.defineWidgets(customVersion("v1", anyContent, ""), customVersion("v2", anyContent, "")).ok()
	a.merge(widgetDefinition, `{"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":`+
		reach(hook.Server)+`}}}}`).ok()
	a.names(widgetsV2, metav1.ListOptions{})
	a.createWidget("a", "").ok()
	a.createWidget("b", "").ok()

	a.get(widgetsV2+"/a").has("spec.call", "1")
	a.get(widgetsV2+"/a").has("spec.call", "2")
	list, err := a.List(t.Context(), a.request(widgetsV2), metav1.ListOptions{})
	if err != nil || len(list.Items) != 2 {
		t.Fatalf("list: %v, %v", list, err)
	}
	for i, want := range []string{`["a",3]`, `["b",3]`} {
		if got := gjson.GetBytes(list.Items[i].AppendJSON(nil), "[metadata.name,spec.call]").Raw; got != want {
			t.Errorf("item %d is %s, want %s", i, got, want)
		}
	}
	hook.Close()
	a.get(widgetsV2+"/a").fails(500, "conversion webhook")
	a.get(widgetA).ok()
}
