// Package heap paces the garbage collector of the program that imports it. It imports little, so that it is
// initialized before the large libraries are, and their start runs without a collection.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

// Go lets a heap double between collections. A small one is then collected all the time, and a large one,
// which is mostly stored bytes that need no scanning, wastes as much memory as it uses. So the room to grow
// follows the part that holds pointers, which is what makes a collection costly.
const (
	leastHeadroom = 8 << 20
	// mostExtra bounds the room that is given beyond the size of that part.
	mostExtra   = 48 << 20
	leastGrowth = 25  // percent
	mostGrowth  = 300 // percent; the runtime's smallest heap grows with this number
	briefGrowth = 600 // percent
)

// afterStart is when the garbage of the start is handed back. An idle server would keep it for minutes.
const afterStart = 500 * time.Millisecond

var (
	// release is nil if the user has chosen how to collect.
	release *time.Timer
	brief   atomic.Bool
)

func init() {
	runtime.MemProfileRate = 0 // a library links the profiler, but nothing reads it
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		paceCollector()
		release = time.AfterFunc(afterStart, debug.FreeOSMemory)
	}
}

// FavorSpeed is for a command that ends in seconds, so that time matters more than memory.
func FavorSpeed() {
	if release != nil {
		release.Stop()
		brief.Store(true)
		debug.SetGCPercent(briefGrowth)
	}
}

// paceCollector sets the heap's growth, and does so anew after each collection.
func paceCollector() {
	if brief.Load() {
		return
	}
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthFor(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthFor(liveBytes, scannedBytes uint64) (percent int) {
	headroom := max(min(scannedBytes, liveBytes), leastHeadroom)
	headroom += min(3*(headroom-leastHeadroom), mostExtra)
	return int(min(max(100*headroom/max(liveBytes, 1), leastGrowth), mostGrowth))
}
