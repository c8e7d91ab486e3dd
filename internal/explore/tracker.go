package explore

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/cluster/route"
	"github.com/mini-apiserver/mini-apiserver/internal/explore/oracle"
	"github.com/mini-apiserver/mini-apiserver/internal/harness"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// checkpoint is a state from which a run can start. It never changes.
type checkpoint struct {
	snapshot storage.Snapshot
	time     time.Time
	authors  map[storage.Key]oracle.Author
	// locks are the Leases and other objects by which the controller has taken the lead.
	locks map[storage.Key]bool
	state oracle.State
}

func (c *checkpoint) hasWebhooks() bool {
	return slices.ContainsFunc(c.snapshot.Records, func(record *storage.Record) bool {
		if strings.HasPrefix(record.Resource, "customresourcedefinitions") {
			return gjson.GetBytes(record.Value, "spec.conversion.webhook").Exists()
		}
		return strings.HasSuffix(record.Resource, "webhookconfigurations.admissionregistration.k8s.io")
	})
}

// origin says whose request a context belongs to. Without one it is a built-in controller's.
type origin struct {
	author oracle.Author
	route  *route.Route
	// beforeCommit, if set, is called before each commit of the request.
	beforeCommit func()
	// hasFineTime is set if the request has stored a time with parts of a second.
	hasFineTime bool
}

func (o *origin) isDelete() bool {
	return o.route.Verb == "delete" || o.route.Verb == "deletecollection"
}

// fineTime matches such a time as text, or as a number since 1970.
var fineTime = regexp.MustCompile(`\d\d:\d\d:\d\d\.\d|[":]\d{12,19}[",}]`)

type originKey struct{}

// activity is what has happened since a step began.
type activity struct {
	// changed has the resources that anyone changed. The controller created or updated those of written,
	// and deleted those of deletions.
	changed   map[string]bool
	written   map[storage.Key]bool
	deletions []deletion
}

// deletion is a delete by the controller, with the cluster as it was just before.
type deletion struct {
	key    storage.Key
	before storage.Snapshot
}

// tracker is the interceptor of a run: a harness that also notes who changes what.
type tracker struct {
	harness.Harness
	traffic     *traffic
	store       *storage.Store
	onForbidden func(message string)

	mu       sync.Mutex
	authors  map[storage.Key]oracle.Author
	locks    map[storage.Key]bool
	activity activity
}

func newTracker(from *checkpoint) *tracker {
	t := &tracker{traffic: newTraffic(), authors: maps.Clone(from.authors), locks: maps.Clone(from.locks)}
	t.takeActivity()
	return t
}

func (t *tracker) Begin(store *storage.Store) {
	t.store = store
	t.Harness.Begin(store)
}

func (t *tracker) Intercept(
	ctx context.Context, call registry.Call, next func(context.Context) registry.Result,
) registry.Result {
	result := t.Harness.Intercept(ctx, call, next)
	if t.onForbidden != nil && apierrors.IsForbidden(result.Err) {
		t.onForbidden(result.Err.Error())
	}
	// A virtual clock stands still during a pass, which would hide the loop of one that stamps the time each time.
	// Other writes take no time, since a sleep can stop that clock for good if the controller holds a mutex.
	if from, found := ctx.Value(originKey{}).(*origin); found && from.hasFineTime {
		from.hasFineTime = false
		time.Sleep(time.Millisecond)
	}
	return result
}

// Commit holds the lock throughout, so that a checkpoint never has an object without its author.
func (t *tracker) Commit(ctx context.Context, txn storage.Txn, next func() (int64, error)) (int64, error) {
	from, found := ctx.Value(originKey{}).(*origin)
	if !found {
		from = &origin{author: oracle.BuiltIn}
	}
	return t.Harness.Commit(ctx, txn, func() (int64, error) {
		if from.beforeCommit != nil {
			from.beforeCommit()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		old := map[storage.Key]*storage.Record{}
		for key := range txn.Write {
			old[key] = t.store.Get(key)
		}
		var before storage.Snapshot
		isDelete := from.author == oracle.Controller && from.isDelete()
		if isDelete {
			before = t.store.Snapshot()
		}
		revision, err := next()
		if err != nil {
			return revision, err
		}
		for key, value := range txn.Write {
			t.noteWrite(from, key, old[key] == nil, value)
			if isDelete && key.Resource == from.route.Resource.GroupResource().String() && !oracle.IsNoise(key.Resource) {
				t.activity.deletions = append(t.activity.deletions, deletion{key, before})
			}
		}
		return revision, nil
	})
}

// noteWrite needs the lock.
func (t *tracker) noteWrite(from *origin, key storage.Key, isNew bool, value []byte) {
	if isNew {
		t.authors[key] = from.author
	}
	if from.author == oracle.Controller && oracle.IsLock(key, value) {
		t.locks[key] = true
		return
	}
	if oracle.IsNoise(key.Resource) {
		return
	}
	t.activity.changed[key.Resource] = true
	if from.author != oracle.Controller {
		t.traffic.noteOtherWrite()
		return
	}
	if !from.isDelete() {
		t.activity.written[key] = true
	}
	from.hasFineTime = fineTime.Match(value)
	t.traffic.noteChange(key, value, t.store.Count("pods", ""))
}

// takeActivity returns what has happened, and begins anew.
func (t *tracker) takeActivity() activity {
	t.mu.Lock()
	defer t.mu.Unlock()
	past := t.activity
	t.activity = activity{changed: map[string]bool{}, written: map[storage.Key]bool{}}
	return past
}

func (t *tracker) checkpoint() *checkpoint {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &checkpoint{
		snapshot: t.store.Snapshot(), time: time.Now(), authors: maps.Clone(t.authors), locks: maps.Clone(t.locks),
	}
	c.state = oracle.NewState(c.snapshot, c.authors)
	return c
}
