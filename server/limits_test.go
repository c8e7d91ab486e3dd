package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/guard"
	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	podsPath    = "/api/v1/namespaces/default/pods"
	definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	widgets     = "/apis/example.com/v1/namespaces/default/widgets"

	widgetDefinition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition","metadata":{"name":"widgets.example.com"},` +
		`"spec":{"group":"example.com","scope":"Namespaced","names":{"plural":"widgets","kind":"Widget"},"versions":[{"name":"v1",` +
		`"served":true,"storage":true,"additionalPrinterColumns":[{"name":"Size","type":"integer","jsonPath":".size"}],` +
		`"schema":{"openAPIV3Schema":{"type":"object","properties":{"spec":{"type":"object","x-kubernetes-preserve-unknown-fields":true},` +
		`"size":{"type":"integer","default":1,"x-kubernetes-validations":[{"rule":"self != 7"}]}}}}}]}}`

	tooDeep, tooLong, tooVast = "more than 128 levels", "more than 100000 items", "more than 3 in its exponent"

	sendsJSON      = "Content-Type: application/json"
	sendsYAML      = "Content-Type: application/yaml"
	sendsProtobuf  = "Content-Type: " + runtime.ContentTypeProtobuf
	sendsJSONPatch = "Content-Type: application/json-patch+json"
	sendsMerge     = "Content-Type: application/merge-patch+json"
	sendsStrategic = "Content-Type: application/strategic-merge-patch+json"
	sendsApply     = "Content-Type: application/apply-patch+yaml"
)

// numbered joins count items, in which each %[1]d stands for the item's number.
func numbered(count int, format string) string {
	items := make([]string, count)
	for i := range items {
		items[i] = strings.ReplaceAll(format, "%[1]d", fmt.Sprint(i+1))
	}
	return strings.Join(items, ",")
}

func nested(depth int) string {
	return strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth)
}

func podWith(name, container string) string {
	return `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `"},"spec":{"containers":[{"name":"c","image":"i",` + container + `}]}}`
}

// inFields wraps a protobuf value in fields of these numbers, the outermost first.
func inFields(value string, numbers ...protowire.Number) string {
	if len(numbers) == 0 {
		return value
	}
	return string(protowire.AppendString(protowire.AppendTag(nil, numbers[0], protowire.BytesType), inFields(value, numbers[1:]...)))
}

func inEnvelope(message string) string { return "k8s\x00" + inFields(message, 2) }

func TestCostlyRequestsAreRefusedCheaply(t *testing.T) {
	c := start(t, server.Options{})
	c.do("POST", configMaps, `{"metadata":{"name":"a"}}`).is(201)
	c.do("POST", podsPath, podWith("p", `"env":[{"name":"E1"}]`)).is(201)
	laughs := "a0: &a0 [x,x,x,x,x,x,x,x,x]\n"
	for i := range 12 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, numbered(9, fmt.Sprint("*a", i)))
	}
	deepSchema := ""
	for range 200 {
		deepSchema = inFields(deepSchema, 28)
	}
	withCPU := func(amount string) string { return podWith("p", `"resources":{"limits":{"cpu":`+amount+`}}`) }
	const configMap, pod = configMaps + "/a", podsPath + "/p"

	for _, request := range []struct {
		name, method, path, header, body string
		code                             int
		message                          string
	}{
		{"body", "POST", configMaps, sendsJSON, strings.Repeat(" ", 3<<20+1), 413, "limit is 3145728"},
		{"headers", "GET", configMaps, "Padding: " + strings.Repeat("x", 1<<20+8<<10), "", 431, ""},
		{"labels", "GET", configMaps + "?labelSelector=" + numbered(12_000, "key%[1]d"), sendsJSON, "", 400, "longer than 65536"},
		{"fields", "GET", configMaps + "?watch=1&fieldSelector=" + numbered(5000, url.QueryEscape("metadata.name!=a")), sendsJSON, "", 400, "longer than 65536"},

		{"deep JSON", "POST", configMaps, sendsJSON, nested(129), 400, tooDeep},
		{"deep YAML", "POST", configMaps, sendsYAML, "a: " + nested(128), 400, tooDeep},
		{"bottomless YAML", "POST", configMaps, sendsYAML, "a: " + strings.Repeat("[", 1<<20), 400, "max depth"},
		{"deep protobuf", "POST", definitions, sendsProtobuf, inEnvelope(inFields(deepSchema, 2, 7, 4, 1)), 400, tooDeep},
		{"deep patch", "PATCH", configMap, sendsMerge, nested(9000), 400, tooDeep},
		{"deep apply", "PATCH", configMap + "?fieldManager=m", sendsApply, nested(9000), 400, tooDeep},
		{"deep Summary", "POST", "/api/v1/nodes/n/status/stats", sendsJSON, nested(9000), 400, tooDeep},

		{"items", "POST", podsPath, sendsJSON, `{"spec":{"containers":[` + strings.Repeat("{},", 1_000_000) + `{}]}}`, 400, tooLong},
		{"items in protobuf", "POST", podsPath, sendsProtobuf, inEnvelope(inFields(strings.Repeat(inFields("", 2), 1_000_000), 2)), 400, tooLong},
		{"faults", "POST", podsPath, sendsJSON, podWith("q", `"env":[`+numbered(900, `{"name":"=%[1]d"}`)+`]`), 422, "Too many: 900"},

		{"aliases of aliases", "POST", configMaps, sendsYAML, laughs, 400, "aliases expand"},
		{"aliases of a long text", "POST", configMaps, sendsYAML, "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + numbered(5000, "*a") + "]", 400, "aliases expand"},

		{"operations", "PATCH", configMap, sendsJSONPatch, "[" + numbered(10_001, `{"op":"remove","path":"/a"}`) + "]", 413, "maximum operations"},
		{"copies", "PATCH", configMap, sendsJSONPatch, "[" + numbered(60, `{"op":"copy","from":"/metadata","path":"/metadata/c%[1]d"}`) + "]", 422, "copy"},
		{"merged items", "PATCH", pod, sendsStrategic, podWith("p", `"env":[`+numbered(5000, `{"name":"E%[1]d"}`)+`,{"name":"E1"}]`), 413, "more than 5000 items"},
		{"a null item", "PATCH", pod, sendsStrategic, `{"metadata":{"finalizers":[null],"$setElementOrder/finalizers":[]}}`, 400, "null for a list item"},

		{"a vast quantity", "POST", podsPath, sendsJSON, withCPU(`"1e999999999"`), 400, tooVast},
		{"a long quantity", "POST", podsPath, sendsJSON, withCPU(`"1` + strings.Repeat("0", 1<<20) + `Ki"`), 400, tooVast},
		{"a patched quantity", "PATCH", pod, sendsMerge, withCPU(`"1e-999999999"`), 422, tooVast},
		{"an escaped quantity", "PATCH", pod + "?fieldManager=m", sendsApply, withCPU(`"\u0031e-999999999"`), 400, tooVast},
		{"a vast page", "POST", podsPath, sendsJSON, podWith("q", `"resources":{"limits":{"hugepages-1e-999999999":"1"}}`), 422, "integer multiple"},
		{"a page beyond 64 bits", "POST", podsPath, sendsJSON, podWith("q", `"resources":{"limits":{"hugepages-1e100":"1"}}`), 422, "integer multiple"},
		{"a quantity in protobuf", "POST", podsPath, sendsProtobuf, inEnvelope(inFields("1e-999999999", 2, 2, 8, 1, 2, 1)), 400, tooVast},
	} {
		t.Run(request.name, func(t *testing.T) {
			capCost(t, 128)
			c.in(t).do(request.method, request.path, request.body, request.header).is(request.code, request.message)
		})
	}
}

func TestRepeatedKeysAndManyManagersCostNoMoreThanTheirSize(t *testing.T) {
	capCost(t, 2048)
	c := start(t, server.Options{})
	c.do("POST", podsPath, podWith("p", `"env":[`+numbered(5000, `{"name":"E%[1]d"}`)+`]`)).is(201)
	repeated := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p"},"spec":{"containers":[` + strings.Repeat(`{"name":"c","env":[]},`, 10_000) + `{"name":"c"}]}}`
	c.do("PUT", podsPath+"/p", repeated).is(422)
	c.do("PATCH", podsPath+"/p?fieldManager=m", repeated, sendsApply).is(500, "duplicate entries")

	managers := numbered(8000, `{"manager":"m%[1]d","operation":"Apply","apiVersion":"v1","fieldsType":"FieldsV1","fieldsV1":{"f:data":{}}}`)
	c.do("POST", configMaps, `{"metadata":{"name":"a"},"data":{"a":"a"}}`).is(201)
	c.do("PUT", configMaps+"/a", `{"metadata":{"name":"a","managedFields":[`+managers+`]},"data":{"a":"a"}}`).is(200).has("metadata.managedFields.#", "8000")
	c.do("PUT", configMaps+"/a", `{"metadata":{"name":"a"},"data":{"a":"a"}}`).is(200)
}

func TestWhatOnlyResemblesACostlyRequestIsAccepted(t *testing.T) {
	c := start(t, server.Options{})
	digits, brackets := strings.Repeat("1234", 100), strings.Repeat(`[{\"`, 200)
	c.do("POST", configMaps, `{"metadata":{"name":"a","labels":{"commit":"12e4567"}},"data":{"a":"`+brackets+`"},"binaryData":{"b":"`+digits+`"}}`).
		is(201).has("metadata.labels.commit", "12e4567").has("binaryData.b", digits)
	c.do("POST", configMaps, inEnvelope(inFields("12e456789", 1, 1)), sendsProtobuf).is(201)
	c.do("PATCH", configMaps+"/a", nested(128), sendsMerge).is(200)
	c.do("POST", podsPath, podWith("p", `"resources":{"limits":{"memory":"129e6"}}`)).is(201).has("spec.containers.0.resources.limits.memory", "129e6")
}

func TestNoObjectOutgrowsWhatAClusterStores(t *testing.T) {
	const tooLarge, templates = "etcdserver: request is too large", "/api/v1/namespaces/default/podtemplates"
	capCost(t, 1024)
	c := start(t, server.Options{})
	template := func(name, container string) string {
		return `{"apiVersion":"v1","kind":"PodTemplate","metadata":{"name":"` + name + `"},"template":{"spec":{"containers":[{"name":"c","image":"i",` + container + `}]}}}`
	}
	grow := `[{"op":"add","path":"/template/spec/containers/0/args/-","value":"` + strings.Repeat("x", 1<<20) + `"}]`
	c.do("POST", templates, template("grown", `"args":["a"]`)).is(201)
	version := c.do("PATCH", templates+"/grown", grow, sendsJSONPatch).is(200).Get("metadata.resourceVersion").Str
	c.do("PATCH", templates+"/grown", grow, sendsJSONPatch).is(500, tooLarge)
	c.do("PATCH", templates+"/grown?dryRun=All", grow, sendsJSONPatch).is(200)
	c.get(templates+"/grown").has("metadata.resourceVersion", version)

	// Managed fields repeat the name, and are given up to make room.
	longName := `"env":[{"name":"` + strings.Repeat("x", 1<<20) + `"}]`
	c.do("POST", templates, template("unmanaged", longName)).is(201).has("metadata.managedFields", "")
	c.do("PATCH", templates+"/applied?fieldManager=m", template("applied", longName), sendsApply).is(500, tooLarge)

	// What counts is the size as protobuf, in which nothing is escaped.
	c.do("POST", configMaps, `{"metadata":{"name":"a"},"data":{"a":"`+strings.Repeat(`\n`, 1<<20-1)+`"}}`).is(201)
}

func TestNoObjectOutgrowsWhatABodyMayBe(t *testing.T) {
	capCost(t, 1024)
	c := start(t, server.Options{})
	// Managed fields repeat an object's depth, a few levels further down.
	c.do("POST", definitions, widgetDefinition).is(201)
	widget := func(spec string) string {
		return `{"apiVersion":"example.com/v1","kind":"Widget","metadata":{"name":"a"},"spec":` + spec + `}`
	}
	c.do("POST", widgets, widget(nested(127))).is(413, tooDeep)

	// Each apply is within the limit, and their sum is not.
	half := func(name string) string { return widget(`{"` + name + `":[` + numbered(50_001, "1") + `]}`) }
	c.do("PATCH", widgets+"/a?fieldManager=a", half("a"), sendsApply).is(201)
	c.do("PATCH", widgets+"/a?fieldManager=b", half("b"), sendsApply).is(413, tooLong)
}

func TestAStrategicPatchOfALongListIsNotQuadratic(t *testing.T) {
	const count = 40_000 // at which the library takes many minutes
	capCost(t, 2048)
	c := start(t, server.Options{})
	finalizers := numbered(count, `"a/%[1]d"`)
	c.do("POST", configMaps, `{"metadata":{"name":"a","finalizers":[`+finalizers+`]}}`).is(201)
	c.do("PATCH", configMaps+"/a", `{"metadata":{"$setElementOrder/finalizers":["a/b",`+finalizers+`],"finalizers":["a/b"]}}`, sendsStrategic).
		is(200).has("metadata.finalizers.0", "a/b").has("metadata.finalizers.#", fmt.Sprint(count+1))
}

func TestRequestsBeyondTheCapacityAreToldToRetry(t *testing.T) {
	capCost(t, 512)
	sorts := []struct {
		method, path string
		limit        int
	}{{"GET", configMaps, 600}, {"POST", configMaps, 600}, {"GET", configMaps + "?watch=1", 20_000}}
	// A request stays under way by making the next one, which is far cheaper than a goroutine for each.
	var next func()
	handler := route.Attach(guard.DefaultCapacity().Limit(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { next() })))
	send := func(request *http.Request, then func()) *httptest.ResponseRecorder {
		answer := httptest.NewRecorder()
		next = then
		handler.ServeHTTP(answer, request)
		return answer
	}
	var fill func(sort, inFlight int)
	fill = func(sort, inFlight int) {
		if sort == len(sorts) {
			if answer := send(httptest.NewRequest("GET", "/readyz", nil), func() {}); answer.Code != 200 {
				t.Errorf("a health check got %d", answer.Code)
			}
			return
		}
		request := httptest.NewRequest(sorts[sort].method, sorts[sort].path, nil)
		if inFlight < sorts[sort].limit {
			if answer := send(request, func() { fill(sort, inFlight+1) }); answer.Code != 200 {
				t.Fatalf("%v: got %d with %d under way", sorts[sort], answer.Code, inFlight)
			}
			return
		}
		if answer := send(request, func() {}); answer.Code != 429 || answer.Header().Get("Retry-After") != "1" {
			t.Errorf("%v: got %d %v", sorts[sort], answer.Code, answer.Header())
		}
		fill(sort+1, 0)
	}
	fill(0, 0)
	fill(0, 0) // all the room is back
}

// panickingBackend panics in the next commit of a ConfigMap once it is armed.
type panickingBackend struct {
	storage.Backend
	armed atomic.Bool
}

func (b *panickingBackend) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	for key := range txn.Write {
		if key.Resource == "configmaps" && b.armed.Swap(false) {
			panic("planted")
		}
	}
	return b.Backend.Commit(ctx, txn)
}

func TestAPanicCostsOneRequest(t *testing.T) {
	backend := &panickingBackend{Backend: storage.NewMemory(storage.Snapshot{})}
	c := start(t, server.Options{Backend: backend})
	backend.armed.Store(true)
	c.do("POST", configMaps, `{"metadata":{"name":"a"}}`).is(500, "panicked")
	c.do("POST", configMaps, `{"metadata":{"name":"a"}}`).is(201)
}

// BenchmarkTenTimesTheItems reports how many times as much a write costs when a Pod's list is ten times as long.
func BenchmarkTenTimesTheItems(b *testing.B) {
	inContainer := func(member string) string { return `"containers":[{"name":"c","image":"i",` + member + `}]` }
	for _, list := range []struct {
		name string
		// longest is about as many as a stored object can hold.
		longest int
		spec    func(count int) string
	}{
		{"env", 30_000, func(count int) string {
			return inContainer(`"env":[` + numbered(count, `{"name":"E%[1]d","value":"v"}`) + `]`)
		}},
		{"ports", 30_000, func(count int) string {
			return inContainer(`"ports":[` + numbered(count, `{"name":"p%[1]d","containerPort":%[1]d,"hostPort":%[1]d}`) + `]`)
		}},
		{"volumes", 20_000, func(count int) string {
			return `"volumes":[` + numbered(count, `{"name":"v%[1]d","emptyDir":{}}`) + `],` +
				inContainer(`"volumeMounts":[`+numbered(count, `{"name":"v%[1]d","mountPath":"/%[1]d"}`)+`]`)
		}},
		{"containers", 15_000, func(count int) string {
			return `"containers":[` + numbered(count, `{"name":"c%[1]d","image":"i"}`) + `]`
		}},
	} {
		for _, write := range []growingWrite{
			{"create", "POST", sendsJSON}, {"update", "PUT", sendsJSON}, {"json-patch", "PATCH", sendsJSONPatch},
			{"merge", "PATCH", sendsMerge}, {"strategic", "PATCH", sendsStrategic}, {"apply", "PATCH", sendsApply},
		} {
			for _, count := range []int{list.longest / 10, list.longest} {
				b.Run(fmt.Sprint(list.name, "/", write.name, "/", count), func(b *testing.B) {
					c := start(b, server.Options{})
					short, long := write.prepare(c, "short", list.spec(count/10)), write.prepare(c, "long", list.spec(count))
					var ofShort, ofLong cost
					for b.Loop() {
						for range 10 {
							ofShort.add(b, short)
						}
						ofLong.add(b, long)
					}
					b.ReportMetric(10*ofLong.seconds/ofShort.seconds, "x-cpu")
					b.ReportMetric(10*ofLong.mebibytes/ofShort.mebibytes, "x-memory")
					b.ReportMetric(ofLong.seconds/float64(b.N), "cpu-s")
				})
			}
		}
	}
}

type growingWrite struct{ name, method, header string }

// prepare returns a dry run, which can be repeated, of a write that sends all of a Pod.
func (w growingWrite) prepare(c client, name, spec string) func() {
	body := `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"` + name + `"},"spec":{` + spec + `}}`
	path, code := podsPath, 201
	if w.method != "POST" {
		stored := c.do("POST", path, body).is(code).Get("spec").Raw
		path, code = path+"/"+name, 200
		switch w.name {
		case "update":
			body = `{"metadata":{"name":"` + name + `"},"spec":` + stored + `}`
		case "json-patch":
			body = `[{"op":"replace","path":"/spec","value":` + stored + `}]`
		}
	}
	body = strings.Replace(body, `"metadata":{`, `"metadata":{"labels":{"a":"b"},`, 1)
	return func() { c.do(w.method, path+"?fieldManager=m&dryRun=All", body, w.header).is(code) }
}
