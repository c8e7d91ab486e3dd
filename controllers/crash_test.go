package controllers_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/controllers/internal/controllertest"
	"github.com/mini-apiserver/mini-apiserver/registry"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

var crashSeeds = flag.Int("crash-seeds", 0, "run the long form of the crash test, with this many seeds")

// crashPoint is the store as a crash right after one commit leaves it.
type crashPoint struct {
	snapshot storage.Snapshot
	// actions is how many of the client's actions have begun to take effect. It does not repeat those.
	actions int
	commit  string
}

// crashRecorder is a backend that keeps a crash point for each commit.
type crashRecorder struct {
	storage.Backend
	mu      sync.Mutex
	store   *storage.Store // nil until the recording starts
	actions int
	points  []crashPoint
}

type actionNumber struct{}

func isEvent(key storage.Key) bool { return key.Resource == "events" || key.Resource == "_eventwrites" }

func (r *crashRecorder) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	revision, err := r.Backend.Commit(ctx, txn)
	if number, ok := ctx.Value(actionNumber{}).(int); ok && err == nil {
		r.actions = number + 1
	}
	var keys []string
	for key := range txn.Write {
		if !isEvent(key) { // nothing reads them
			keys = append(keys, fmt.Sprint(key))
		}
	}
	if err == nil && r.store != nil && len(keys) > 0 {
		r.points = append(r.points, crashPoint{r.store.Snapshot(), r.actions, strings.Join(keys, " ")})
	}
	return revision, err
}

// record returns the crash points since its last call, and goes on to record a store, which may be nil.
func (r *crashRecorder) record(store *storage.Store) []crashPoint {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.store = store
	return r.points
}

// action is a client's delete with a policy, or else its patch.
type action struct {
	namespace, path string
	policy          metav1.DeletionPropagation
	patch           string
}

// createBusyCluster makes objects in proportion to size, and returns what is to be done to them.
func createBusyCluster(f *controllertest.Fixture, size int) []action {
	const template = `selector: {matchLabels: {app: %[1]s}}, replicas: %[2]d,
		template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: c, image: a}]}}`
	const newImage = "{spec: {template: {spec: {containers: [{name: c, image: b}]}}}}"
	f.Create("customresourcedefinitions", controllertest.WidgetCRD)
	f.Create("widgets", "{apiVersion: example.com/v1, kind: Widget, metadata: {name: owner}}")
	f.Create("secrets", "{metadata: {name: orphaning}}")
	for i := range size {
		f.Create("configmaps", "{metadata: {name: of-widget-%d, %s}}", i, f.OwnedBy("widgets/owner"))
		f.Create("configmaps", "{metadata: {name: orphan-%d, %s}}", i, f.OwnedBy("secrets/orphaning"))
	}
	f.Create("resourcequotas", "{metadata: {name: a}, spec: {hard: {pods: 99}}}")
	f.Create("resourcequotas", "{metadata: {name: b}, spec: {hard: {count/pods: 99, configmaps: 99}}}")
	f.Create("services", "{metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")
	f.Create("deployments", "{metadata: {name: web}, spec: {"+template+"}}", "web", size)
	f.Create("replicasets", "{metadata: {name: foreground}, spec: {"+template+"}}", "foreground", size)
	f.CreatePod("unscheduled", "none", "", "schedulerName: none")
	if size > 1 {
		f.Create("statefulsets", "{metadata: {name: db}, spec: {"+template+"}}", "db", size)
	}

	f.Create("namespaces", "{metadata: {name: doomed}}")
	f.Namespace = "doomed"
	f.Create("persistentvolumeclaims", "{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}")
	for i := range size {
		f.CreatePod(fmt.Sprint("p", i), "doomed", "", "volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]")
	}
	f.Sleep(time.Second)
	actions := []action{
		{namespace: "default", path: "deployments/web", patch: newImage},
		{namespace: "default", path: "replicasets/foreground", policy: metav1.DeletePropagationForeground},
		{namespace: "default", path: "secrets/orphaning", policy: metav1.DeletePropagationOrphan},
		{namespace: "default", path: "pods/unscheduled", policy: metav1.DeletePropagationBackground},
		{path: "namespaces/doomed", policy: metav1.DeletePropagationBackground},
		{path: "customresourcedefinitions/widgets.example.com", policy: metav1.DeletePropagationBackground},
	}
	if size > 1 {
		actions = append(actions, action{namespace: "default", path: "statefulsets/db", patch: newImage})
	}
	return actions
}

// finish does the actions from one on, without waiting between them, and returns the state that they lead to.
func finish(f *controllertest.Fixture, actions []action, from int) []string {
	for i := from; i < len(actions); i++ {
		a, ctx := actions[i], context.WithValue(f.Context(), actionNumber{}, i)
		f.Namespace = a.namespace
		var err error
		if a.patch != "" {
			_, err = f.Registry.Patch(ctx, f.Request(a.path), f.Body("application/merge-patch+json", "%s", a.patch), metav1.PatchOptions{})
		} else {
			_, err = f.Registry.Delete(ctx, f.Request(a.path), metav1.DeleteOptions{PropagationPolicy: &a.policy})
		}
		f.Check(err)
	}
	f.Check(f.Manager.Settle(f.Context()))
	f.Sleep(2 * time.Second)
	f.Check(f.Manager.Settle(f.Context()))

	// Generated names, uids, addresses and times differ from run to run.
	const compared = `[metadata.deletionTimestamp,metadata.finalizers,metadata.ownerReferences.#.name,spec.replicas,` +
		`spec.containers.0.image,status.phase,status.replicas,status.readyReplicas,status.updatedReplicas,status.used,` +
		`subsets.0.addresses.#,endpoints.#]`
	var state []string
	for _, record := range f.Registry.Store().Snapshot().Records {
		if isEvent(record.Key) {
			continue
		}
		name := record.Name
		if prefix := gjson.GetBytes(record.Value, "metadata.generateName"); prefix.Exists() {
			name = prefix.Str
		}
		state = append(state, fmt.Sprint(record.Resource, " ", record.Namespace, "/", name, gjson.GetBytes(record.Value, compared).Raw))
	}
	slices.Sort(state)
	return state
}

func TestACrashAfterAnyCommitChangesNoOutcome(t *testing.T) {
	for seed := range max(*crashSeeds, 1) {
		random, size := rand.New(rand.NewPCG(uint64(seed), 0)), 1
		if *crashSeeds > 0 {
			size = 2 + random.IntN(3)
		}
		var actions []action
		var points []crashPoint
		var want []string
		recorder := &crashRecorder{Backend: storage.NewMemory(storage.Snapshot{})}
		controllertest.RunWith(t, "all", registry.Options{Backend: recorder, Seed: uint64(seed + 1)}, func(f *controllertest.Fixture) {
			f.RestartWithNodes(1)
			actions = createBusyCluster(f, size)
			random.Shuffle(len(actions), func(i, j int) { actions[i], actions[j] = actions[j], actions[i] })
			recorder.record(f.Registry.Store())
			want = finish(f, actions, 0)
			points = recorder.record(nil)
		})
		for _, line := range want {
			if strings.Contains(line, "doomed") || strings.Contains(line, "widget") || strings.Contains(line, "foreground") {
				t.Fatalf("seed %d: the undisturbed run left %s", seed, line)
			}
		}
		t.Logf("seed %d: %d crash points", seed, len(points))
		for i, point := range points {
			options := registry.Options{Backend: storage.NewMemory(point.snapshot)}
			controllertest.RunWith(t, "all", options, func(f *controllertest.Fixture) {
				if diff := cmp.Diff(want, finish(f, actions, point.actions)); diff != "" {
					f.Fatalf("seed %d: after a crash at commit %d, of %s (-want +got):\n%s", seed, i, point.commit, diff)
				}
			})
		}
	}
}
