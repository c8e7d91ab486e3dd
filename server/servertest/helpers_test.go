package servertest_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// withVirtualTime runs a test with a server of its own, in virtual time.
func withVirtualTime(t *testing.T, test func(*testing.T, *servertest.Server), options ...servertest.Option) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, servertest.Start(t, options...)) })
}

func configMaps(config *rest.Config) corev1client.ConfigMapInterface {
	return corev1client.NewForConfigOrDie(config).ConfigMaps("default")
}

func named(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}}
}

func create(t testing.TB, c corev1client.ConfigMapInterface, name string) error {
	_, err := c.Create(t.Context(), named(name), metav1.CreateOptions{})
	return err
}

func set(t testing.TB, c corev1client.ConfigMapInterface, name, value string) error {
	_, err := c.Patch(t.Context(), name, "application/merge-patch+json", fmt.Appendf(nil, `{"data":{"key":%q}}`, value), metav1.PatchOptions{})
	return err
}

func wantNames(t testing.TB, c corev1client.ConfigMapInterface, want string) {
	t.Helper()
	list, err := c.List(t.Context(), metav1.ListOptions{})
	must(t, err)
	var names []string
	for _, item := range list.Items {
		names = append(names, item.Name)
	}
	if got := strings.Join(names, " "); got != want {
		t.Errorf("the ConfigMaps are %q, want %q", got, want)
	}
}

func wantIn(t testing.TB, text string, fragments ...string) {
	t.Helper()
	for _, fragment := range fragments {
		if !strings.Contains(text, fragment) {
			t.Errorf("no %q in:\n%s", fragment, text)
		}
	}
}

// failingTest stands in for a test that is meant to fail.
type failingTest struct {
	testing.TB
	output   strings.Builder
	failed   bool
	cleanups []func()
}

func (d *failingTest) Cleanup(f func())                { d.cleanups = append(d.cleanups, f) }
func (d *failingTest) Failed() bool                    { return d.failed }
func (d *failingTest) Logf(format string, args ...any) { fmt.Fprintf(&d.output, format+"\n", args...) }
func (d *failingTest) Error(args ...any)               { d.failed = true; fmt.Fprintln(&d.output, args...) }
func (d *failingTest) Fatal(args ...any)               { d.Error(args...); runtime.Goexit() }
func (d *failingTest) Errorf(f string, args ...any)    { d.Error(fmt.Sprintf(f, args...)) }
func (d *failingTest) Fatalf(f string, args ...any)    { d.Fatal(fmt.Sprintf(f, args...)) }

// failure returns the output of a test that must fail.
func failure(t *testing.T, test func(testing.TB)) string {
	t.Helper()
	d, done := &failingTest{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		test(d)
	}()
	<-done
	for i := range d.cleanups {
		d.cleanups[len(d.cleanups)-1-i]()
	}
	if !d.failed {
		t.Error("a test passed that should have failed")
	}
	return d.output.String()
}
