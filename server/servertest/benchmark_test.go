package servertest_test

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func startWithPod(b *testing.B) *servertest.Server {
	srv, err := servertest.New()
	must(b, err)
	_, err = corev1client.NewForConfigOrDie(srv.Config()).Pods("default").Create(b.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "nginx"}}},
	}, metav1.CreateOptions{})
	must(b, err)
	return srv
}

func BenchmarkStartCreateStop(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		must(b, startWithPod(b).Close())
	}
}

// BenchmarkHundredServers reports all the memory that the Go runtime holds, with 100 servers that each have a Pod and a client.
func BenchmarkHundredServers(b *testing.B) {
	for b.Loop() {
		debug.FreeOSMemory()
		var servers []*servertest.Server
		for range 100 {
			servers = append(servers, startWithPod(b))
		}
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		b.ReportMetric(float64(memory.Sys-memory.HeapReleased)/(1<<20), "MiB")
		for _, srv := range servers {
			must(b, srv.Close())
		}
	}
}

// BenchmarkFromSnapshot starts a server, creates a custom resource whose definition has a CEL rule, and stops.
func BenchmarkFromSnapshot(b *testing.B) {
	const definition = `{"apiVersion":"apiextensions.k8s.io/v1","kind":"CustomResourceDefinition",
		"metadata":{"name":"widgets.%[1]s"},"spec":{"group":"%[1]s","scope":"Cluster","names":{"kind":"Widget","plural":"widgets"},
		"versions":[{"name":"v1","served":true,"storage":true,"schema":{"openAPIV3Schema":{"type":"object",
		"properties":{"size":{"type":"integer","x-kubernetes-validations":[{"rule":"self > 0"}]}}}}}]}}`
	post := func(b *testing.B, srv *servertest.Server, path, body string) {
		request := corev1client.NewForConfigOrDie(srv.Config()).RESTClient().Post().AbsPath(path).Body([]byte(body))
		must(b, request.SetHeader("Content-Type", "application/json").Do(b.Context()).Error())
	}
	for _, definitions := range []int{1, 50} {
		b.Run(fmt.Sprint(definitions, "-CRDs"), func(b *testing.B) {
			origin := servertest.Start(b)
			for i := range definitions {
				post(b, origin, "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", fmt.Sprintf(definition, fmt.Sprintf("g%d.example.com", i)))
			}
			snapshot := origin.Snapshot()
			b.ReportAllocs()
			for b.Loop() {
				srv, err := servertest.New(servertest.WithSnapshot(snapshot))
				must(b, err)
				post(b, srv, "/apis/g0.example.com/v1/widgets", `{"apiVersion":"g0.example.com/v1","kind":"Widget","metadata":{"name":"a"},"size":1}`)
				must(b, srv.Close())
			}
		})
	}
}
