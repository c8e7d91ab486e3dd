package servertest_test

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/mini-apiserver/mini-apiserver/server/servertest"
)

func TestEachCrashPointHitsEachWriteInTurn(t *testing.T) {
	var runs []string
	servertest.EachCrashPoint(t, "controller", func(t *testing.T, crash servertest.Option) {
		srv := servertest.Start(t, crash)
		must(t, create(t, configMaps(srv.Config()), "other"))
		c, run := configMaps(srv.ConfigFor("controller")), strings.TrimPrefix(t.Name(), "TestEachCrashPointHitsEachWriteInTurn")
		for i, err := range []error{create(t, c, "a"), set(t, c, "other", "1"), create(t, c, "b")} {
			if err != nil {
				run += fmt.Sprint(" broke write ", i)
			}
		}
		runs = append(runs, fmt.Sprint(run, ", made ", len(srv.Changes(t, servertest.Match{User: "controller"}))))
	})
	want := []string{
		", made 3",
		"/create-configmaps-1-fail broke write 0, made 2", "/create-configmaps-1-lose-answer broke write 0, made 3",
		"/patch-configmaps-1-fail broke write 1, made 2", "/patch-configmaps-1-lose-answer broke write 1, made 3",
		"/create-configmaps-2-fail broke write 2, made 2", "/create-configmaps-2-lose-answer broke write 2, made 3",
	}
	if !slices.Equal(runs, want) {
		t.Errorf("the runs were\n%s", strings.Join(runs, "\n"))
	}
}

func TestEachCrashPointSkipsRequestsThatChangeNothing(t *testing.T) {
	var failures []string
	servertest.EachCrashPoint(t, "controller", func(t *testing.T, crash servertest.Option) {
		srv := servertest.Start(t, crash)
		admin, c := configMaps(srv.Config()), configMaps(srv.ConfigFor("controller"))
		must(t, errors.Join(create(t, admin, "a"), set(t, admin, "a", "1")))
		must(t, set(t, c, "a", "1"))
		if err := set(t, c, "missing", "1"); !apierrors.IsNotFound(err) {
			t.Errorf("a patch of nothing gave %v", err)
		}
		if set(t, c, "a", "2") != nil {
			failures = append(failures, path.Base(t.Name()))
		}
	})
	if want := []string{"patch-configmaps-1-fail", "patch-configmaps-1-lose-answer"}; !slices.Equal(failures, want) {
		t.Errorf("the real write failed in %v, want %v", failures, want)
	}
}

func TestEachCrashPointFindsItsWriteInAnotherOrder(t *testing.T) {
	names, hit := []string{"a", "b"}, map[string]string{}
	servertest.EachCrashPoint(t, "controller", func(t *testing.T, crash servertest.Option) {
		c := configMaps(servertest.Start(t, crash).ConfigFor("controller"))
		for _, name := range append(names, "random-"+rand.String(8)) {
			if create(t, c, name) != nil {
				hit[path.Base(t.Name())] = name[:1]
			}
		}
		names = []string{"b", "a"}
	})
	for i, want := range []string{"a", "b", "r"} {
		if test := fmt.Sprintf("create-configmaps-%d-fail", i+1); hit[test] != want {
			t.Errorf("%s hit %q, want %q", test, hit[test], want)
		}
	}
}

func TestEachCrashPointHidesALostWriteFromTheCacheUntilTheRetry(t *testing.T) {
	var seen []string
	servertest.EachCrashPoint(t, "controller", func(t *testing.T, crash servertest.Option) {
		withVirtualTime(t, func(t *testing.T, srv *servertest.Server) {
			c := configMaps(srv.ConfigFor("controller"))
			w, err := c.Watch(t.Context(), metav1.ListOptions{})
			must(t, err)
			defer w.Stop()
			if create(t, c, "a") != nil {
				before := pending(w)
				_ = create(t, c, "a")
				seen = append(seen, fmt.Sprintf("%s: %s | %s", path.Base(t.Name()), before, pending(w)))
			}
		}, crash)
	})
	want := []string{
		"create-configmaps-1-fail:  | ADDED a", "create-configmaps-1-lose-answer: ADDED a | ", "lagging-cache:  | ADDED a",
	}
	if !slices.Equal(seen, want) {
		t.Errorf("before and after the retry, the watch brought %q, want %q", seen, want)
	}
}
