package storage

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"
)

func TestWritesResumeAfterAFailedRemap(t *testing.T) {
	if !inChildProcess(t) {
		return
	}
	path := dataPath(t)
	persister := must(openBoltPersister(path, bbolt.Options{NoSync: true}))
	s := open(t, &local{persister: persister}, Options{})
	// The map is now of 32 MiB, and the file, which bbolt allocates ahead, is larger.
	const fillers = 200
	for i := range fillers {
		put(t, s, pod(fmt.Sprint(i)), strings.Repeat("x", 100<<10))
	}

	var usual syscall.Rlimit
	succeed(t, syscall.Getrlimit(syscall.RLIMIT_AS, &usual))
	defer func() { succeed(t, syscall.Setrlimit(syscall.RLIMIT_AS, &usual)) }()
	// Go's heap must not be the one to meet the limit, so it is given room beforehand.
	ballast = make([]byte, 400<<20)
	runtime.KeepAlive(ballast)
	ballast = nil
	runtime.GC()
	allow := func(moreBytes uint64) {
		var pages uint64
		must(fmt.Sscan(string(must(os.ReadFile("/proc/self/statm"))), &pages))
		limit := syscall.Rlimit{Cur: pages*uint64(os.Getpagesize()) + moreBytes, Max: usual.Max}
		succeed(t, syscall.Setrlimit(syscall.RLIMIT_AS, &limit))
	}
	large := writing(pod("large"), make([]byte, 16<<20))
	wantRefused := func(txn Txn) {
		t.Helper()
		_, err := s.Commit(t.Context(), txn)
		if !errors.Is(err, ErrUnavailable) || !strings.Contains(err.Error(), "cannot allocate memory") {
			t.Fatalf("got %v", err)
		}
		if _, err := OpenBolt(path); !errors.Is(err, errLocked) {
			t.Fatalf("a second server: got %v", err)
		}
	}

	allow(16 << 20)
	wantRefused(large)
	put(t, s, pod("fits the old map"), "x")
	wantRefused(large)
	allow(16 << 20) // now too little for the old map too
	wantRefused(writing(pod("small"), []byte("x")))

	succeed(t, syscall.Setrlimit(syscall.RLIMIT_AS, &usual))
	must(s.Commit(t.Context(), large))
	succeed(t, errors.Join(s.Health(t.Context()), s.Close()))
	if count := len(must(ReadSnapshot(path)).Records); count != fillers+2 {
		t.Errorf("the file has %d records, want %d", count, fillers+2)
	}
}

var ballast []byte
