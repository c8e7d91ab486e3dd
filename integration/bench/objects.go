package main

import (
	"fmt"
	"net/http"
	"strconv"
)

// shards is the number of values of the label "shard".
const shards = 100

const strategicMergePatch = "application/strategic-merge-patch+json"

func podName(n int) string { return "pod-" + strconv.Itoa(n) }

// pod returns the nth pod, as it is in some round.
func pod(n, round int) string {
	return fmt.Sprintf(`{"apiVersion":"v1","kind":"Pod",
"metadata":{"name":%q,"labels":{"app":"worker","shard":"%d"},"annotations":{"round":"%d"}},
"spec":{"volumes":[{"name":"settings","configMap":{"name":"worker"}}],"containers":[{
"name":"worker","image":"example.com/worker:1.0","ports":[{"name":"http","containerPort":8080}],
"env":[{"name":"MODE","value":"fast"},{"name":"INDEX","value":"%d"},{"name":"POD","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}],
"resources":{"requests":{"cpu":"100m","memory":"64Mi"},"limits":{"cpu":"500m","memory":"128Mi"}},
"readinessProbe":{"httpGet":{"path":"/ready","port":8080}},"volumeMounts":[{"name":"settings","mountPath":"/etc/worker"}]}]}}`,
		podName(n), n%shards, round, n)
}

func (s *server) pods(namespace string) string {
	return s.url + "/api/v1/namespaces/" + namespace + "/pods"
}

// creates makes the pods from the given one on.
func (s *server) creates(namespace string, first int) operation {
	return s.exchange(func(n int) (request, want) {
		return request{url: s.pods(namespace), body: pod(first+n, 0)},
			want{"metadata.name": podName(first + n), "metadata.managedFields.0.manager": "bench", "status.qosClass": "Burstable"}
	})
}

// patches changes an annotation of each of the first pods in turn.
func (s *server) patches(pods int, annotation string) operation {
	return s.exchange(func(n int) (request, want) {
		body := fmt.Sprintf(`{"metadata":{"annotations":{%q:"%d"}}}`, annotation, n)
		return request{http.MethodPatch, s.pods("default") + "/" + podName(n%pods), strategicMergePatch, body},
			want{"metadata.annotations." + annotation: strconv.Itoa(n)}
	})
}

// applies sends each of the first pods in turn whole, with one value changed.
func (s *server) applies(pods int) operation {
	return s.exchange(func(n int) (request, want) {
		url := s.pods("default") + "/" + podName(n%pods) + "?fieldManager=applier&force=true"
		return request{http.MethodPatch, url, "application/apply-patch+yaml", pod(n%pods, n+1)},
			want{"metadata.annotations.round": strconv.Itoa(n + 1), "metadata.managedFields.0.manager": "applier"}
	})
}

func (s *server) lists(url string, items int) operation {
	return s.exchange(func(int) (request, want) { return request{url: url}, want{"items.#": strconv.Itoa(items)} })
}

// definition returns the nth CustomResourceDefinition. No two have the same schema.
func definition(n int) string {
	return fmt.Sprintf(`{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
"metadata":{"name":"widgets.group%d.example.com"},
"spec":{"group":"group%[1]d.example.com","scope":"Namespaced","names":{"plural":"widgets","kind":"Widget"},
"versions":[{"name":"v1","served":true,"storage":true,"subresources":{"status":{}},"schema":{"openAPIV3Schema":{"type":"object","properties":{
"status":{"type":"object","properties":{"ready":{"type":"boolean"}}},
"spec":{"type":"object","required":["least","most"],
"x-kubernetes-validations":[{"rule":"self.least <= self.most + %[1]d"},{"rule":"self.ports.all(p, p.port != 22)"}],
"properties":{"least":{"type":"integer","minimum":0},"most":{"type":"integer"},"mode":{"type":"string","enum":["fast","safe"],"default":"safe"},
"ports":{"type":"array","maxItems":16,"x-kubernetes-list-type":"map","x-kubernetes-list-map-keys":["name"],
"items":{"type":"object","required":["name"],"properties":{"name":{"type":"string","maxLength":63},"port":{"type":"integer"}}}}}}}}}}]}}`, n)
}

func (s *server) widgets(definition int) string {
	return fmt.Sprintf("%s/apis/group%d.example.com/v1/namespaces/default/widgets", s.url, definition)
}

func widget(n int) string {
	return fmt.Sprintf(`{"apiVersion":"group0.example.com/v1","kind":"Widget","metadata":{"name":"widget-%d","labels":{"app":"worker"}},
"spec":{"least":1,"most":%d,"ports":[{"name":"http","port":80},{"name":"https","port":443}]}}`, n, n+1)
}

func deployment(name string, replicas int) string {
	return fmt.Sprintf(`{"metadata":{"name":%q},"spec":{"replicas":%d,"selector":{"matchLabels":{"app":%[1]q}},
"template":{"metadata":{"labels":{"app":%[1]q}},"spec":{"containers":[{"name":"web","image":"example.com/web:1.0",
"resources":{"requests":{"cpu":"10m","memory":"16Mi"}}}]}}}}`, name, replicas)
}

func node(n int) string {
	return fmt.Sprintf(`{"metadata":{"name":"node-%d","labels":{"kubernetes.io/hostname":"node-%[1]d"}},
"status":{"capacity":{"cpu":"8","memory":"32Gi","pods":"110"},"conditions":[{"type":"Ready","status":"True"}]}}`, n)
}
