package integration

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Few keys for many clients, so that they contend.
const historyClients, historyWatchers, historyKeys = 6, 3, 5

// history is what concurrent clients saw of the ConfigMaps of one namespace. Each write has a value of its own.
type history struct {
	replicas  []typedcorev1.ConfigMapInterface
	began     time.Time
	responses atomic.Int64

	mu         sync.Mutex
	operations []porcupine.Operation
	lists      []listing
	streams    []*stream
}

// keyState is one state of a key. An absent key has no value.
type keyState struct {
	key, value string
	revision   int64
}

func stateOf(object *corev1.ConfigMap) keyState {
	return keyState{object.Name, object.Data["value"], revisionOf(object)}
}

func revisionOf(object interface{ GetResourceVersion() string }) int64 {
	revision, _ := strconv.ParseInt(object.GetResourceVersion(), 10, 64) // zero fails the checks
	return revision
}

// listing is all the pages of a list.
type listing struct {
	revision int64
	items    map[string]keyState
}

// stream is a list, and the events of the watches that went on from it.
type stream struct {
	from   listing
	events []keyState
}

// recordHistory runs clients in a new namespace for as long as meanwhile takes.
func recordHistory(t *testing.T, round int, replicas []*rest.Config, meanwhile func(*history)) *history {
	h, namespace := &history{began: time.Now()}, fmt.Sprint("history-", round)
	for _, config := range replicas {
		client := typedcorev1.NewForConfigOrDie(config)
		h.replicas = append(h.replicas, client.ConfigMaps(namespace))
		untilNoError(t, func() error {
			_, err := client.Namespaces().Patch(t.Context(), namespace, types.ApplyPatchType,
				fmt.Appendf(nil, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", namespace), metav1.PatchOptions{FieldManager: "test"})
			return err
		})
	}

	var clients, watchers sync.WaitGroup
	var caughtUp atomic.Int64
	working, stopWorking := context.WithCancel(t.Context())
	watching, stopWatching := context.WithCancel(t.Context())
	defer func() { stopWorking(); stopWatching(); clients.Wait(); watchers.Wait() }()
	for i := range historyWatchers {
		watchers.Go(func() {
			h.watchUntilTheEnd(watching, randomFor(round, historyClients+i))
			caughtUp.Add(1)
		})
	}
	for i := range historyClients {
		clients.Go(func() {
			random, known := randomFor(round, i), map[string]keyState{}
			for step := 0; working.Err() == nil; step++ {
				h.step(t.Context(), random, fmt.Sprint(i, ".", step), known)
			}
		})
	}
	meanwhile(h)
	stopWorking()
	clients.Wait()
	eventually(t, "every watcher has seen the last write", func() bool {
		end := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "end"}, Data: map[string]string{"value": "end"}}
		_, _ = h.replicas[0].Create(t.Context(), end, metav1.CreateOptions{}) // tried again until it is seen
		return caughtUp.Load() == historyWatchers
	})
	return h
}

// await waits for so many more responses.
func (h *history) await(t *testing.T, responses int64) {
	goal := h.responses.Load() + responses
	eventually(t, "the clients have made progress", func() bool { return h.responses.Load() >= goal })
}

func (h *history) now() int64 { return int64(time.Since(h.began)) }

func (h *history) anyReplica(random *rand.Rand) typedcorev1.ConfigMapInterface {
	return h.replicas[random.IntN(len(h.replicas))]
}

// step makes one request. known is what this client last saw of each key.
func (h *history) step(ctx context.Context, random *rand.Rand, value string, known map[string]keyState) {
	verbs := []string{"create", "create", "update", "update", "patch", "patch", "delete", "get", "get", "list"}
	in := request{verb: verbs[random.IntN(len(verbs))], key: fmt.Sprint("k", random.IntN(historyKeys)), value: value}
	sent := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: in.key}, Data: map[string]string{"value": value}}
	client, call := h.anyReplica(random), h.now()
	var got *corev1.ConfigMap
	var err error
	switch last, isKnown := known[in.key]; {
	case in.verb == "list":
		_, _ = h.list(ctx, random)
		return
	case in.verb == "create":
		got, err = client.Create(ctx, sent, metav1.CreateOptions{})
	case in.verb == "update" && isKnown:
		in.expected, sent.ResourceVersion = last.value, fmt.Sprint(last.revision)
		got, err = client.Update(ctx, sent, metav1.UpdateOptions{})
	case in.verb == "patch":
		got, err = client.Patch(ctx, in.key, types.MergePatchType, fmt.Appendf(nil, `{"data":{"value":%q}}`, value), metav1.PatchOptions{})
	case in.verb == "delete":
		in.value, err = "", client.Delete(ctx, in.key, metav1.DeleteOptions{})
	default:
		in.verb = "get"
		got, err = client.Get(ctx, in.key, metav1.GetOptions{})
	}

	out, end := outcome{refusal: apierrors.ReasonForError(err)}, h.now()
	switch {
	case err == nil && got != nil:
		out.keyState = stateOf(got)
		known[in.key] = out.keyState
	case err == nil, apierrors.IsNotFound(err), apierrors.IsAlreadyExists(err), apierrors.IsConflict(err):
	case in.verb != "get" && mayHaveHappened(err):
		out, end = outcome{unknown: true}, math.MaxInt64
	default:
		backOff()
		return
	}
	h.responses.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.operations = append(h.operations, porcupine.Operation{Input: in, Output: out, Call: call, Return: end})
}

// list reads each page from any replica, and records the whole as a read of every key during the first page.
func (h *history) list(ctx context.Context, random *rand.Rand) (listing, error) {
	all, options := listing{items: map[string]keyState{}}, metav1.ListOptions{Limit: 2}
	call, end := h.now(), int64(0)
	for end == 0 || options.Continue != "" {
		page, err := h.anyReplica(random).List(ctx, options)
		if err != nil {
			backOff()
			return all, err
		}
		if options.Continue = page.Continue; end == 0 {
			end, all.revision = h.now(), revisionOf(page)
		}
		for _, item := range page.Items {
			all.items[item.Name] = stateOf(&item)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lists = append(h.lists, all)
	for i := range historyKeys {
		key := fmt.Sprint("k", i)
		out := outcome{keyState: all.items[key]}
		if out.value == "" {
			out.refusal = metav1.StatusReasonNotFound
		}
		h.operations = append(h.operations, porcupine.Operation{Input: request{verb: "get", key: key}, Output: out, Call: call, Return: end})
	}
	return all, nil
}

// watchUntilTheEnd does as an informer does, but breaks off often to resume on any replica.
func (h *history) watchUntilTheEnd(ctx context.Context, random *rand.Rand) {
	for ended := false; !ended && ctx.Err() == nil; {
		from, err := h.list(ctx, random)
		if err != nil {
			continue
		}
		s := &stream{from: from}
		h.mu.Lock()
		h.streams = append(h.streams, s)
		h.mu.Unlock()
		for !ended && !apierrors.IsResourceExpired(err) && ctx.Err() == nil {
			if ended, err = s.resume(ctx, h.anyReplica(random), 1+random.IntN(60)); err != nil {
				backOff()
			}
		}
	}
}

func (s *stream) reached() int64 {
	if len(s.events) == 0 {
		return s.from.revision
	}
	return s.events[len(s.events)-1].revision
}

// resume takes up to so many events, and reports whether one of them marked the end of the history.
func (s *stream) resume(ctx context.Context, client typedcorev1.ConfigMapInterface, count int) (ended bool, err error) {
	changes, err := client.Watch(ctx, metav1.ListOptions{ResourceVersion: fmt.Sprint(s.reached())})
	if err != nil {
		return false, err
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		object, ok := event.Object.(*corev1.ConfigMap)
		if !ok {
			return false, apierrors.FromObject(event.Object)
		}
		seen := stateOf(object)
		if event.Type == watch.Deleted {
			seen.value = ""
		}
		s.events = append(s.events, seen)
		if count--; count == 0 || object.GenerateName != "" {
			return object.GenerateName != "", nil
		}
	}
	return false, nil
}
