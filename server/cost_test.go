package server_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
)

// cost is the CPU time that this process has used, and the memory that it has allocated.
type cost struct{ seconds, mebibytes float64 }

func costSoFar(t testing.TB) cost {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	process := prometheus.NewRegistry() // the standard library has no portable way to ask for CPU time
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	families, err := process.Gather()
	for _, family := range families {
		if family.GetName() == "process_cpu_seconds_total" {
			return cost{family.GetMetric()[0].GetCounter().GetValue(), float64(memory.TotalAlloc) / (1 << 20)}
		}
	}
	t.Errorf("the CPU time is not known: %v", err)
	return cost{}
}

func costSince(t testing.TB, before cost) cost {
	now := costSoFar(t)
	return cost{now.seconds - before.seconds, now.mebibytes - before.mebibytes}
}

func (c *cost) add(t testing.TB, work func()) {
	before := costSoFar(t)
	work()
	spent := costSince(t, before)
	c.seconds, c.mebibytes = c.seconds+spent.seconds, c.mebibytes+spent.mebibytes
}

// capCost fails a test that allocates too much, or takes far longer than it needs even under the race detector.
// Work that has no limit cannot be stopped and may never end, so while the test still runs the failure is a panic.
func capCost(t *testing.T, mostMiB float64) {
	const mostSeconds = 30
	before, done := costSoFar(t), make(chan struct{})
	check := func() error {
		if spent := costSince(t, before); spent.seconds > mostSeconds || spent.mebibytes > mostMiB {
			return fmt.Errorf("%s is over its cap, with %.1f s of CPU and %.0f MiB", t.Name(), spent.seconds, spent.mebibytes)
		}
		return nil
	}
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(time.Second):
				if err := check(); err != nil {
					panic(err)
				}
			}
		}
	})
	t.Cleanup(func() {
		close(done)
		watching.Wait()
		if err := check(); err != nil {
			t.Error(err)
		}
	})
}
