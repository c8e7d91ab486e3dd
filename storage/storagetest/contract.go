// Package storagetest tests the promises of [storage.Backend]. Every backend runs this one suite:
// memory and bbolt in package storage, etcd in the integration module. Start reading at [Run].
package storagetest

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// Config describes the backend under test.
type Config struct {
	// NewOpener prepares an empty location for data.
	NewOpener func(t *testing.T) Opener
	// Durable backends find their data again after they are closed.
	Durable bool
	// Shared backends can be open on one location several times at once.
	Shared bool
}

// Opener opens a backend on its data.
type Opener func() (storage.Backend, error)

// Run tests each promise that applies to the backend.
func Run(t *testing.T, config Config) {
	for _, promise := range []struct {
		name    string
		applies bool
		test    func(*testing.T, Opener)
	}{
		{"starts empty and healthy above revision zero", true, startsEmpty},
		{"the keys of a transaction share one revision", true, oneRevision},
		{"writes all or nothing, by its conditions", true, conditions},
		{"concurrent commits arrive once and in order", true, contendOnOne},
		{"refuses commits once it is closed", true, refusesWhenClosed},
		{"keeps keys, values and revisions exactly", config.Durable, keepsExactly},
		{"deleting the newest record does not rewind the revision", config.Durable, neverRewinds},
		{"closing loses no acknowledged commit", config.Durable, closeUnderLoad},
		{"each backend hears the commits of all", config.Shared, contendOnTwo},
	} {
		if promise.applies {
			t.Run(promise.name, func(t *testing.T) { promise.test(t, config.NewOpener(t)) })
		}
	}
}

type (
	expect = map[storage.Key]int64
	write  = map[storage.Key][]byte
)

func key(resource, name string) storage.Key {
	return storage.Key{Resource: resource, Namespace: "default", Name: name}
}

func startsEmpty(t *testing.T, open Opener) {
	b := start(t, open)
	revision, err := b.Revision(t.Context())
	if got := b.state(); err != nil || got.Revision != revision || revision < 1 || len(got.Records) != 0 {
		t.Errorf("started with %+v, and Revision gives %d, %v", got, revision, err)
	}
	if err := b.Health(t.Context()); err != nil {
		t.Error(err)
	}
}

func oneRevision(t *testing.T, open Opener) {
	b := start(t, open)
	service, first, second := key("services", "a"), key("claims", "1"), key("claims", "2")
	created := b.mustCommit(storage.Txn{Write: write{service: []byte("v1"), first: []byte("a")}})
	b.want(state{created, records{service: {created, "v1"}, first: {created, "a"}}})
	moved := b.mustCommit(storage.Txn{Write: write{service: []byte("v2"), first: nil, second: []byte("a")}})
	b.want(state{moved, records{service: {moved, "v2"}, second: {moved, "a"}}})
}

func conditions(t *testing.T, open Opener) {
	b := start(t, open)
	present, deleted, absent, target := key("pods", "present"), key("nodes", "deleted"), key("pods", "absent"), key("events", "e")
	old := b.mustCommit(storage.Txn{Write: write{present: []byte("1"), deleted: []byte("1")}})
	current := b.mustCommit(storage.Txn{Write: write{present: []byte("2"), deleted: nil}})
	before := state{current, records{present: {current, "2"}}}
	for name, expected := range map[string]expect{
		"present, expected absent":      {present: 0},
		"an older revision":             {present: old},
		"a later revision":              {present: current + 1},
		"absent, expected present":      {absent: current},
		"absent, expected revision one": {absent: 1},
		"deleted since":                 {deleted: old},
		"the revision of its deletion":  {deleted: current},
		"one of two":                    {present: current, absent: old},
	} {
		_, err := b.Commit(t.Context(), storage.Txn{Expect: expected, Write: write{target: []byte("x"), present: nil}})
		if !errors.Is(err, storage.ErrConflict) {
			t.Errorf("%s: got %v, want a conflict", name, err)
		}
		b.want(before)
	}
	last := b.mustCommit(storage.Txn{Expect: expect{present: current, deleted: 0, absent: 0}, Write: write{target: []byte("x")}})
	b.want(state{last, records{present: {current, "2"}, target: {last, "x"}}})
}

func contendOnOne(t *testing.T, open Opener) { contend(t, start(t, open)) }
func contendOnTwo(t *testing.T, open Opener) { contend(t, start(t, open), start(t, open)) }

// contend has writers count up one key through all the backends. A lost update or a stale read spoils the count.
func contend(t *testing.T, backends ...*observer) {
	const writers, increments = 8, 15
	counter := key("counters", "c")
	var acknowledged atomic.Int64
	var group sync.WaitGroup
	for writer := range writers {
		b := backends[writer%len(backends)]
		group.Go(func() {
			for done := 0; done < increments && !t.Failed(); {
				floor := acknowledged.Load()
				seen := b.state()
				if seen.Revision < floor {
					t.Errorf("read at revision %d after %d was acknowledged", seen.Revision, floor)
				}
				count, _ := strconv.Atoi(seen.Records[counter].Value)
				revision, err := b.Commit(t.Context(), storage.Txn{
					Expect: expect{counter: seen.Records[counter].Revision},
					Write:  write{counter: []byte(strconv.Itoa(count + 1))},
				})
				if err == nil {
					acknowledged.Store(revision)
					done++
				} else if !errors.Is(err, storage.ErrConflict) {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	for _, b := range backends {
		if got := b.state().Records[counter].Value; got != strconv.Itoa(writers*increments) || b.commits.Load() != writers*increments {
			t.Errorf("counted to %s in %d commits, want %d", got, b.commits.Load(), writers*increments)
		}
	}
}

func refusesWhenClosed(t *testing.T, open Opener) {
	b := start(t, open)
	b.stop()
	if _, err := b.Commit(t.Context(), storage.Txn{Write: write{key("pods", "a"): []byte("x")}}); !errors.Is(err, storage.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}

func keepsExactly(t *testing.T, open Opener) {
	b := start(t, open)
	want := state{Records: records{}}
	for k, value := range map[storage.Key]string{
		{Resource: "nodes", Name: "no-namespace"}: "{}",
		key("claims", "10.0.0.0/16/"):             "a name with slashes",
		key("roles.rbac", "système:名前 \x00"):      "\x00\xff\r\n",
		key("claims", "empty"):                    "",
		key("secrets", "gzip"):                    "\x1f\x8b begins like a compressed value",
		key("secrets", "large"):                   strings.Repeat(`\u003c`, 400_000),
	} {
		want.Revision = b.mustCommit(storage.Txn{Write: write{k: []byte(value)}})
		want.Records[k] = record{want.Revision, value}
	}
	b.want(want)
	b.stop()
	start(t, open).want(want)
}

func neverRewinds(t *testing.T, open Opener) {
	b := start(t, open)
	older, newest := key("pods", "older"), key("pods", "newest")
	first := b.mustCommit(storage.Txn{Write: write{older: []byte("x")}})
	b.mustCommit(storage.Txn{Write: write{newest: []byte("x")}})
	deletion := b.mustCommit(storage.Txn{Write: write{newest: nil}})
	b.stop()

	b = start(t, open)
	b.want(state{deletion, records{older: {first, "x"}}})
	if next := b.mustCommit(storage.Txn{Expect: expect{older: first, newest: 0}, Write: write{newest: []byte("y")}}); next <= deletion {
		t.Errorf("revision %d follows %d", next, deletion)
	}
}

func closeUnderLoad(t *testing.T, open Opener) {
	const writers = 8
	b := start(t, open)
	var mu sync.Mutex
	want := state{Records: records{}}
	var warm, group sync.WaitGroup
	warm.Add(writers)
	for writer := range writers {
		group.Go(func() {
			started := sync.OnceFunc(warm.Done)
			defer started()
			for i := 0; ; i++ {
				k := key("pods", fmt.Sprint(writer, "-", i))
				revision, err := b.Commit(t.Context(), storage.Txn{Write: write{k: []byte("x")}})
				if err != nil {
					if !errors.Is(err, storage.ErrUnavailable) {
						t.Error(err)
					}
					return
				}
				mu.Lock()
				want.Records[k], want.Revision = record{revision, "x"}, max(want.Revision, revision)
				mu.Unlock()
				started()
			}
		})
	}
	warm.Wait()
	b.stop()
	group.Wait()
	start(t, open).want(want)
}
