package server_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	goruntime "runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/server/internal/guard"
	"github.com/mini-apiserver/mini-apiserver/server/internal/route"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const (
	podsPath = "/api/v1/namespaces/default/pods"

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
	const (
		configMap, pod, definitions = configMaps + "/a", podsPath + "/p", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
		tooDeep, tooLong, tooVast   = "more than 128 levels", "more than 100000 items", "more than 3 in its exponent"
	)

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
		{"an alias of itself", "POST", configMaps, sendsYAML, "a: &a [*a]", 400, "aliases expand"},

		{"operations", "PATCH", configMap, sendsJSONPatch, "[" + numbered(10_001, `{"op":"remove","path":"/a"}`) + "]", 413, "maximum operations"},
		{"copies", "PATCH", configMap, sendsJSONPatch, "[" + numbered(60, `{"op":"copy","from":"/metadata","path":"/metadata/c%[1]d"}`) + "]", 422, "copy"},
		{"merged items", "PATCH", pod, sendsStrategic, podWith("p", `"env":[`+numbered(5000, `{"name":"E%[1]d"}`)+`,{"name":"E1"}]`), 413, "more than 5000 items"},

		{"a vast quantity", "POST", podsPath, sendsJSON, withCPU(`"1e999999999"`), 400, tooVast},
		{"a tiny quantity", "POST", podsPath, sendsJSON, withCPU(`" 1E-999999999"`), 400, tooVast},
		{"a long quantity", "POST", podsPath, sendsJSON, withCPU(`"1` + strings.Repeat("0", 1<<20) + `Ki"`), 400, tooVast},
		{"a bare quantity", "POST", podsPath, sendsJSON, withCPU(`1e-999999999`), 400, tooVast},
		{"a patched quantity", "PATCH", pod, sendsMerge, withCPU(`"1e-999999999"`), 422, tooVast},
		{"an escaped quantity", "PATCH", pod + "?fieldManager=m", sendsApply, withCPU(`"\u0031e-999999999"`), 400, tooVast},
		{"a quantity in protobuf", "POST", podsPath, sendsProtobuf, inEnvelope(inFields("1e-999999999", 2, 2, 8, 1, 2, 1)), 400, tooVast},
	} {
		t.Run(request.name, func(t *testing.T) {
			const mostMiB = 128
			var before, after goruntime.MemStats
			goruntime.ReadMemStats(&before)
			c.in(t).do(request.method, request.path, request.body, request.header).is(request.code, request.message)
			goruntime.ReadMemStats(&after)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > mostMiB {
				t.Errorf("allocated %d MiB", allocated)
			}
		})
	}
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

func TestRequestsBeyondTheCapacityAreToldToRetry(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	handler := route.Attach(guard.Capacity{Reads: 1, Writes: 1, Streams: 1}.Limit(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Hold") != "" {
			entered <- struct{}{}
			<-release
		}
	})))
	send := func(method, path, hold string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(method, path, nil), httptest.NewRecorder()
		request.Header.Set("Hold", hold)
		handler.ServeHTTP(answer, request)
		return answer
	}
	sorts := [][2]string{{"GET", configMaps}, {"POST", configMaps}, {"GET", configMaps + "?watch=1"}}
	var held sync.WaitGroup
	for _, sort := range sorts {
		held.Go(func() { send(sort[0], sort[1], "yes") })
		<-entered // though the earlier sorts are full
		if answer := send(sort[0], sort[1], ""); answer.Code != 429 || answer.Header().Get("Retry-After") != "1" {
			t.Errorf("%v: got %d %v", sort, answer.Code, answer.Header())
		}
	}
	if answer := send("GET", "/readyz", ""); answer.Code != 200 {
		t.Errorf("a health check got %d", answer.Code)
	}
	close(release)
	held.Wait()
	for _, sort := range sorts {
		if answer := send(sort[0], sort[1], ""); answer.Code != 200 {
			t.Errorf("%v, once there is room: got %d", sort, answer.Code)
		}
	}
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
	c := start(t, server.Options{Options: registry.Options{Backend: backend}})
	backend.armed.Store(true)
	c.do("POST", configMaps, `{"metadata":{"name":"a"}}`).is(500, "panicked")
	c.do("POST", configMaps, `{"metadata":{"name":"a"}}`).is(201)
}

// BenchmarkTenTimesTheItems reports how many times as long a Pod of 3,000 list items takes as one of 300.
func BenchmarkTenTimesTheItems(b *testing.B) {
	for _, write := range []struct{ name, method, header string }{
		{"create", "POST", sendsJSON}, {"json-patch", "PATCH", sendsJSONPatch}, {"merge", "PATCH", sendsMerge},
		{"strategic", "PATCH", sendsStrategic}, {"apply", "PATCH", sendsApply},
	} {
		b.Run(write.name, func(b *testing.B) {
			c := start(b, server.Options{})
			var seconds, bytes [2]float64
			for round := 0; b.Loop(); round++ {
				for i, count := range []int{300, 3000} {
					name, env := fmt.Sprint("p", round, "-", count), "["+numbered(count, `{"name":"E%[1]d","value":"v"}`)+"]"
					path, body, code := podsPath, podWith(name, `"env":`+env), 201
					if write.method == "PATCH" {
						c.do("POST", path, body).is(code)
						path, code = path+"/"+name, 200
					}
					if write.header == sendsJSONPatch {
						body = `[{"op":"replace","path":"/spec/containers/0/env","value":` + env + `}]`
					}
					var before, after goruntime.MemStats
					goruntime.ReadMemStats(&before)
					began := b.Elapsed()
					c.do(write.method, path+"?fieldManager=m", body, write.header).is(code)
					seconds[i] += (b.Elapsed() - began).Seconds()
					goruntime.ReadMemStats(&after)
					bytes[i] += float64(after.TotalAlloc - before.TotalAlloc)
				}
			}
			b.ReportMetric(seconds[1]/seconds[0], "x-time")
			b.ReportMetric(bytes[1]/bytes[0], "x-memory")
		})
	}
}
