package harness

import (
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// BuiltIn is the user of the built-in controllers' writes, and of the changes that the server itself makes.
const BuiltIn = "system:mini-apiserver"

// The record keeps the latest entries within these bounds.
const (
	maxEntries = 100_000
	maxBytes   = 64 << 20
)

// Entry is a request, or a change to an object.
type Entry struct {
	Time time.Time `json:"time"`
	User string    `json:"user"`
	// Agent is the client's User-Agent, up to its first slash.
	Agent string `json:"agent,omitempty"`
	// Verb is create, update or delete for a change, whichever request made it.
	Verb string `json:"verb"`
	// Resource has the group and, for a request, the subresource: "deployments.apps/scale".
	Resource  string `json:"resource"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`

	// Code is the status of a request's response, even if that was lost. It is zero until there is one.
	Code int `json:"code,omitempty"`
	// Fault is the effect that hit a request.
	Fault Effect `json:"fault,omitempty"`

	// ResourceVersion is that of a change.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Diff has a line for each field that an update changed, such as `spec.replicas: 1 -> 2`. It hides a Secret's values.
	Diff []string `json:"diff,omitempty"`
}

type entryKind int

const (
	requestEntry entryKind = iota
	changeEntry
	// noteEntry says what a fault did to an open watch or, without a user, to the controller.
	noteEntry
)

// entry is an [Entry] with what the reports need.
type entry struct {
	Entry
	kind entryKind
	// changed is set on a request that made a change.
	changed bool
	// cause is the request that made a change, if one did.
	cause *entry
	// before and after are the stored values around an update. The diff is worked out only for those who ask.
	before, after []byte
	note          string
}

// record is what has happened on a server, in order.
type record struct {
	mu      sync.Mutex
	start   time.Time
	entries []*entry
	bytes   int
	// dropped counts the entries that are no longer kept, so that an entry's position never changes.
	dropped int
	// permissions outlive the entries that they come from.
	permissions map[permission]bool
	// grown is closed by the next entry. It is nil if nobody waits.
	grown chan struct{}
}

// Restart drops the entries so far, and counts time from now.
func (r *record) Restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.dropped += len(r.entries)
	r.start, r.entries, r.bytes = time.Now(), nil, 0
}

// Note adds a line of the caller's own to the timeline.
func (r *record) Note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(&entry{kind: noteEntry, note: text})
}

func (r *record) clear() {
	r.Restart()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.permissions = map[permission]bool{}
}

// add needs the lock.
func (r *record) add(e *entry) {
	e.Time = time.Now()
	r.entries = append(r.entries, e)
	r.bytes += e.size()
	for len(r.entries) > maxEntries || r.bytes > maxBytes {
		r.bytes -= r.entries[0].size()
		r.entries[0], r.entries = nil, r.entries[1:]
		r.dropped++
	}
	if r.grown != nil {
		close(r.grown)
		r.grown = nil
	}
}

// size leaves out the value before, which is the value after of an earlier entry.
func (e *entry) size() int { return len(e.after) + len(e.Name) }

func (r *record) setFault(x *request, effect Effect) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.logged.Fault = effect
}

func (r *record) addRequest(x *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.logged = &entry{Entry: x.info, kind: requestEntry}
	r.add(x.logged)
	r.permissions[permissionOf(x, x.info.Verb)] = true
	if x.initialEvents { // where a cluster refuses such a watch, the client lists
		r.permissions[permissionOf(x, "list")] = true
	}
}

func (r *record) setCode(x *request, code int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	x.logged.Code = code
	if code == http.StatusCreated { // an apply or an update may create too
		r.permissions[permissionOf(x, "create")] = true
	}
}

func (r *record) addNote(x *request, note string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(&entry{Entry: x.info, kind: noteEntry, note: note})
}

// newChange returns nil for a key that holds no API object, such as an allocated address or a signing key.
func newChange(key storage.Key, old *storage.Record, value []byte) *entry {
	e := &entry{kind: changeEntry, Entry: Entry{User: BuiltIn, Resource: key.Resource, Namespace: key.Namespace, Name: key.Name}}
	switch {
	case old == nil:
		e.Verb = "create"
	case value == nil:
		e.Verb, value = "delete", old.Value
	default:
		e.Verb, e.before, e.after = "update", old.Value, value
	}
	if !gjson.GetBytes(value, "metadata.uid").Exists() {
		return nil
	}
	return e
}

func (r *record) addChange(e *entry, revision int64, x *request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	e.ResourceVersion = strconv.FormatInt(revision, 10)
	if x != nil {
		e.User, e.Agent, e.cause = x.info.User, x.info.Agent, x.logged
		x.logged.changed = true
	}
	r.add(e)
}

// Requests returns the requests that match, oldest first.
func (r *record) Requests(m Match) []Entry {
	return r.pick(func(e *entry) bool { return e.kind == requestEntry && m.matchesRequest(&e.Entry) })
}

// Changes returns the changes that match, oldest first.
func (r *record) Changes(m Match) []Entry {
	return r.pick(func(e *entry) bool { return e.kind == changeEntry && m.matches(&e.Entry) })
}

func (r *record) pick(wanted func(*entry) bool) []Entry {
	r.mu.Lock()
	defer r.mu.Unlock()
	picked := []Entry{}
	for _, e := range r.entries {
		if wanted(e) {
			picked = append(picked, e.Entry)
			picked[len(picked)-1].Diff = e.diff()
		}
	}
	return picked
}

// isHeartbeat reports an entry about a Lease. Leaders and nodes renew theirs for as long as they live.
func (e *entry) isHeartbeat() bool { return e.Resource == "leases.coordination.k8s.io" }

func (e *entry) isEvent() bool {
	return slices.Contains([]string{"events", "events.events.k8s.io"}, e.Resource)
}
