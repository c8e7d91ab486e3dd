package storage

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

func TestADeletionCarriesItsOwnRevision(t *testing.T) {
	s := openMemory(t, Options{})
	subscription := must(s.Subscribe(pods(), put(t, s, pod("a"), "x")))
	remove(t, s, pod("a"))
	equal(t, taken(subscription), "3: default/a@2=x to none")
}

// The bookmark that closes initial events names the view's revision, so it must be the store's.
func TestFollowJoinsViewAndChangesAtTheStoresRevision(t *testing.T) {
	s := openMemory(t, Options{})
	put(t, s, pod("a"), "x")
	latest := put(t, s, Key{Resource: "nodes", Name: "n"}, "x")
	view, subscription := s.Follow(pods())
	put(t, s, pod("a"), "y")
	if view.Revision != latest {
		t.Errorf("the view is at %d, want %d", view.Revision, latest)
	}
	equal(t, describeAll(view.All()), "default/a@2=x")
	equal(t, taken(subscription), "4: default/a@2=x to default/a@4=y")
}

func TestAfterARestartHistoryStartsExactlyAtTheRevision(t *testing.T) {
	path := dataPath(t)
	s := openFile(t, path)
	put(t, s, pod("a"), "x")
	last := put(t, s, pod("a"), "y")
	succeed(t, s.Close())

	s = openFile(t, path)
	for _, r := range []Range{pods(), {Resource: "never-written"}} {
		if _, err := s.Subscribe(r, last-1); !errors.Is(err, watch.ErrExpired) {
			t.Errorf("%s, one before the restart: got %v", r.Resource, err)
		}
	}
	subscription := must(s.Subscribe(pods(), last))
	remove(t, s, pod("a"))
	equal(t, taken(subscription), "4: default/a@3=y to none")
}

func TestTheStoresRevisionIsNotThatOfItsNewestRecord(t *testing.T) {
	s := openMemory(t, Options{})
	put(t, s, pod("a"), "x")
	put(t, s, pod("b"), "x")
	deletion := remove(t, s, pod("b"))
	copied := open(t, NewMemory(s.Snapshot()), Options{})
	if s.View(pods()).Revision != deletion || copied.Revision() != deletion || put(t, copied, pod("c"), "x") <= deletion {
		t.Errorf("a store went back from revision %d", deletion)
	}
	equal(t, describeAll(s.View(pods()).All()), "default/a@2=x")
}

// A watcher reads the store's revision, sends what it can take, and then names that revision in a bookmark.
func TestABookmarkCannotOvertakeAChange(t *testing.T) {
	const writes = 5000
	s := openMemory(t, Options{})
	subscription := must(s.Subscribe(pods(), firstRevision))
	var writer sync.WaitGroup
	defer writer.Wait()
	writer.Go(func() {
		for range writes {
			put(t, s, pod("a"), "x")
		}
	})
	for sent := int64(firstRevision); sent < firstRevision+writes; {
		succeed(t, s.WaitFor(t.Context(), sent+1))
		bookmark := s.Revision()
		if sent += int64(len(must(subscription.Take()))); sent < bookmark {
			t.Fatalf("a bookmark at %d follows changes up to %d", bookmark, sent)
		}
	}
}

func TestADeletionAtTheEdgeOfHistoryIsDeliveredOrRefused(t *testing.T) {
	s := openMemory(t, Options{history: watch.Limits{Changes: 2, Bytes: 100}})
	created := put(t, s, pod("a"), "x")
	remove(t, s, pod("a"))
	put(t, s, pod("b"), "x")
	equal(t, taken(must(s.Subscribe(pods(), created))), "3: default/a@2=x to none", "4: none to default/b@4=x")
	put(t, s, pod("c"), "x")
	if _, err := s.Subscribe(pods(), created); !errors.Is(err, watch.ErrExpired) {
		t.Errorf("with the deletion forgotten: got %v", err)
	}
}

func TestDeletingACRDFreesTheHistoryOfItsResource(t *testing.T) {
	s := openMemory(t, Options{Layout: func(resource string) Layout { return Layout{NamesResources: resource == "crds"} }})
	crd := Key{Resource: "crds", Name: "pods"}
	put(t, s, crd, "v1")
	created := put(t, s, pod("a"), "x")
	remove(t, s, pod("a"))
	put(t, s, crd, "v2")
	subscription := must(s.Subscribe(pods(), created))
	remove(t, s, crd)
	equal(t, taken(subscription), "4: default/a@3=x to none")
	if _, err := s.Subscribe(pods(), created); !errors.Is(err, watch.ErrExpired) || s.historyBytes != len("v1v2") {
		t.Errorf("got %v, with %d bytes of history", err, s.historyBytes)
	}
}

func TestBusyResourcesShareOneBudgetAndSpareAQuietOne(t *testing.T) {
	const budget = 1000
	s := openMemory(t, Options{maxHistoryBytes: budget})
	created := put(t, s, pod("a"), "x")
	put(t, s, pod("a"), "y")
	for i := range 1000 {
		put(t, s, Key{Resource: fmt.Sprint("busy", i%10), Name: "a"}, "0123456789")
	}
	kept := 0
	for _, c := range s.collections {
		kept += c.history.Bytes()
	}
	if kept > budget || kept < budget*3/4 {
		t.Errorf("%d bytes are kept, for a budget of %d", kept, budget)
	}
	equal(t, taken(must(s.Subscribe(pods(), created))), "3: default/a@2=x to default/a@3=y")
}

func TestThePresentIsNotServedForAnotherRevision(t *testing.T) {
	for _, unwatched := range []bool{false, true} {
		s := openMemory(t, Options{
			history: watch.Limits{Changes: 1, Bytes: 100},
			Layout:  func(string) Layout { return Layout{Unwatched: unwatched} },
		})
		old := put(t, s, pod("a"), "1")
		put(t, s, pod("a"), "2")
		current := put(t, s, pod("a"), "3")
		if _, err := s.ViewAt(pods(), old); !errors.Is(err, watch.ErrExpired) {
			t.Errorf("too old, unwatched %t: got %v", unwatched, err)
		}
		if _, err := s.ViewAt(pods(), current+1); err == nil {
			t.Errorf("too new, unwatched %t: got a view", unwatched)
		}
		equal(t, describeAll(must(s.ViewAt(pods(), current)).All()), "default/a@4=3")
	}
}

func TestMalformedTransactionsDoNotReachTheBackend(t *testing.T) {
	s := openFile(t, dataPath(t))
	for want, txn := range map[string]Txn{
		"changes two pods": {Write: map[Key][]byte{pod("a"): {}, pod("b"): {}}},
		"holds a slash":    writing(Key{Resource: "pods", Namespace: "a/b", Name: "c"}, []byte("x")),
		"too large":        writing(pod(strings.Repeat("n", 40_000)), []byte("x")),
	} {
		if _, err := s.Commit(t.Context(), txn); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	succeed(t, s.Health(t.Context()))
}

// remote is a backend whose commits all have one outcome, and whose feed the test drives.
type remote struct {
	Backend
	feed    Feed
	outcome error
}

const remoteRevision = 7

func (r *remote) Start(_ context.Context, feed Feed) error {
	r.feed = feed
	feed.Reset(firstRevision, nil)
	return nil
}
func (r *remote) Commit(context.Context, Txn) (int64, error) { return remoteRevision, r.outcome }
func (*remote) Revision(context.Context) (int64, error)      { return remoteRevision, nil }

func TestACommitReturnsOnceReadsSeeItsOutcome(t *testing.T) {
	for _, outcome := range []error{nil, ErrConflict} {
		synctest.Test(t, func(t *testing.T) {
			backend := &remote{Backend: NewMemory(Snapshot{}), outcome: outcome}
			s := open(t, backend, Options{})
			time.AfterFunc(time.Second, func() { backend.feed.Apply(remoteRevision, nil) })
			if _, err := s.Commit(t.Context(), Txn{}); !errors.Is(err, outcome) || s.Revision() != remoteRevision {
				t.Errorf("got %v at revision %d", err, s.Revision())
			}
		})
	}
}

func TestAStalledFeedFailsReadsButNotADurableWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, &remote{Backend: NewMemory(Snapshot{})}, Options{})
		for _, err := range []error{s.Sync(t.Context()), s.Health(t.Context())} {
			if !errors.Is(err, ErrUnavailable) {
				t.Errorf("got %v, want ErrUnavailable", err)
			}
		}
		put(t, s, pod("a"), "x")
	})
}

func TestAResetReplacesAllAndEndsWatches(t *testing.T) {
	backend := &remote{Backend: NewMemory(Snapshot{})}
	s := open(t, backend, Options{})
	backend.feed.Apply(2, []*Record{{Key: pod("a"), Revision: 2, Value: []byte("x")}})
	subscription, changed := must(s.Subscribe(pods(), 2)), s.Changed("pods")
	backend.feed.Reset(9, []*Record{{Key: pod("b"), Revision: 5, Value: []byte("y")}})
	equal(t, describeAll(s.View(pods()).All()), "default/b@5=y")
	if _, err := subscription.Take(); !errors.Is(err, watch.ErrExpired) || s.Changed("pods") <= changed {
		t.Errorf("the watch got %v, and Changed went from %d to %d", err, changed, s.Changed("pods"))
	}
}

func TestDeriveKeepsOneResultForEachSlot(t *testing.T) {
	record := &Record{}
	var got []string
	for i, ask := range [][2]string{{"table", "v1"}, {"proto", "v1"}, {"table", "v1"}, {"table", "v2"}, {"proto", "v1"}, {"table", "v1"}} {
		got = append(got, must(Derive(record, ask[0], ask[1], func() (string, error) { return fmt.Sprint(i), nil })))
	}
	equal(t, got, "0", "1", "0", "3", "1", "5")
}
