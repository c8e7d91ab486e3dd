package server_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/mini-apiserver/mini-apiserver/server"
)

type message interface {
	runtime.Object
	metav1.Object
	Marshal() ([]byte, error)
	Unmarshal([]byte) error
}

// fuzzedKind is a collection, with a valid object and a valid change to it.
type fuzzedKind struct {
	path, subresource string
	// typed is nil for a custom resource.
	typed          message
	object, change string
}

func fuzzedKinds() []fuzzedKind {
	const (
		inDefault = "/namespaces/default/"
		container = `{"name":"c","image":"i","env":[{"name":"A","value":"on"}],"ports":[{"containerPort":80}],"resources":{"limits":{"cpu":"1e-3"}},` +
			`"volumeMounts":[{"name":"v","mountPath":"/v"}],"readinessProbe":{"httpGet":{"port":80}}}`
		podSpec = `"containers":[` + container + `],"volumes":[{"name":"v","emptyDir":{}}]`
		target  = `"scaleTargetRef":{"apiVersion":"apps/v1","kind":"Deployment","name":"a"},"maxReplicas":3`
	)
	object := func(version, kind, members string) string {
		return `{"apiVersion":"` + version + `","kind":"` + kind + `","metadata":{"name":"a"},` + members + `}`
	}
	return []fuzzedKind{
		{podsPath, "", &corev1.Pod{}, object("v1", "Pod", `"spec":{`+podSpec+`}`),
			`{"spec":{"$setElementOrder/containers":[{"name":"c"}],"containers":[` + strings.Replace(container, `"i"`, `"j"`, 1) + `],"activeDeadlineSeconds":5}}`},
		{"/api/v1" + inDefault + "services", "", &corev1.Service{},
			object("v1", "Service", `"spec":{"type":"NodePort","selector":{"a":"b"},"ports":[{"name":"a","port":80,"targetPort":"web"}]}`),
			`{"spec":{"type":"LoadBalancer","externalTrafficPolicy":"Local","ports":[{"name":"b","port":53,"protocol":"UDP"}],"externalIPs":["192.0.2.1"]}}`},
		{configMaps, "", &corev1.ConfigMap{}, object("v1", "ConfigMap", `"data":{"a":"~","b":"1\n"},"binaryData":{"c":"AP8="}`),
			`{"data":{"a":null,"d":"\u007f\u0085\uffff","` + strings.Repeat("e", 200) + `":"<<"},"immutable":true}`},
		{"/api/v1" + inDefault + "secrets", "", &corev1.Secret{},
			object("v1", "Secret", `"type":"kubernetes.io/dockerconfigjson","data":{".dockerconfigjson":"e30="}`), `{"stringData":{"a":"b"}}`},
		{"/apis/apps/v1" + inDefault + "deployments", "", &appsv1.Deployment{},
			object("apps/v1", "Deployment", `"spec":{"selector":{"matchLabels":{"a":"b"}},"strategy":{"rollingUpdate":{"maxSurge":"10%"}},`+
				`"template":{"metadata":{"labels":{"a":"b"}},"spec":{`+podSpec+`}}}`),
			`{"spec":{"replicas":2,"strategy":{"$retainKeys":["type"],"type":"Recreate","rollingUpdate":null}}}`},
		{"/apis/batch/v1" + inDefault + "jobs", "", &batchv1.Job{},
			object("batch/v1", "Job", `"spec":{"completionMode":"Indexed","completions":9,"successPolicy":{"rules":[{"succeededIndexes":"1,3-5"}]},`+
				`"manualSelector":true,"selector":{"matchLabels":{"a":"b"}},"template":{"metadata":{"labels":{"a":"b"}},"spec":{"restartPolicy":"Never",`+podSpec+`}}}`), `{"spec":{"suspend":true,"parallelism":2}}`},
		{"/apis/autoscaling/v1" + inDefault + "horizontalpodautoscalers", "", &autoscalingv1.HorizontalPodAutoscaler{},
			object("autoscaling/v1", "HorizontalPodAutoscaler", `"spec":{`+target+`,"targetCPUUtilizationPercentage":50}`),
			`{"metadata":{"annotations":{"autoscaling.alpha.kubernetes.io/metrics":` +
				`"[{\"type\":\"Pods\",\"pods\":{\"metricName\":\"m\",\"targetAverageValue\":\"1k\"}}]"}}}`},
		{"/apis/autoscaling/v2" + inDefault + "horizontalpodautoscalers", "", &autoscalingv2.HorizontalPodAutoscaler{},
			object("autoscaling/v2", "HorizontalPodAutoscaler", `"spec":{`+target+`,"metrics":[{"type":"External",`+
				`"external":{"metric":{"name":"m"},"target":{"type":"Value","value":"5"}}}]}`),
			`{"spec":{"behavior":{"scaleUp":{"policies":[{"type":"Pods","value":1,"periodSeconds":5}]}}}}`},
		{"/api/v1/nodes", "/status", &corev1.Node{},
			object("v1", "Node", `"status":{"capacity":{"cpu":"2"},"addresses":[{"type":"Hostname","address":"a"}]}`),
			`{"status":{"conditions":[{"type":"Ready","status":"True","lastHeartbeatTime":"2026-01-01T00:00:00+01:00"}]}}`},
		{definitions, "", &apiextensionsv1.CustomResourceDefinition{}, widgetDefinition, `{"spec":{"names":{"shortNames":["w"]}}}`},
		{widgets, "", nil, object("example.com/v1", "Widget", `"size":2,"spec":{"a":[1.5,null,{"b":"yes"}]}`), `{"size":null,"spec":{"c":{"1":1e3}}}`},
	}
}

// empty returns a new object of the kind's type.
func (k fuzzedKind) empty() message { return k.typed.DeepCopyObject().(message) }

type fuzzedWrite struct{ method, header, seed string }

// storedVersion stands in a body for the object's resourceVersion, which is padded to its length for protobuf's sake.
const storedVersion = "THE-STORED-VERSION"

// writes returns each way of writing, with a body for it.
func (k fuzzedKind) writes(t testing.TB) []fuzzedWrite {
	inYAML, err := yaml.JSONToYAML([]byte(k.object))
	if err != nil {
		t.Fatal(err)
	}
	inProtobuf := func(text string) string {
		if k.typed == nil {
			return ""
		}
		object := k.empty()
		decodeErr := json.Unmarshal([]byte(text), object)
		data, err := object.Marshal()
		if err := errors.Join(decodeErr, err); err != nil {
			t.Fatal(err)
		}
		return inEnvelope(string(data))
	}
	update := strings.Replace(k.object, `"metadata":{`, `"metadata":{"resourceVersion":"`+storedVersion+`","labels":{"a":"b"},`, 1)
	return []fuzzedWrite{
		{"POST", sendsJSON, k.object}, {"POST", sendsYAML, string(inYAML)}, {"POST", sendsProtobuf, inProtobuf(k.object)},
		{"PUT", sendsJSON, update}, {"PUT", sendsProtobuf, inProtobuf(update)},
		{"PATCH", sendsJSONPatch, `[{"op":"add","path":"/metadata/labels","value":{}},{"op":"copy","from":"/kind","path":"/metadata/labels/a"},` +
			`{"op":"move","from":"/metadata/labels","path":"/metadata/annotations"},{"op":"test","path":"/metadata/annotations/b","value":null}]`},
		{"PATCH", sendsMerge, k.change}, {"PATCH", sendsStrategic, k.change}, {"PATCH", sendsApply, k.object},
		{"DELETE", sendsJSON, `{"kind":"DeleteOptions","gracePeriodSeconds":3,"propagationPolicy":"Foreground"}`},
	}
}

// FuzzWrite sends a body for one of several kinds, by one of the ways of writing, and reads what was accepted in each format.
func FuzzWrite(f *testing.F) {
	s, kinds := fuzzed{start(f, server.Options{TestControls: true})}, fuzzedKinds()
	writes := make([][]fuzzedWrite, len(kinds))
	for i, k := range kinds {
		writes[i] = k.writes(f)
		for way, write := range writes[i] {
			f.Add(uint8(i), uint8(way), write.seed)
		}
	}
	f.Add(uint8(0), uint8(0), podWith("p", `"env":[{"name":"`+strings.Repeat("x", 1100)+`"}]`))
	f.Fuzz(func(t *testing.T, kind, way uint8, body string) {
		i := int(kind) % len(kinds)
		k, write := kinds[i], writes[i][int(way)%len(writes[i])]
		s.try(t, "POST", "/test/reset", "").is(204)
		if k.typed == nil {
			s.try(t, "POST", definitions, widgetDefinition).is(201)
		}
		target, isSeed := k.path, body == write.seed
		if write.method != "POST" {
			target += "/" + s.try(t, "POST", k.path, k.object).is(201).Get("metadata.name").Str + k.subresource
			version := s.try(t, "GET", target, "").Get("metadata.resourceVersion").Int()
			body = strings.ReplaceAll(body, storedVersion, fmt.Sprintf("%0*d", len(storedVersion), version))
		}
		if answer := s.try(t, write.method, target+"?fieldManager=m", body, write.header); answer.code >= 300 {
			if isSeed && answer.code != 415 && answer.code != 405 { // a custom resource and a status lack some ways
				t.Errorf("a seed is refused: %s", answer.text)
			}
			return
		}
		if write.method == "DELETE" && k.path == definitions {
			return // it goes in the background, at any moment
		}
		for _, view := range kinds {
			if view.path[strings.LastIndex(view.path, "/"):] != k.path[strings.LastIndex(k.path, "/"):] {
				continue // it is not a version of the same resource
			}
			for _, name := range s.try(t, "GET", view.path, "").is(200).Get("items.#.metadata.name").Array() {
				s.readsBackInEachFormat(t, view, view.path+"/"+name.Str)
			}
		}
	})
}

func (s fuzzed) readsBackInEachFormat(t *testing.T, k fuzzedKind, path string) {
	read := func(accept string) []byte { return []byte(s.try(t, "GET", path, "", "Accept: "+accept).is(200).text) }
	read("application/json;as=Table;g=meta.k8s.io;v=v1")
	read(runtime.ContentTypeProtobuf + ";as=PartialObjectMetadata;g=meta.k8s.io;v=v1")

	inJSON, inYAML := read(runtime.ContentTypeJSON), read(runtime.ContentTypeYAML)
	var fromJSON, fromYAML any
	if err := errors.Join(json.Unmarshal(inJSON, &fromJSON), yaml.Unmarshal(inYAML, &fromYAML)); err != nil || !reflect.DeepEqual(fromJSON, fromYAML) {
		t.Errorf("JSON and YAML differ: %v\n%s\n%s", err, inJSON, inYAML)
	}
	if k.typed == nil {
		return
	}
	typed, fromProtobuf := k.empty(), k.empty()
	var envelope runtime.Unknown
	if err := errors.Join(
		json.Unmarshal(inJSON, typed), envelope.Unmarshal(read(runtime.ContentTypeProtobuf)[4:]), fromProtobuf.Unmarshal(envelope.Raw),
	); err != nil {
		t.Fatal(err)
	}
	typed.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{}) // protobuf has it on the envelope
	if !equality.Semantic.DeepEqual(typed, fromProtobuf) {
		t.Errorf("JSON and protobuf differ:\n%v\n%v", typed, fromProtobuf)
	}
}
