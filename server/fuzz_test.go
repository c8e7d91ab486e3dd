package server_test

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/server"
)

// fuzzed is a server for all the inputs of one fuzz target.
type fuzzed struct{ client }

func startFuzzed(f *testing.F) fuzzed {
	c := start(f, server.Options{})
	for _, name := range []string{"a", "b", "c"} {
		c.do("POST", configMaps, `{"metadata":{"name":"`+name+`","labels":{"name":"`+name+`"}}}`).is(201)
	}
	c.do("POST", "/api/v1/nodes", `{"metadata":{"name":"n"}}`).is(201)
	return fuzzed{c}
}

// try fails on a panic. Other answers of 500 pass, since a cluster gives them for some bad input too.
func (s fuzzed) try(t *testing.T, method, path, body string, headers ...string) reply {
	t.Helper()
	answer := s.in(t).do(method, path, body, headers...)
	if answer.code == 500 && strings.Contains(answer.text, "panicked") {
		t.Fatalf("%s %s panicked", method, path)
	}
	return answer
}

func FuzzPath(f *testing.F) {
	s := startFuzzed(f)
	for _, path := range []string{
		configMaps[1:] + "/a", "api/v1/watch/namespaces/default/pods", "api/v1/namespaces/default/status", "apis/apps/v1//",
		"api/v1/nodes/n/proxy/stats/summary", "apis/metrics.k8s.io/v1beta1/nodes/n", "openapi/v3/apis/x/v1", "readyz/ping", "api/v1/../%2f",
	} {
		f.Add(path, "labelSelector=name+in+(a,b)&fieldSelector=metadata.name!=c&limit=1&resourceVersion=0")
	}
	f.Fuzz(func(t *testing.T, path, query string) {
		values, _ := url.ParseQuery(query) // what is malformed is left out
		target := url.URL{Path: "/" + path, RawQuery: values.Encode()}
		answer := s.in(t).open("GET", target.RequestURI(), "")
		if answer.StatusCode == 500 {
			if body, _ := io.ReadAll(answer.Body); strings.Contains(string(body), "panicked") {
				t.Fatal("the request panicked")
			}
		}
	})
}

func FuzzAccept(f *testing.F) {
	s := startFuzzed(f)
	for _, accept := range []string{
		"application/json;as=Table;g=meta.k8s.io;v=v1,application/json", "application/yaml;q=0.9,*/*;q=0.1", "text/html",
		runtime.ContentTypeProtobuf + ";as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
		"application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList",
	} {
		f.Add(accept)
	}
	f.Fuzz(func(t *testing.T, accept string) {
		if strings.ContainsFunc(accept, func(r rune) bool { return r < ' ' || r == 0x7f }) {
			return // HTTP has no room for it
		}
		for _, path := range []string{configMaps, configMaps + "/a", "/api"} {
			answer := s.try(t, "GET", path, "", "Accept: "+accept)
			isJSON := strings.HasPrefix(answer.header.Get("Content-Type"), runtime.ContentTypeJSON)
			if answer.code != 200 && answer.code != 406 || isJSON != gjson.Valid(answer.text) {
				t.Errorf("%s: %d %v %.200q", path, answer.code, answer.header, answer.text)
			}
		}
	})
}

func FuzzContinueToken(f *testing.F) {
	s := startFuzzed(f)
	given := s.in(f).get(configMaps + "?limit=1").Get("metadata.continue").Str
	f.Add(given, false)
	f.Add(`{"rv":0,"namespace":"default","name":"a","served":1}`, true)
	f.Add(`{"rv":9223372036854775807,"name":"b","served":9223372036854775807}`, true)
	f.Fuzz(func(t *testing.T, token string, encode bool) {
		if encode {
			token = base64.RawURLEncoding.EncodeToString([]byte(token))
		}
		answer := s.try(t, "GET", configMaps+"?limit=1&continue="+url.QueryEscape(token), "")
		if answer.code != 200 && answer.code != 400 && answer.code != 410 || answer.Get("items.#").Int() > 1 ||
			answer.Get("metadata.remainingItemCount").Int() > 3 {
			t.Errorf("%d %s", answer.code, answer.text)
		}
	})
}

func FuzzSummary(f *testing.F) {
	const path = "/api/v1/nodes/n/status/stats"
	s := startFuzzed(f)
	f.Add(`{"node":{"nodeName":"n","memory":{"availableBytes":18446744073709551615}},"pods":[]}`)
	f.Add(`{"node":{"nodeName":"n","cpu":{"time":"2026-01-01T00:00:00Z","usageCoreNanoSeconds":7},"fs":{"availableBytes":1,"capacityBytes":0}},` +
		`"pods":[{"podRef":{"name":"p","namespace":"default","uid":"u"},"containers":[{"name":"c","memory":{"workingSetBytes":1}}]}]}`)
	f.Fuzz(func(t *testing.T, summary string) {
		if pushed := s.try(t, "POST", path, summary); pushed.code != 200 {
			if pushed.code != 400 && pushed.code != 422 {
				t.Errorf("%d %s", pushed.code, pushed.text)
			}
			return
		}
		read := s.try(t, "GET", path, "").is(200)
		if gjson.Valid(summary) && !reflect.DeepEqual(read.Value(), gjson.Parse(summary).Value()) {
			t.Errorf("it reads back as %s", read.text)
		}
		for _, derived := range []string{"/api/v1/nodes/n/proxy/metrics/resource", "/apis/metrics.k8s.io/v1beta1/nodes", "/apis/metrics.k8s.io/v1beta1/pods"} {
			s.try(t, "GET", derived, "").is(200)
		}
	})
}

// FuzzText holds each way of saving a file to the answer for the plain one.
func FuzzText(f *testing.F) {
	s := startFuzzed(f)
	f.Add("plain")
	f.Add("größe: 日本語 # not a comment\n---\n\t\"🙂\" &a *a\r\n")
	f.Fuzz(func(t *testing.T, value string) {
		value = strings.ToValidUTF8(value, "")
		quoted := strconv.QuoteToGraphic(value) // Go's escapes are YAML's too
		plain := "metadata:\n  name: text\ndata:\n  a: &a " + quoted + "\n  b: *a\n"
		inUTF16 := func(order unicode.Endianness) string {
			text, _ := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(plain) // it is valid UTF-8
			return text
		}
		for _, saved := range []string{
			plain, "\uFEFF" + plain, inUTF16(unicode.LittleEndian), inUTF16(unicode.BigEndian),
			strings.ReplaceAll(plain, "\n", "\r\n"), "# a comment\n---\n---\n" + plain + "---\n# another\n",
		} {
			s.try(t, "POST", configMaps+"?dryRun=All&fieldValidation=Strict", saved, sendsYAML).is(201).has("data.a", value).has("data.b", value)
		}
	})
}

// FuzzWrite sends a body by each way of writing, and reads what was accepted in each format.
func FuzzWrite(f *testing.F) {
	const path = podsPath + "/p"
	s := startFuzzed(f)
	ways := [][2]string{
		{"POST", sendsJSON}, {"POST", sendsYAML}, {"POST", sendsProtobuf}, {"PUT", sendsJSON},
		{"PATCH", sendsJSONPatch}, {"PATCH", sendsMerge}, {"PATCH", sendsStrategic}, {"PATCH", sendsApply}, {"DELETE", sendsJSON},
	}
	pod := podWith("p", `"env":[{"name":"A","value":"on"}],"ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"1e-3"}}`)
	for way, body := range []string{
		pod, "metadata: {name: p, annotations: {a: &a 'x', b: *a}}\nspec:\n  containers:\n  - {name: c, image: i, args: ['~', '1', '<<']}",
		inEnvelope(inFields("p", 1, 1) + inFields(inFields("c", 1)+inFields("i", 2)+inFields("argument", 4), 2, 2)), pod,
		`[{"op":"copy","from":"/spec/containers/0/name","path":"/spec/containers/0/image"},{"op":"test","path":"/kind","value":"Pod"}]`,
		`{"metadata":{"labels":{"a":"b","c":null},"annotations":{"a":"any text"}},"spec":{"activeDeadlineSeconds":5}}`,
		`{"spec":{"$setElementOrder/containers":[{"name":"c"}],"containers":[{"name":"c","image":"j"}],"tolerations":[{"$patch":"replace"}]}}`,
		pod, `{"kind":"DeleteOptions","dryRun":["All"],"gracePeriodSeconds":3,"preconditions":{"uid":"u"}}`,
	} {
		f.Add(uint8(way), body)
	}
	f.Add(uint8(0), podWith("p", `"args":["\u007f","\u0085","\uffff"],"env":[{"name":"`+strings.Repeat("x", 1100)+`"}]`))
	f.Fuzz(func(t *testing.T, choice uint8, body string) {
		way, target := ways[int(choice)%len(ways)], podsPath
		if way[0] != "POST" {
			s.try(t, "POST", podsPath, pod).is(201)
			target = path
		}
		s.try(t, way[0], target+"?fieldManager=m", body, way[1])
		for _, name := range s.try(t, "GET", podsPath, "").is(200).Get("items.#.metadata.name").Array() {
			stored := podsPath + "/" + name.Str
			s.readsBackInEachFormat(t, stored)
			s.try(t, "PATCH", stored, `{"metadata":{"finalizers":null}}`, sendsMerge).is(200)
			s.try(t, "DELETE", stored+"?gracePeriodSeconds=0", "")
			s.try(t, "GET", stored, "").is(404)
		}
	})
}

func (s fuzzed) readsBackInEachFormat(t *testing.T, path string) {
	read := func(accept string) []byte {
		return []byte(s.try(t, http.MethodGet, path, "", "Accept: "+accept).is(200).text)
	}
	var fromJSON, fromYAML, fromProtobuf corev1.Pod
	var envelope runtime.Unknown
	if err := errors.Join(
		json.Unmarshal(read(runtime.ContentTypeJSON), &fromJSON), yaml.Unmarshal(read(runtime.ContentTypeYAML), &fromYAML),
		envelope.Unmarshal(read(runtime.ContentTypeProtobuf)[4:]), fromProtobuf.Unmarshal(envelope.Raw),
	); err != nil {
		t.Fatal(err)
	}
	fromProtobuf.TypeMeta = fromJSON.TypeMeta
	fromJSON.ManagedFields, fromYAML.ManagedFields, fromProtobuf.ManagedFields = nil, nil, nil // YAML orders their keys anew
	if !equality.Semantic.DeepEqual(fromJSON, fromYAML) || !equality.Semantic.DeepEqual(fromJSON, fromProtobuf) {
		t.Errorf("the formats differ:\n%v\n%v\n%v", &fromJSON, &fromYAML, &fromProtobuf)
	}
	read("application/json;as=Table;g=meta.k8s.io;v=v1")
	read("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1")
}
