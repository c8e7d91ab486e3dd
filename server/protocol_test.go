package server_test

import (
	"bufio"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/discovery"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/server"
)

const named = `{"metadata":{"name":"a"},"data":{"k":"v"}}`

func TestPlainHTTPIsForLoopbackOnly(t *testing.T) {
	c := start(t, server.Options{})
	for _, header := range []string{"Host: localhost:1", "Host: [::1]:1", "Origin: " + c.URL(), "Sec-Fetch-Site: none"} {
		c.get("/api", header).is(200)
	}
	for _, header := range []string{
		"Host: rebound.example.test", "Host: localhost.example.test", "Host: 127.0.0.1.example.test",
		"Origin: http://page.example.test", "Origin: null", "Origin: http://127.0.0.1:1", "Sec-Fetch-Site: cross-site",
	} {
		c.do("POST", configMaps, named, header).is(403)
	}
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "example.test:0"} {
		if _, err := server.Start(t.Context(), server.Options{Listen: address}); err == nil || !strings.Contains(err.Error(), "loopback only") {
			t.Errorf("listening on %s: %v", address, err)
		}
	}
}

func TestBadRequestsGetTheRealServersStatus(t *testing.T) {
	c := start(t, server.Options{})
	c.do("POST", configMaps, named).is(201)
	for _, test := range []struct {
		method, path, body, header string
		code                       int
	}{
		{"GET", configMaps + "?limit=many", "", "", 400},
		{"GET", configMaps + "?resourceVersion=abc", "", "", 400},
		{"GET", configMaps + "?continue=nonsense", "", "", 400},
		{"GET", configMaps + "?timeout=soon", "", "", 400},
		{"GET", configMaps + "?fieldSelector=data.k=v", "", "", 400},
		{"GET", "/api/v1/nodes?fieldSelector=metadata.namespace=a", "", "", 400},
		{"GET", configMaps + "?resourceVersionMatch=Exact", "", "", 422},
		{"GET", configMaps + "/a?export=true", "", "", 400},
		{"GET", configMaps + "/a%25b", "", "", 400},
		{"GET", configMaps + "/a/status", "", "", 404},
		{"GET", "/api/v1/configmaps/a", "", "", 404},
		{"GET", "/api/v1/namespaces/default/nodes", "", "", 404},
		{"GET", configMaps + "?watch=1", "", "Accept: application/yaml", 406},
		{"GET", configMaps, "", "Accept: application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1", 406},
		{"DELETE", "/api/v1/nodes//status", "", "", 404},
		{"GET", "/api/v1/watch/nodes/a/status", "", "", 405},
		{"POST", "/api/v1/namespaces/default/serviceaccounts//token", `{"metadata":{"name":"a"}}`, "", 404},
		{"PUT", configMaps + "/a?timeout=1ns", `{"metadata":{"name":"a"}}`, "", 504},
		{"POST", configMaps + "/a", named, "", 405},
		{"POST", "/api/v1/configmaps", named, "", 405},
		{"DELETE", "/api/v1/namespaces", "", "", 405},
		{"POST", configMaps, named, "Content-Type: text/plain", 415},
		{"POST", configMaps, "", "", 400},
		{"POST", configMaps, `{"kind":"Secret"}`, "", 400},
		{"POST", configMaps, `{"apiVersion":"a/b/c"}`, "", 400},
		{"POST", configMaps + "?fieldValidation=Strict", `{"colour":"red"}`, "", 400},
		{"POST", configMaps + "?dryRun=Some", named, "", 422},
		{"POST", configMaps, `{"metadata":{"name":"b","resourceVersion":"5"}}`, "", 500},
		{"PUT", configMaps + "/b", named, "", 400},
		{"PATCH", configMaps + "/a", "{}", "Content-Type: application/json", 415},
		{"PATCH", configMaps + "/a", `[{"op":"remove","path":"/no"}]`, "Content-Type: application/json-patch+json", 422},
		{"PATCH", configMaps + "/b?fieldManager=m", `{"apiVersion":"v1","kind":"ConfigMap"}`, "Content-Type: application/apply-patch+yaml", 400},
		{"DELETE", configMaps + "/a", `{"propagationPolicy":"Sideways"}`, "", 422},
	} {
		var headers []string
		if test.header != "" {
			headers = append(headers, test.header)
		}
		if got := c.do(test.method, test.path, test.body, headers...); got.code != test.code || !strings.Contains(got.text, "Status") {
			t.Errorf("%+v: got %d %s", test, got.code, got.text)
		}
	}
}

func TestYAMLTablesAndWarnings(t *testing.T) {
	c := start(t, server.Options{})
	created := c.do("POST", configMaps, "metadata: {name: a}\ndata: {k: v}\n\"odd\\r\\nX: y\": 1\n",
		"Content-Type: application/yaml", "Accept: application/yaml").is(201, "kind: ConfigMap\n", "data:\n  k: v\n")
	if warning := created.header.Get("Warning"); !strings.HasPrefix(warning, `299 - "unknown field`) || created.header.Get("X") != "" {
		t.Errorf("headers: %v", created.header)
	}
	c.get(configMaps, "Accept: application/json;as=Table;g=meta.k8s.io;v=v1").is(200).
		has("columnDefinitions.#.name", `["Name","Data","Age"]`).has("rows.0.cells.1", "1").
		has("rows.0.object.kind", "PartialObjectMetadata").has("rows.0.object.metadata.name", "a")
}

func TestProtobufInAndOut(t *testing.T) {
	c := start(t, server.Options{})
	config := &rest.Config{Host: c.URL(), ContentConfig: rest.ContentConfig{
		ContentType: runtime.ContentTypeProtobuf, AcceptContentTypes: runtime.ContentTypeProtobuf,
	}}
	services, ctx := corev1client.NewForConfigOrDie(config).Services("kube-public"), t.Context()
	events, err := services.Watch(ctx, metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer events.Stop()
	const path = "/api/v1/namespaces/kube-public/services"
	c.do("POST", path, `{"metadata":{"name":"web"},"spec":{"ports":[{"port":80}],"deprecatedPublicIPs":["192.0.2.1"]}}`).is(201)

	list, err := services.List(ctx, metav1.ListOptions{})
	if err != nil || len(list.Items) != 1 || list.ResourceVersion == "" {
		t.Fatalf("list: %v, %v", list, err)
	}
	list.Items[0].Spec.Ports[0].Port = 81
	if updated, err := services.Update(ctx, &list.Items[0], metav1.UpdateOptions{}); err != nil || updated.Spec.Ports[0].Port != 81 {
		t.Fatalf("update: %v, %v", updated, err)
	}
	c.get(path+"/web").has("spec.deprecatedPublicIPs.0", "192.0.2.1")
	partial, err := metadata.NewForConfigOrDie(config).Resource(corev1.SchemeGroupVersion.WithResource("services")).
		Namespace("kube-public").List(ctx, metav1.ListOptions{})
	if err != nil || len(partial.Items) != 1 || partial.Items[0].UID != list.Items[0].UID {
		t.Fatalf("metadata: %v, %v", partial, err)
	}
	if err := services.Delete(ctx, "web", *metav1.NewPreconditionDeleteOptions("another")); !apierrors.IsConflict(err) {
		t.Fatalf("delete with a wrong uid: %v", err)
	}
	if err := services.Delete(ctx, "web", metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
	for _, want := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
		if event := <-events.ResultChan(); event.Type != want || event.Object.(*corev1.Service).Name != "web" {
			t.Errorf("got %v, want %s", event, want)
		}
	}
}

func TestWatchOverWebSocketAndTheOldPath(t *testing.T) {
	c := start(t, server.Options{})
	conn, _, err := websocket.Dial(t.Context(), c.URL()+"/api/v1/watch/namespaces/default/configmaps/a", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.CloseNow() }()
	c.do("POST", configMaps, `{"metadata":{"name":"other"}}`).is(201)
	c.do("POST", configMaps, named).is(201)
	sort, message, err := conn.Read(t.Context())
	if err != nil || sort != websocket.MessageText || gjson.GetBytes(message, "object.metadata.name").Str != "a" {
		t.Errorf("got %v %s, %v", sort, message, err)
	}
}

func TestClosingEndsWatchesWithABookmark(t *testing.T) {
	c := start(t, server.Options{})
	stream := bufio.NewReader(c.open("GET", configMaps+"?watch=1&allowWatchBookmarks=true", "").Body)
	latest := c.do("POST", "/api/v1/namespaces/default/secrets", `{"metadata":{"name":"a"}}`).is(201).Get("metadata.resourceVersion").Str
	if err := c.Close(); err != nil {
		t.Fatal(err)
	}
	rest, err := io.ReadAll(stream)
	if event := gjson.ParseBytes(rest); err != nil || event.Get("type").Str != "BOOKMARK" || event.Get("object.metadata.resourceVersion").Str != latest {
		t.Errorf("got %s, %v", rest, err)
	}
}

func TestPlainAndAggregatedDiscoveryAgree(t *testing.T) {
	c := start(t, server.Options{})
	found := map[bool]map[string]bool{}
	for _, plain := range []bool{true, false} {
		client := discovery.NewDiscoveryClientForConfigOrDie(&rest.Config{Host: c.URL()})
		client.UseLegacyDiscovery, found[plain] = plain, map[string]bool{}
		_, lists, err := client.ServerGroupsAndResources()
		if err != nil {
			t.Fatal(err)
		}
		for _, list := range lists {
			for _, resource := range list.APIResources {
				found[plain][list.GroupVersion+" "+resource.Name+" "+resource.Kind+" "+resource.Verbs.String()] = true
			}
		}
	}
	if !found[true]["apps/v1 deployments/scale Scale [get patch update]"] || len(found[true]) != len(found[false]) {
		t.Errorf("plain: %v\naggregated: %v", found[true], found[false])
	}
	for resource := range found[true] {
		if !found[false][resource] {
			t.Errorf("aggregated discovery lacks %s", resource)
		}
	}
	const aggregated = "Accept: application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	c.get("/apis", aggregated, "If-None-Match: "+c.get("/apis", aggregated).is(200).header.Get("ETag")).is(304)
}

func TestVersionIsThatOfTheLibraries(t *testing.T) {
	version := start(t, server.Options{}).get("/version").is(200, "+mini-apiserver").Get("gitVersion").Str
	release, _, _ := strings.Cut(strings.TrimPrefix(version, "v1."), "+")
	if modules, err := os.ReadFile("../go.mod"); err != nil || !strings.Contains(string(modules), "k8s.io/api v0."+release+"\n") {
		t.Errorf("go.mod does not require k8s.io/api v0.%s (%v)", release, err)
	}
}

func TestLegacyIsOnlyAView(t *testing.T) {
	c := start(t, server.Options{Legacy: true})
	node := c.do("POST", "/api/v1/nodes", `{"metadata":{"name":"a"}}`).is(201).
		has("metadata.selfLink", "/api/v1/nodes/a").has("spec.externalID", "a")
	c.do("PUT", "/api/v1/nodes/a", node.text).is(200).has("metadata.resourceVersion", node.Get("metadata.resourceVersion").Str)
	c.do("POST", configMaps, named).is(201)
	c.get(configMaps).has("metadata.selfLink", configMaps).has("items.0.metadata.selfLink", configMaps+"/a")
	start(t, server.Options{}).do("POST", "/api/v1/nodes", `{"metadata":{"name":"a"}}`).has("metadata.selfLink", "").has("spec.externalID", "")
}

func TestAnErrorAboutADeprecatedResourceWarnsOnce(t *testing.T) {
	c := start(t, server.Options{})
	const endpoints = "/api/v1/namespaces/default/endpoints"
	for _, got := range []reply{c.get(endpoints + "/absent").is(404), c.get(endpoints + "?limit=many").is(400)} {
		if warnings := got.header.Values("Warning"); len(warnings) != 1 || !strings.Contains(warnings[0], "deprecated") {
			t.Errorf("%s: warnings %q", got.text, warnings)
		}
	}
}
