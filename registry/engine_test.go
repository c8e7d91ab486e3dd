package registry_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidwall/gjson"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const (
	someMaps = "v1 configmaps default"
	someMap  = someMaps + "/a"
)

func (r result) version() string {
	r.t.Helper()
	return r.ok().Get("metadata.resourceVersion").Str
}

// expectEvents reads a watch, and compares each event as "TYPE name resourceVersion".
func (a api) expectEvents(w *registry.Watch, want ...string) (last gjson.Result) {
	a.t.Helper()
	var got []string
	for len(got) < len(want) {
		events, err := w.Next(a.t.Context())
		if err != nil {
			a.t.Fatal(err)
		}
		for _, event := range events {
			last = gjson.ParseBytes(event.Object.AppendJSON(nil))
			got = append(got, fmt.Sprint(event.Type, " ", last.Get("metadata.name"), " ", last.Get("metadata.resourceVersion")))
		}
	}
	if !slices.Equal(got, want) {
		a.t.Errorf("events are %q, want %q", got, want)
	}
	return last
}

func (a api) follow(path string, options metav1.ListOptions) *registry.Watch {
	a.t.Helper()
	w, err := a.Watch(a.t.Context(), a.request(path), options)
	if err != nil {
		a.t.Fatal(err)
	}
	a.t.Cleanup(w.Stop)
	return w
}

func TestAStaleWriteConflictsAndAnIdleOneWakesNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		const applied = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {}}, data: {k: v}}"
		first := a.apply(someMap, "me", applied)
		w := a.follow(someMaps, metav1.ListOptions{ResourceVersion: first.version()})

		time.Sleep(time.Minute) // simulated, so that a new field manager time would show
		a.apply(someMap, "me", applied).has("metadata.resourceVersion", first.version())
		a.update(someMap, first.Raw).has("metadata.resourceVersion", first.version())
		a.patch(someMap, types.MergePatchType, `{"data":{"k":"x"}}`, metav1.PatchOptions{DryRun: []string{"All"}}).has("data.k", "x")

		second := a.merge(someMap, `{"data":{"k":"w"}}`)
		a.update(someMap, first.Raw).fails(409, "the object has been modified")
		a.apply(someMap, "me", applied).fails(409, `conflict with "test"`)
		a.expectEvents(w, "MODIFIED a "+second.version())
	})
}

func TestConcurrentPatchesAllLand(t *testing.T) {
	a := openFile(t, filepath.Join(t.TempDir(), "data.db"), registry.Options{})
	a.create(someMaps, "metadata: {name: a}").ok()
	var writers sync.WaitGroup
	for i := range 16 {
		writers.Go(func() {
			if err := a.merge(someMap, fmt.Sprintf(`{"data":{"k%d":"v"}}`, i)).err; err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	a.get(someMap).has("data|@keys|#", "16")
}

func TestGeneratedNamesFit(t *testing.T) {
	name := open(t, registry.Options{}).create(someMaps, "metadata: {generateName: "+strings.Repeat("x", 70)+"}").ok().Get("metadata.name").Str
	if len(name) != 63 || strings.HasSuffix(name, "xxxxx") {
		t.Errorf("the name is %s", name)
	}
}

func TestFinalizersAndPropagation(t *testing.T) {
	a := open(t, registry.Options{})
	a.create(someMaps, "metadata: {name: a, finalizers: [example.test/hold]}").ok()
	a.delete(someMap, *metav1.NewRVDeletionPrecondition("1")).fails(409)
	a.delete(someMap, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)}).
		has("metadata.finalizers", `["example.test/hold","orphan"]`).has("metadata.deletionGracePeriodSeconds", "0")
	a.delete(someMap, metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationBackground)}).
		has("metadata.finalizers", `["example.test/hold"]`)
	a.create(someMaps, "metadata: {name: a}").fails(409, "object is being deleted")
	a.merge(someMap, `{"metadata":{"finalizers":["example.test/hold","example.test/more"]}}`).fails(422)
	a.merge(someMap, `{"metadata":{"finalizers":null}}`).ok()
	a.get(someMap).fails(404)
}

func TestPagesAreOneSnapshotUntilARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "data.db")
	a := openFile(t, file, registry.Options{})
	for _, name := range []string{"c", "a", "b"} {
		a.create(someMaps, "metadata: {name: "+name+"}").ok()
	}
	page, err := a.List(t.Context(), a.request(someMaps), metav1.ListOptions{Limit: 1})
	if err != nil || ptr.Deref(page.Meta.RemainingItemCount, 0) != 2 {
		t.Fatalf("%+v, %v", page, err)
	}
	a.delete(someMaps+"/b", metav1.DeleteOptions{}).ok()
	a.create(someMaps, "metadata: {name: d}").ok()
	if rest := a.names(someMaps, metav1.ListOptions{Continue: page.Meta.Continue}); !slices.Equal(rest, []string{"b", "c"}) {
		t.Errorf("the rest is %v", rest)
	}

	if err := a.Close(); err != nil {
		t.Fatal(err)
	}
	a = openFile(t, file, registry.Options{})
	_, err = a.List(t.Context(), a.request(someMaps), metav1.ListOptions{Continue: page.Meta.Continue})
	if !apierrors.IsResourceExpired(err) {
		t.Fatalf("an old token: %v", err)
	}
	if rest := a.names(someMaps, metav1.ListOptions{Continue: err.(apierrors.APIStatus).Status().Continue}); !slices.Equal(rest, []string{"c", "d"}) { //nolint:errorlint // it is not wrapped
		t.Errorf("the rest as it is now is %v", rest)
	}
	if _, err := a.follow(someMaps, metav1.ListOptions{ResourceVersion: page.Meta.ResourceVersion}).Next(t.Context()); !apierrors.IsResourceExpired(err) {
		t.Errorf("an old watch: %v", err)
	}
}

func TestAVersionFromTheFutureIsNotServedCurrentData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		_, err := a.List(t.Context(), a.request(someMaps), metav1.ListOptions{ResourceVersion: "999999"})
		if !apierrors.HasStatusCause(err, metav1.CauseTypeResourceVersionTooLarge) {
			t.Error(err)
		}
	})
}

func TestAWatchSeesObjectsEnterAndLeaveItsSelector(t *testing.T) {
	a := open(t, registry.Options{})
	w := a.follow(someMaps, metav1.ListOptions{LabelSelector: "on"})
	a.create(someMaps, "metadata: {name: a}").ok()
	entered := a.merge(someMap, `{"metadata":{"labels":{"on":"yes"}}}`)
	left := a.merge(someMap, `{"metadata":{"labels":null}}`)
	if last := a.expectEvents(w, "ADDED a "+entered.version(), "DELETED a "+left.version()); !last.Get("metadata.labels.on").Exists() {
		t.Errorf("the deletion should carry the last state that matched: %s", last)
	}
}

func TestBookmarksCloseInitialEventsAndThenReportProgress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		created := a.create(someMaps, "metadata: {name: a}").version()
		w := a.follow(someMaps, metav1.ListOptions{
			SendInitialEvents: ptr.To(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true,
		})
		closing := a.expectEvents(w, "ADDED a "+created, "BOOKMARK  "+created)
		if closing.Get("metadata.annotations").Raw != `{"k8s.io/initial-events-end":"true"}` {
			t.Errorf("the closing bookmark is %s", closing)
		}
		a.expectEvents(w, "BOOKMARK  "+a.create("v1 secrets default", "metadata: {name: other}").version())
	})
}

func TestAKindThatVetsDeletionsIsMarkedLikeAnyOther(t *testing.T) {
	const classes = "scheduling.k8s.io/v1 priorityclasses"
	a := open(t, registry.Options{})
	a.create(classes, "metadata: {name: a, finalizers: [example.test/hold]}").ok()
	a.delete(classes+" a", metav1.DeleteOptions{PropagationPolicy: ptr.To(metav1.DeletePropagationOrphan)}).
		has("metadata.finalizers.1", "orphan").has("metadata.deletionGracePeriodSeconds", "0").has("metadata.generation", "2")
}

func TestErrorsDoNotQuoteASecretsValues(t *testing.T) {
	a := open(t, registry.Options{})
	for _, refused := range []result{
		a.apply("v1 secrets default/a", "me", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {pin: 987654}}"),
		a.create("v1 secrets default", "{metadata: {name: a}, stringData: {null: x987654}}"),
	} {
		if refused.err == nil || strings.Contains(refused.err.Error(), "987654") {
			t.Errorf("the error is %v", refused.err)
		}
	}
}
