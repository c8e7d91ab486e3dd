package loop

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	// maxWorkers is how many syncs of a queue, or calls of [Each], run together, so that their writes share commits.
	maxWorkers = 16

	minBackoff, maxBackoff         = 5 * time.Millisecond, time.Minute
	throttlePerObject, maxThrottle = 200 * time.Microsecond, time.Second
)

// writeStack is about the stack that a write needs.
type writeStack [24 << 10]byte

// Queue is a work queue with its workers. A key that is added many times is synced once, and never twice at the
// same time. A sync that fails is retried with exponential backoff.
type Queue[K comparable] struct {
	mgr  *Manager
	name string
	sync func(context.Context, K) error

	mu      sync.Mutex
	ctx     context.Context // nil until the manager runs
	items   map[K]*item
	ready   []K
	workers int
	running sync.WaitGroup
}

// item is the state of a key. It is dropped when all of it is zero.
type item struct {
	dirty      bool // a sync is due
	processing bool // a sync, or the throttling after it, is under way
	throttle   time.Duration
	timer      *time.Timer
	timerAt    time.Time
	failures   int
	failedAt   int64 // the store's revision when the last failed sync began
}

// NewQueue adds a queue to the manager, during set-up. Syncs of different keys run concurrently.
func NewQueue[K comparable](mgr *Manager, name string, sync func(context.Context, K) error) *Queue[K] {
	who := mgr.User
	return newQueue(mgr, name, func(ctx context.Context, key K) error {
		if err := mgr.reflectors.WaitForSync(ctx); err != nil {
			return err
		}
		return sync(WithUser(ctx, who), key)
	})
}

// newQueue is for syncs that read no cache.
func newQueue[K comparable](mgr *Manager, name string, sync func(context.Context, K) error) *Queue[K] {
	q := &Queue[K]{mgr: mgr, name: name, sync: sync, items: map[K]*item{}}
	mgr.retries = append(mgr.retries, q.retryFailedBefore)
	mgr.Go(q.run)
	return q
}

// Add asks for a sync.
func (q *Queue[K]) Add(key K) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add(key)
}

// AddAfter asks for a sync after a delay. Only a key's earliest request is kept, so a sync asks anew each time.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.addAfter(key, delay)
}

// Throttle is for a sync that visits many objects. It delays the key's next sync by a time that grows with their
// number, so that their changes are handled in batches and the cost per object stays level.
func (q *Queue[K]) Throttle(key K, objects int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if it := q.items[key]; it != nil && it.processing {
		it.throttle = min(time.Duration(objects)*throttlePerObject, maxThrottle)
	}
}

func (q *Queue[K]) item(key K) *item {
	if q.items[key] == nil {
		q.items[key] = &item{}
	}
	return q.items[key]
}

func (q *Queue[K]) add(key K) {
	it := q.item(key)
	if it.dirty {
		return
	}
	it.dirty = true
	q.mgr.pending.add(1)
	if !it.processing {
		q.ready = append(q.ready, key)
		q.startWorkers()
	}
}

func (q *Queue[K]) addAfter(key K, delay time.Duration) {
	if delay <= 0 {
		q.add(key)
		return
	}
	it, at := q.item(key), time.Now().Add(delay)
	if it.timer != nil && (!it.timerAt.After(at) || !it.timer.Stop()) {
		return
	}
	it.timerAt = at
	it.timer = time.AfterFunc(delay, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		it.timer = nil
		q.add(key)
	})
}

// retryFailedBefore cuts short the backoff of the keys whose sync failed without having seen a revision.
func (q *Queue[K]) retryFailedBefore(revision int64) (retried bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for key, it := range q.items {
		if it.failures > 0 && it.failedAt < revision {
			q.add(key)
			retried = true
		}
	}
	return retried
}

func (q *Queue[K]) run(ctx context.Context) {
	q.mu.Lock()
	q.ctx = ctx
	q.startWorkers()
	q.mu.Unlock()

	<-ctx.Done()
	q.mu.Lock() // no worker starts after this
	for _, it := range q.items {
		if it.timer != nil {
			it.timer.Stop()
		}
	}
	q.mu.Unlock()
	q.running.Wait()
}

// startWorkers starts them on demand, so that an idle queue has none.
func (q *Queue[K]) startWorkers() {
	for n := min(len(q.ready), maxWorkers-q.workers); n > 0 && q.ctx != nil && q.ctx.Err() == nil; n-- {
		q.workers++
		q.running.Go(q.work)
	}
}

func (q *Queue[K]) work() {
	sysutil.GrowStack[writeStack]()
	q.mu.Lock()
	defer q.mu.Unlock()
	for len(q.ready) > 0 && q.ctx.Err() == nil {
		key := q.ready[0]
		q.ready = q.ready[1:]
		it := q.items[key]
		it.dirty, it.processing = false, true
		q.mu.Unlock()
		revision := q.mgr.Registry.Store().Revision()
		err := catchPanic(func() error { return q.sync(q.ctx, key) })
		q.mu.Lock()
		q.finish(key, it, revision, err)
		q.mgr.pending.add(-1)
	}
	q.workers--
}

func (q *Queue[K]) finish(key K, it *item, revision int64, err error) {
	if err == nil || q.ctx.Err() != nil {
		it.failures = 0
	} else {
		level := zap.InfoLevel // as when a pod comes before its ServiceAccount
		if IsRace(err) || it.failures > 0 {
			level = zap.DebugLevel
		}
		q.mgr.Log.Log(level, "a controller will try again",
			zap.String("controller", q.name), zap.Any("key", key), zap.Error(err))
		q.addAfter(key, min(minBackoff<<min(it.failures, 20), maxBackoff))
		it.failures++
		it.failedAt = revision
	}
	if it.throttle == 0 {
		q.release(key, it)
		return
	}
	time.AfterFunc(it.throttle, func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.release(key, it)
		q.startWorkers()
	})
}

func (q *Queue[K]) release(key K, it *item) {
	it.processing, it.throttle = false, 0
	if it.dirty {
		q.ready = append(q.ready, key)
	} else if it.timer == nil && it.failures == 0 {
		delete(q.items, key)
	}
}

// catchPanic keeps one odd object from taking the server down.
func catchPanic(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

// IsRace reports whether an error means only that someone else's write came first.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Each calls a function for all items, several at a time, and returns one error, if any, after all are done.
func Each[T any](items []T, do func(T) error) error {
	if len(items) == 1 {
		return catchPanic(func() error { return do(items[0]) })
	}
	var calls errgroup.Group
	var taken atomic.Int64
	// A goroutine for each item would have to grow a stack for each.
	for range min(len(items), maxWorkers) {
		calls.Go(func() (first error) {
			sysutil.GrowStack[writeStack]()
			for i := taken.Add(1); i <= int64(len(items)); i = taken.Add(1) {
				if err := catchPanic(func() error { return do(items[i-1]) }); first == nil {
					first = err
				}
			}
			return first
		})
	}
	return calls.Wait()
}
