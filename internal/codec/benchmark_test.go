package codec_test

import (
	"encoding/json"
	"testing"

	corev1 "k8s.io/api/core/v1"
	kjson "sigs.k8s.io/json"

	"github.com/mini-apiserver/mini-apiserver/internal/codec"
)

const workerPod = `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"worker-1","labels":{"app":"worker","shard":"1"}},
"spec":{"volumes":[{"name":"settings","configMap":{"name":"worker"}}],"containers":[{
"name":"worker","image":"example.com/worker:1","ports":[{"name":"http","containerPort":8080}],
"env":[{"name":"MODE","value":"fast"},{"name":"POD","valueFrom":{"fieldRef":{"fieldPath":"metadata.name"}}}],
"resources":{"requests":{"cpu":"100m","memory":"64Mi"},"limits":{"memory":"128Mi"}},
"readinessProbe":{"httpGet":{"path":"/ready","port":8080}},"volumeMounts":[{"name":"settings","mountPath":"/etc/worker"}]}]}}`

// BenchmarkFastPath reads a Pod and writes it again.
func BenchmarkFastPath(b *testing.B) {
	run := func(unmarshal func([]byte, any) ([]error, error), marshal func(any) ([]byte, error)) func(*testing.B) {
		return func(b *testing.B) {
			for b.Loop() {
				var pod corev1.Pod
				if _, err := unmarshal([]byte(workerPod), &pod); err != nil {
					b.Fatal(err)
				}
				if _, err := marshal(&pod); err != nil {
					b.Fatal(err)
				}
			}
		}
	}
	b.Run("ours", run(codec.Unmarshal, codec.Marshal))
	b.Run("library", run(func(data []byte, into any) ([]error, error) { return kjson.UnmarshalStrict(data, into) }, json.Marshal))
}
