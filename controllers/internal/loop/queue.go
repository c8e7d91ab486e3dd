package loop

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

const (
	// atOnce is how many steps of a queue, or calls of [Each], run together, so that their writes share commits.
	atOnce = 16

	firstRetry, slowestRetry  = 5 * time.Millisecond, time.Minute
	restPerChild, longestRest = 200 * time.Microsecond, time.Second
)

// Queue runs a step for each key that is added. A key that is added many times is run once, and never twice at
// the same time. A step that fails is run again, with growing pauses.
type Queue[K comparable] struct {
	mgr     *Manager
	name    string
	step    func(context.Context, K) error
	keys    *workqueue.Typed[K]
	backoff workqueue.TypedRateLimiter[K]

	// Timers stand in for workqueue's delaying queue, whose goroutine ticks when idle and cannot be waited for.
	mu     sync.Mutex
	alarms map[K]alarm
	rests  map[K]time.Duration
}

type alarm struct {
	at    time.Time
	timer *time.Timer
}

// NewQueue adds a queue to the manager, during set-up. Steps for different keys run concurrently.
func NewQueue[K comparable](mgr *Manager, name string, step func(context.Context, K) error) *Queue[K] {
	q := &Queue[K]{
		mgr: mgr, name: name, step: step, keys: workqueue.NewTyped[K](),
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[K](firstRetry, slowestRetry),
		alarms:  map[K]alarm{}, rests: map[K]time.Duration{},
	}
	mgr.Go(q.run)
	mgr.Go(func(ctx context.Context) {
		<-ctx.Done()
		q.keys.ShutDown()
	})
	return q
}

// Add asks for a step.
func (q *Queue[K]) Add(key K) { q.keys.Add(key) }

// AddAfter asks for a step after a delay. Only a key's earliest request is kept, so a step asks anew each time.
func (q *Queue[K]) AddAfter(key K, delay time.Duration) {
	at := time.Now().Add(delay)
	q.mu.Lock()
	defer q.mu.Unlock()
	if set, ok := q.alarms[key]; ok && (!set.at.After(at) || !set.timer.Stop()) {
		return
	}
	q.alarms[key] = alarm{at, time.AfterFunc(delay, func() {
		q.mu.Lock()
		delete(q.alarms, key)
		q.mu.Unlock()
		q.Add(key)
	})}
}

// Throttle is for a step that looks at many objects. It holds back the key's next step for a time that grows
// with their number, so that changes to them are dealt with together and the cost per object stays level.
func (q *Queue[K]) Throttle(key K, objects int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.rests[key] = min(time.Duration(objects)*restPerChild, longestRest)
}

// run starts a goroutine for each step, so that an idle queue holds no workers.
func (q *Queue[K]) run(ctx context.Context) {
	var steps sync.WaitGroup
	slots := make(chan struct{}, atOnce)
	for {
		slots <- struct{}{}
		key, stopped := q.keys.Get()
		if stopped || ctx.Err() != nil {
			break
		}
		steps.Go(func() {
			defer q.keys.Done(key)
			q.finish(ctx, key, q.attempt(ctx, key))
			<-slots
			if rest := q.takeRest(key); rest > 0 {
				sysutil.Sleep(ctx, rest)
			}
		})
	}
	steps.Wait()
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, set := range q.alarms {
		set.timer.Stop()
	}
}

func (q *Queue[K]) takeRest(key K) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	rest := q.rests[key]
	delete(q.rests, key)
	return rest
}

func (q *Queue[K]) attempt(ctx context.Context, key K) (err error) {
	defer catchPanic(&err)
	if err := q.mgr.reflectors.WaitForSync(ctx); err != nil {
		return err
	}
	return q.step(ctx, key)
}

// catchPanic keeps one odd object from taking the server down.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}

func (q *Queue[K]) finish(ctx context.Context, key K, err error) {
	if err == nil || ctx.Err() != nil {
		q.backoff.Forget(key)
		return
	}
	level := zap.WarnLevel
	if IsRace(err) || q.backoff.NumRequeues(key) > 0 {
		level = zap.DebugLevel
	}
	q.mgr.Log.Log(level, "a controller will try again", zap.String("controller", q.name), zap.Any("key", key), zap.Error(err))
	q.AddAfter(key, q.backoff.When(key))
}

// IsRace reports whether an error means only that someone else's write came first.
func IsRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(err) ||
		apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Each calls a function for all items, several at a time, and returns the first error after all are done.
func Each[T any](items []T, do func(T) error) error {
	var calls errgroup.Group
	calls.SetLimit(atOnce)
	for _, item := range items {
		calls.Go(func() (err error) {
			defer catchPanic(&err)
			return do(item)
		})
	}
	return calls.Wait()
}
