package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go lets a heap double between collections. A small one is then collected all the time, and a large one,
// which is mostly stored bytes that need no scanning, wastes as much memory as it uses.
const (
	leastHeadroom = 12 << 20
	leastGrowth   = 25  // percent
	mostGrowth    = 300 // percent; the runtime's smallest heap grows with this number
)

// paceCollector sets the heap's growth anew after each collection, unless the user has made a choice.
func paceCollector() {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(growthFor(live[0].Value.Uint64()))
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

func growthFor(liveBytes uint64) (percent int) {
	return int(min(max(100*leastHeadroom/max(liveBytes, 1), leastGrowth), mostGrowth))
}
