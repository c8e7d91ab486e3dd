package registry_test

import (
	"path/filepath"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/mini-apiserver/mini-apiserver/registry"
)

const coreEvents, groupEvents = "v1 events default", "events.k8s.io/v1 events default"

// eventsAfter lets simulated time pass, and checks which events are left.
func (a api) eventsAfter(pause time.Duration, want ...string) {
	a.t.Helper()
	time.Sleep(pause)
	synctest.Wait()
	if got := a.names(coreEvents, metav1.ListOptions{}); !slices.Equal(got, want) {
		a.t.Errorf("events = %v, want %v", got, want)
	}
}

func TestEventsExpireAfterTheirLastWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := open(t, registry.Options{})
		keys := len(a.Store().Snapshot().Records)
		for _, name := range []string{"changed", "deleted", "resent"} {
			a.create(coreEvents, "metadata: {name: "+name+"}").ok()
		}
		a.create(coreEvents, "metadata: {name: held, finalizers: [example.test/hold]}").ok()
		a.eventsAfter(30*time.Minute, "changed", "deleted", "held", "resent")

		a.merge(groupEvents+"/changed", `{"metadata": {"labels": {"a": "b"}}}`).ok()
		a.merge(coreEvents+"/resent", `{}`).ok()
		a.delete(coreEvents+"/deleted", metav1.DeleteOptions{}).ok()
		a.eventsAfter(30*time.Minute-time.Second, "changed", "held", "resent")
		a.eventsAfter(time.Second, "changed")
		a.eventsAfter(30 * time.Minute)

		a.create(coreEvents, "metadata: {name: later}").ok()
		a.eventsAfter(59*time.Minute, "later")
		a.eventsAfter(time.Minute)
		if left := len(a.Store().Snapshot().Records); left != keys {
			t.Errorf("%d keys are left, want the first %d", left, keys)
		}
	})
}

func TestARestartDoesNotProlongEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file, options := filepath.Join(t.TempDir(), "data"), registry.Options{EventTTL: 10 * time.Minute}
		a := openFile(t, file, options)
		a.create(coreEvents, "metadata: {name: a}").ok()
		a.create(coreEvents, "metadata: {name: b}").ok()
		a.eventsAfter(5*time.Minute, "a", "b")
		a.merge(coreEvents+"/b", `{"count": 2}`).ok()
		_ = a.Close()

		time.Sleep(7 * time.Minute)
		a = openFile(t, file, options)
		a.eventsAfter(0, "b")
		a.eventsAfter(3 * time.Minute)
	})
}

func TestBothEventAPIsShowTheSameObjects(t *testing.T) {
	a := open(t, registry.Options{})
	a.create(coreEvents, "{metadata: {name: old}, involvedObject: {name: x}, message: seen, count: 2, source: {component: kubelet}}").ok()
	a.get(groupEvents+"/old").has("apiVersion", "events.k8s.io/v1").
		has("regarding.name", "x").has("note", "seen").has("deprecatedCount", "2").has("deprecatedSource.component", "kubelet")
	a.create(groupEvents, `{metadata: {name: new}, regarding: {name: z}, eventTime: "2020-01-02T03:04:05.000006Z", type: Normal,
  reportingController: example.test/c, reportingInstance: i, action: Did, reason: Why, note: done}`).ok()
	a.get(coreEvents+"/new").has("apiVersion", "v1").has("message", "done").has("reportingComponent", "example.test/c")

	for _, test := range []struct{ path, selector, want string }{
		{coreEvents, "involvedObject.name=z", "new"},
		{coreEvents, "source=kubelet", "old"},
		{coreEvents, "source=example.test/c", "new"},
		{groupEvents, "regarding.name=x", "old"},
		{groupEvents, "reportingController=example.test/c", "new"},
	} {
		if got := a.names(test.path, metav1.ListOptions{FieldSelector: test.selector}); !slices.Equal(got, []string{test.want}) {
			t.Errorf("%s selects %v, want %s", test.selector, got, test.want)
		}
	}
}
