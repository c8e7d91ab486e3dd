package history

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

func newRecorder(t testing.TB) *Recorder {
	r, err := registry.Open(t.Context(), registry.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = r.Close() })
	return New(r)
}

// write records a request that commits a value. It leaves the store alone.
func (r *Recorder) write(key storage.Key, value []byte) {
	txn := storage.Txn{Write: map[storage.Key][]byte{key: value}}
	r.Intercept(context.Background(), registry.Call{Verb: "update"}, func(ctx context.Context) registry.Result {
		_, err := r.Commit(ctx, txn, func() (int64, error) { return 1, nil })
		return registry.Result{Err: err}
	})
}

func heapBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func summaryOf(pods int) []byte {
	var listed []string
	for i := range pods {
		const pod = `{"podRef":{"namespace":"default","name":"web-%d"},"cpu":{"usageNanoCores":1}}`
		listed = append(listed, fmt.Sprintf(pod, i))
	}
	return []byte(`{"node":{"cpu":{"usageNanoCores":1}},"pods":[` + strings.Join(listed, ",") + `]}`)
}

func TestAFullHistoryTakesAbout16MiB(t *testing.T) {
	r, summary := newRecorder(t), s2.EncodeSnappy(nil, summaryOf(10))
	empty := heapBytes()
	for i := range 12_000 {
		name := fmt.Sprint("object-", i)
		r.write(storage.Key{Resource: "pods", Name: name}, make([]byte, 4096))
		r.write(storage.Key{Resource: Leases, Name: name}, make([]byte, 512))
		r.write(storage.Key{Resource: registry.StoredSummaries, Name: "edge"}, append([]byte(nil), summary...))
		if i < 2*maxRefusals {
			refusal := apierrors.NewForbidden(schema.GroupResource{}, name, errors.New(strings.Repeat("no ", 1000)))
			r.addRefusal(&registry.Call{Verb: "create"}, refusal)
		}
	}
	_, pushes := r.Stats("edge")
	for _, push := range pushes {
		push.Pods() // as a page does
	}
	used := float64(heapBytes()-empty) / (1 << 20)
	t.Logf("the history takes %.1f MiB", used)
	if used < 10 || used > 16.5 {
		t.Error("that is not about 16")
	}
	if log := r.Log(); !log.Dropped || !log.Since.After(r.started) || len(r.Refusals(time.Time{})) != maxRefusals {
		t.Errorf("the log begins at %v, with %d refusals", log.Since, len(r.Refusals(time.Time{})))
	}
}

func TestLeasesPushOutNoOtherChange(t *testing.T) {
	r := newRecorder(t)
	r.write(storage.Key{Resource: "pods", Name: "kept"}, []byte("{}"))
	lease := make([]byte, 1<<20)
	for range 20 {
		r.write(storage.Key{Resource: Leases, Name: "leader"}, lease)
	}
	if log := r.Log(); log.Dropped || log.LeasesSince.IsZero() || log.Changes[len(log.Changes)-1].Name != "kept" {
		t.Errorf("the log has %d changes, since %v", len(log.Changes), log.Since)
	}
}

func BenchmarkRecord(b *testing.B) {
	for resource, value := range map[string][]byte{
		"pods": make([]byte, 4096), registry.StoredSummaries: s2.EncodeSnappy(nil, summaryOf(30)),
	} {
		b.Run(resource, func(b *testing.B) {
			r := newRecorder(b)
			b.ReportAllocs()
			for b.Loop() {
				r.write(storage.Key{Resource: resource, Name: "a"}, value)
			}
		})
	}
}
