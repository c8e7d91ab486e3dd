package harness

import (
	"strings"
	"time"
)

// After a lost response, the cache lags until the client writes to that resource again, or pauses, or only reads.
const (
	lagPause       = 100 * time.Millisecond
	maxLagRequests = 100
)

// CrashPoint is a write that changed something in a run without faults. Another run can be disturbed there.
type CrashPoint struct {
	User, Verb, Resource string
	// Object is NAMESPACE/NAME, without the parts that the request lacks.
	Object string
	// Count numbers the writes of this verb and resource to this object, and Ordinal those to any object.
	Count, Ordinal int
	// Watched is set if the user also watches the resource, so that it has a cache that can lag.
	Watched bool

	// objects are all that got this kind of write.
	objects map[string]int
}

// CrashPoints returns the user's writes that changed something, Leases and Events aside.
func (r *record) CrashPoints(user string) []CrashPoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	watched := map[string]bool{}
	for p := range r.permissions {
		if p.user == user && p.verb == "watch" {
			watched[p.resource] = true
		}
	}
	var points []CrashPoint
	counts, ordinals := map[Match]map[string]int{}, map[Match]int{}
	for _, e := range r.entries {
		if !e.changed || e.User != user || e.isHeartbeat() || e.isEvent() {
			continue
		}
		kind, object := Match{Verb: e.Verb, Resource: e.Resource}, joinPath(e.Namespace, e.Name)
		if counts[kind] == nil {
			counts[kind] = map[string]int{}
		}
		counts[kind][object]++
		ordinals[kind]++
		points = append(points, CrashPoint{
			User: user, Verb: e.Verb, Resource: e.Resource, Object: object,
			Count: counts[kind][object], Ordinal: ordinals[kind],
			Watched: watched[withoutSubresource(e.Resource)], objects: counts[kind],
		})
	}
	return points
}

func withoutSubresource(resource string) string {
	plural, _, _ := strings.Cut(resource, "/")
	return plural
}

// Crash is a fault at a [CrashPoint]. Whether a request changes anything is known only at its commit, so it acts there.
type Crash struct {
	At CrashPoint
	// Effect is Fail, LoseAnswer or Conflict. Here a conflict gives 409 only to a write that names a resourceVersion.
	Effect Effect
	// Lag keeps the write from the user's watches until the user has had the chance to repeat it.
	Lag bool
	// OnHit is called before the write commits, with words for that write. It must not call the harness.
	OnHit func(write string)
}

// crash is a [Crash] that has been injected. The lock of faults guards it.
type crash struct {
	Crash
	count, ordinal int
	hit            bool

	// lag is the fault that holds the events, or held them.
	lag         *activeFault
	lagTimer    *time.Timer
	lagRequests int
}

// InjectCrash puts a crash in force, in place of any earlier one. It hits once.
func (h *Harness) InjectCrash(c Crash) {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	h.crash = &crash{Crash: c}
}

// isAt counts a write, and reports whether it is the one to hit. Writes are told apart by their object, since
// concurrent ones come in any order. A name that the run without faults never saw is generated, and goes by order.
func (c *crash) isAt(write *Entry) bool {
	if c.hit || write.User != c.At.User || write.Verb != c.At.Verb || write.Resource != c.At.Resource {
		return false
	}
	c.ordinal++
	object := joinPath(write.Namespace, write.Name)
	if object == c.At.Object {
		c.count++
		return c.count == c.At.Count
	}
	return c.At.objects[object] == 0 && c.ordinal == c.At.Ordinal
}

// crashAt counts a request that is about to commit, and returns the effect that hits it, if any.
func (h *Harness) crashAt(x *request) Effect {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	if x.committed {
		return x.crash
	}
	x.committed = true
	c := h.crash
	if c == nil || !c.isAt(&x.info) {
		return ""
	}
	c.hit, x.crash = true, c.Effect
	h.setFault(x, c.Effect)
	c.OnHit(x.info.Verb + " " + nameObject(x.info.Resource, x.info.Namespace, x.info.Name))
	if c.Lag {
		watches := Match{User: x.info.User, Resource: withoutSubresource(x.info.Resource)}
		lag := h.activate(Fault{Effect: HoldEvents, On: watches}, 0)
		c.lag = lag
		c.lagTimer = time.AfterFunc(lagPause, func() {
			h.faults.mu.Lock()
			defer h.faults.mu.Unlock()
			h.deactivate(lag)
		})
	}
	return x.crash
}

// afterRequest returns the effect of the crash that hit a request, if one did. Other requests move the lag on.
func (h *Harness) afterRequest(x *request) Effect {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	c := h.crash
	if x.crash != "" || c == nil || c.lag == nil || x.info.User != c.At.User {
		return x.crash
	}
	c.lagRequests++
	isRetry := isWrite(x.info.Verb) && withoutSubresource(x.info.Resource) == c.lag.On.Resource
	if isRetry || c.lagRequests >= maxLagRequests {
		h.deactivate(c.lag)
	} else {
		c.lagTimer.Reset(lagPause)
	}
	return ""
}

// endLag lets the events through. It reports true the first time that it is called after a lag began.
func (h *Harness) endLag() bool {
	h.faults.mu.Lock()
	defer h.faults.mu.Unlock()
	c := h.crash
	if c == nil || c.lag == nil {
		return false
	}
	h.deactivate(c.lag)
	c.lagTimer.Stop()
	c.lag = nil
	return true
}
