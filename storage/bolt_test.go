package storage

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.etcd.io/bbolt"
)

// testFullDisk fills a file on which setFull puts a real limit. It needs the clock of synctest.
func testFullDisk(t *testing.T, path string, s *Store, setFull func(bool)) {
	large := strings.Repeat("x", 1<<20)
	put(t, s, pod("kept"), "x")
	subscription := must(s.Subscribe(pods(), s.Revision()))
	setFull(true)
	_, err := s.Commit(t.Context(), writing(pod("large"), []byte(large)))
	if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v, want ErrUnavailable and the path", err)
	}
	for range 3 {
		if s.Health(t.Context()) == nil {
			t.Fatal("healthy with a full disk")
		}
		time.Sleep(probeInterval)
	}
	equal(t, describeSnapshot(s.Snapshot()), "default/kept@2=x", "at 2")
	equal(t, taken(subscription))

	setFull(false)
	succeed(t, s.Health(t.Context()))
	must(s.Commit(t.Context(), Txn{Expect: map[Key]int64{pod("large"): 0}, Write: map[Key][]byte{pod("large"): []byte(large)}}))
	succeed(t, s.Close())
	equal(t, describeSnapshot(must(ReadSnapshot(path))), "default/kept@2=x", "default/large@4="+large, "at 4")
}

func TestAFileAtItsLargestSizeFailsWritesAndHeals(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		path := dataPath(t)
		persister := must(openBoltPersister(path, bbolt.Options{}))
		testFullDisk(t, path, open(t, &local{persister: persister}, Options{}), func(full bool) {
			if persister.db.MaxSize = 0; full {
				persister.db.MaxSize = 256 << 10
			}
		})
	})
}

func TestACommitWhoseLastSyncFailsIsTakenBack(t *testing.T) {
	for name, c := range map[string]struct {
		next func(*testing.T, *Store)
		want []string
	}{
		"by the next write": {func(t *testing.T, s *Store) { put(t, s, pod("c"), "x") }, []string{"default/a@2=old", "default/c@6=x", "at 6"}},
		"by closing":        {func(t *testing.T, s *Store) { succeed(t, s.Close()) }, []string{"default/a@2=old", "at 5"}},
		"by a health check": {func(t *testing.T, s *Store) {
			time.Sleep(probeInterval)
			succeed(t, s.Health(t.Context()))
		}, []string{"default/a@2=old", "at 5"}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				path := dataPath(t)
				persister := must(openBoltPersister(path, bbolt.Options{}))
				s := open(t, &local{persister: persister}, Options{})
				put(t, s, pod("a"), "old")
				persister.commit = func(tx *bbolt.Tx) error { return errors.Join(tx.Commit(), syscall.ENOSPC) }
				for _, txn := range []Txn{writing(pod("a"), []byte("new")), writing(pod("a"), nil), writing(pod("b"), []byte("new"))} {
					if _, err := s.Commit(t.Context(), txn); !errors.Is(err, ErrUnknownOutcome) || !errors.Is(err, ErrNoSpace) {
						t.Fatalf("got %v", err)
					}
				}
				equal(t, describeSnapshot(s.Snapshot()), "default/a@2=old", "at 2")
				persister.commit = (*bbolt.Tx).Commit
				c.next(t, s)
				afterACrash := fileOf(t, must(os.ReadFile(path)))
				equal(t, describeSnapshot(must(ReadSnapshot(afterACrash))), c.want...)
			})
		})
	}
}

func TestWaitingWritersShareACommitAndSeeNothingBeforeItEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		persister := must(openBoltPersister(dataPath(t), bbolt.Options{}))
		s := open(t, &local{persister: persister}, Options{})
		disk := make(chan error)
		persister.commit = func(tx *bbolt.Tx) error {
			if err := <-disk; err != nil {
				return err
			}
			return tx.Commit()
		}
		var failed atomic.Int64
		for _, name := range []string{"first", "same", "same", "other"} {
			go func() {
				txn := Txn{Expect: map[Key]int64{pod(name): 0}, Write: map[Key][]byte{pod(name): []byte("x")}}
				if _, err := s.Commit(t.Context(), txn); errors.Is(err, ErrNoSpace) {
					failed.Add(1)
				}
			}()
			synctest.Wait()
		}
		equal(t, describeSnapshot(s.Snapshot()), "at 1")
		disk <- nil
		disk <- syscall.ENOSPC
		synctest.Wait()
		equal(t, describeSnapshot(s.Snapshot()), "default/first@2=x", "at 2")
		if failed.Load() != 3 {
			t.Errorf("%d writers learned of the failure, want 3", failed.Load())
		}
	})
}

func TestAPanicInACommitStopsWritesAndHangsNobody(t *testing.T) {
	persister := must(openBoltPersister(dataPath(t), bbolt.Options{}))
	s := open(t, &local{persister: persister}, Options{})
	persister.commit = func(*bbolt.Tx) error { panic("a bad page") }
	_, first := s.Commit(t.Context(), writing(pod("a"), []byte("x")))
	persister.commit = (*bbolt.Tx).Commit
	_, second := s.Commit(t.Context(), writing(pod("a"), []byte("x")))
	if health := s.Health(t.Context()); !errors.Is(first, ErrUnknownOutcome) || !errors.Is(second, ErrUnavailable) || health == nil {
		t.Errorf("got %v, then %v, with health %v", first, second, health)
	}
}

func BenchmarkOpen(b *testing.B) {
	b.Run("a new file", func(b *testing.B) {
		for b.Loop() {
			succeed(b, openFile(b, dataPath(b)).Close())
		}
	})
	b.Run("100,000 records of 3 KB", func(b *testing.B) {
		path, value := dataPath(b), make([]byte, 3000)
		var contents Snapshot
		for i := range 100_000 {
			contents.Records = append(contents.Records, &Record{Key: pod(fmt.Sprint(i)), Value: value})
		}
		must(RestoreBolt(path, contents, false))
		for b.Loop() {
			succeed(b, must(Open(b.Context(), must(OpenBolt(path)), Options{})).Close())
		}
	})
}
