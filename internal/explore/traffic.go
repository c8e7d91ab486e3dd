package explore

import (
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// rate is what counts as a loop. Each is beyond a controller that polls every second, or retries with a back-off.
type rate struct {
	what   string
	limit  int
	window time.Duration
}

var (
	changesOfOne = rate{"is changed", 100, 45 * time.Second}
	writesOfOne  = rate{"is written", 100, 9 * time.Second}
	allRequests  = rate{"makes a request", 5000, 50 * time.Second}
)

type meterKey struct {
	rate   rate
	object string
}

type meter struct {
	count int
	since time.Time
}

// counts are what the controller has asked for so far.
type counts struct {
	requests, inFlight int
	// actions are its writes and new watches, and the changes that others make.
	actions int
	// watches counts the watches that it has opened since it started, by resource.
	watches map[string]int
	// mayReadStale is set by a list or watch at resourceVersion 0.
	mayReadStale bool
}

// traffic watches the controller's requests for silence and for loops.
type traffic struct {
	// loops holds a loop until the run takes it. A channel is needed, since a hot loop stops a virtual clock.
	loops chan oracle.Difference

	mu     sync.Mutex
	counts counts
	meters map[meterKey]meter
	// allowance is added to the limits: a status may follow each change of each pod.
	allowance int
	// Until excusedUntil the controller has an old view, on which it may well spin. That is no loop, but it is
	// slowed down, or a virtual clock would never reach the moment at which the view catches up.
	excusedUntil time.Time
	spinning     bool
}

func newTraffic() *traffic {
	return &traffic{
		loops: make(chan oracle.Difference, 1), counts: counts{watches: map[string]int{}}, meters: map[meterKey]meter{},
	}
}

func (t *traffic) read() counts {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counts
	c.watches = maps.Clone(c.watches)
	return c
}

// noteRequest counts a request of the controller. The caller calls done once it is served.
func (t *traffic) noteRequest(rt *route.Route) (done func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	key := storage.Key{Resource: rt.Resource.GroupResource().String(), Namespace: rt.Namespace, Name: rt.Name}
	t.counts.requests++
	t.measure(allRequests, controllerObject)
	if rt.Verb == "list" || rt.Verb == "watch" {
		t.counts.mayReadStale = t.counts.mayReadStale || rt.Query.Get("resourceVersion") == "0"
	}
	switch {
	case rt.IsLongRunning():
		t.counts.actions++
		t.counts.watches[key.Resource]++
		return func() {}
	case isWrite(rt) && !oracle.IsNoise(key.Resource):
		t.counts.actions++
		if key.Name != "" {
			t.measure(writesOfOne, oracle.Label(key))
		}
	}
	t.counts.inFlight++
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.counts.inFlight--
	}
}

func isWrite(rt *route.Route) bool {
	return rt.IsResource() && rt.Verb != "get" && rt.Verb != "list" && rt.Verb != "watch"
}

// noteChange counts a change by the controller. The value is nil for a deletion.
func (t *traffic) noteChange(key storage.Key, value []byte, pods int) {
	const changesPerPod, maxPods = 5, 200
	if prefix := gjson.GetBytes(value, "metadata.generateName").Str; prefix != "" {
		key.Name = prefix + "*"
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.allowance = max(t.allowance, changesPerPod*min(pods, maxPods))
	t.measure(changesOfOne, oracle.Label(key))
}

func (t *traffic) noteOtherWrite() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.actions++
}

// measure needs the lock.
func (t *traffic) measure(r rate, object string) {
	key := meterKey{r, object}
	m := t.meters[key]
	if time.Since(m.since) > r.window {
		m = meter{since: time.Now()}
	}
	m.count++
	t.meters[key] = m
	if time.Now().Before(t.excusedUntil) {
		t.spinning = t.spinning || m.count >= r.limit/5
		return
	}
	if m.count < r.limit+t.allowance {
		return
	}
	got := fmt.Sprintf("%s %d times in %v, and goes on", r.what, m.count, time.Since(m.since).Round(time.Millisecond))
	select {
	case t.loops <- oracle.Difference{Object: object, Field: loopField, Got: got, Want: "it comes to rest"}:
	default:
	}
}

// excuseSpinning is called when the controller's view begins to lag.
func (t *traffic) excuseSpinning() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.excusedUntil = time.Now().Add(24 * time.Hour)
}

// endExcuse leaves the controller's informers the time to back off and list again.
func (t *traffic) endExcuse() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.excusedUntil.IsZero() {
		t.excusedUntil, t.spinning = time.Now().Add(10*time.Second), false
		clear(t.meters)
	}
}

func (t *traffic) isSpinning() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.spinning && time.Now().Before(t.excusedUntil)
}

// resetMeters forgets the requests so far, which a step or a start has given cause for.
func (t *traffic) resetMeters() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.meters)
}

func (t *traffic) resetWatches() {
	t.mu.Lock()
	defer t.mu.Unlock()
	clear(t.counts.watches)
}
