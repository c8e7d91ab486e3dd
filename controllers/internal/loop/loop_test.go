package loop_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/controllers/internal/loop"
)

// run runs a test on a manager of its own. setUp returns the part that needs the manager running.
func run(t *testing.T, setUp func(*controllertest.Fixture, *loop.Manager) func()) {
	controllertest.Run(t, "none", func(f *controllertest.Fixture) {
		mgr := loop.NewManager(loop.Settings{Registry: f.Registry, Log: zap.NewNop()})
		test := setUp(f, mgr)
		ctx, cancel := context.WithCancel(f.Context())
		var running sync.WaitGroup
		running.Go(func() { mgr.Run(ctx) })
		defer running.Wait()
		defer cancel()
		test()
	})
}

func configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
}

func TestSettleFollowsAChainOfWritesAndWaitsForNoTimer(t *testing.T) {
	run(t, func(f *controllertest.Fixture, mgr *loop.Manager) func() {
		cache := loop.Watch[*corev1.ConfigMap](mgr)
		var queue *loop.Queue[loop.Key]
		queue = loop.NewQueue(mgr, "chain", func(ctx context.Context, key loop.Key) (err error) {
			queue.AddAfter(key, time.Hour)
			if key.Namespace == "default" && len(key.Name) < 50 {
				_, err = cache.Create(ctx, configMap(key.Name+"a"))
			}
			return err
		})
		cache.Notify(queue)
		return func() {
			start := time.Now()
			_, err := cache.Create(f.Context(), configMap("a"))
			f.Check(errors.Join(err, mgr.Settle(f.Context())))
			if got, took := len(cache.In("default")), time.Since(start); got != 50 || took != 0 {
				f.Errorf("settled after %v with %d ConfigMaps, want at once with 50", took, got)
			}
		}
	})
}

func TestSettleRetriesAFailedSyncOnlyAfterAChange(t *testing.T) {
	run(t, func(f *controllertest.Fixture, mgr *loop.Manager) func() {
		client, events := loop.For[*corev1.ConfigMap](mgr), mgr.Recorder("test")
		var syncs atomic.Int32
		loop.NewQueue(mgr, "failing", func(context.Context, int) error {
			syncs.Add(1)
			events.Warning(configMap("a"), "Failed", "it failed")
			return errors.New("it failed")
		}).Add(0)
		expect := func(want int32) {
			f.Helper()
			f.Check(mgr.Settle(f.Context()))
			if got := syncs.Load(); got != want {
				f.Errorf("%d syncs, want %d", got, want)
			}
		}
		return func() {
			expect(1)
			expect(1)
			_, err := client.Create(f.Context(), configMap("a"))
			f.Check(err)
			expect(2)
			f.Sleep(5 * time.Millisecond)
			expect(3)
		}
	})
}

func TestAThrottledKeyIsSyncedOnceForManyAdds(t *testing.T) {
	run(t, func(f *controllertest.Fixture, mgr *loop.Manager) func() {
		var syncs atomic.Int32
		var queue *loop.Queue[int]
		queue = loop.NewQueue(mgr, "throttled", func(_ context.Context, key int) error {
			syncs.Add(1)
			queue.Throttle(key, 1000)
			return nil
		})
		return func() {
			for range 10 {
				queue.Add(0)
				f.Sleep(time.Millisecond)
			}
			f.Check(mgr.Settle(f.Context()))
			if got := syncs.Load(); got != 2 {
				f.Errorf("%d syncs, want 2", got)
			}
		}
	})
}

func TestEventsOfABurstAreAllWrittenAndRepeatsAreCounted(t *testing.T) {
	run(t, func(f *controllertest.Fixture, mgr *loop.Manager) func() {
		events := mgr.Recorder("test")
		subject := func(name string) *corev1.ConfigMap {
			object := configMap(name)
			object.Kind, object.APIVersion, object.UID = "ConfigMap", "v1", types.UID(name)
			return object
		}
		for i := range 1500 {
			events.Normal(subject(fmt.Sprint("c", i)), "Burst", "one of many")
		}
		for i := range 40 {
			events.Normal(subject("flooded"), "Flood", "number %d", i)
		}
		events.Action = "Act"
		events.Normal(subject("series"), "Series", "again")
		events.Normal(subject("series"), "Series", "again")
		return func() {
			f.Check(mgr.Settle(f.Context()))
			f.Expect("events", `#(reason=="Burst")#|#`, "1500")
			f.Expect("events", `#(reason=="Flood")#.count`, "1 1 1 1 1 1 1 1 1 16")
			f.ExpectEvent("Flood", "(combined from similar events): number 24")
			f.Expect("events", `#(reason=="Series")#.[action,series.count,source,firstTimestamp,count]`, "[Act,2,{},null]")
		}
	})
}
