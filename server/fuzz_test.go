package server_test

import (
	"encoding/base64"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/mini-apiserver/mini-apiserver/registry"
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
	s.do("POST", podsPath, podWith("p", `"tty":true`)).is(201)
	f.Add(podsPath[1:]+"/p/log", "container=c&tailLines=1&sinceSeconds=2&limitBytes=3&timestamps=true&timeout=1s")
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

// FuzzManifests starts a server from a file, which is either loaded or refused by name.
func FuzzManifests(f *testing.F) {
	const configMap = `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}`
	f.Add(configMap + "\n" + `{"apiVersion":"v1","kind":"SecretList","items":[{"metadata":{"name":"b","uid":"u"}}]}`)
	f.Add("# one\n---\n" + configMap + "\n---\nkind: List\nitems:\n- &a {apiVersion: v1, kind: Secret, metadata: {name: b}, immutable: yes}\n" +
		"- {<<: *a, metadata: {name: c, labels: {1: 2001-01-01}}}\n")
	f.Fuzz(func(t *testing.T, text string) {
		file := filepath.Join(t.TempDir(), "fuzzed.yaml")
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		s, err := server.Start(t.Context(), server.Options{Load: []string{file}})
		if err == nil {
			err = s.Close()
		}
		if err != nil && !strings.Contains(err.Error(), file) {
			t.Errorf("the error does not name the file: %v", err)
		}
	})
}

func FuzzEvictionThresholds(f *testing.F) {
	f.Add("memory.available<1Gi, pid.available<10%")
	f.Add("nodefs.available<1e-999999999")
	f.Fuzz(func(t *testing.T, thresholds string) {
		r, err := registry.Open(t.Context(), registry.Options{EvictionHard: thresholds})
		if err == nil {
			err = r.Close()
		}
		if err != nil && !strings.Contains(err.Error(), "eviction threshold") {
			t.Errorf("the error does not name the setting: %v", err)
		}
	})
}
