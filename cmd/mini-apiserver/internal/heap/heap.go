// Package heap paces the garbage collector of the program that imports it. It imports little, so that it is
// initialized before the large libraries are, and their start runs without a collection.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets a heap double between collections. A small one is then collected all the time, and a large one,
// which is mostly stored bytes that need no scanning, wastes as much memory as it uses. So only the part
// that holds pointers, and makes a collection costly, may double.
const (
	leastHeadroom = 8 << 20
	leastGrowth   = 25  // percent
	mostGrowth    = 300 // percent; the runtime's smallest heap grows with this number
)

// afterStart is when the garbage of the start is handed back. An idle server would keep it for minutes.
const afterStart = 500 * time.Millisecond

// briefGrowth is the percentage for check, which ends in seconds, so that time matters more than memory.
const briefGrowth = 600

func init() {
	switch {
	case os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "": // the user has made a choice
	case len(os.Args) > 1 && os.Args[1] == "check":
		debug.SetGCPercent(briefGrowth)
	default:
		paceCollector()
		time.AfterFunc(afterStart, debug.FreeOSMemory)
	}
}

// paceCollector sets the heap's growth, and does so anew after each collection.
func paceCollector() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(growthFor(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthFor(liveBytes, scannedBytes uint64) (percent int) {
	headroom := max(min(scannedBytes, liveBytes), leastHeadroom)
	return int(min(max(100*headroom/max(liveBytes, 1), leastGrowth), mostGrowth))
}
