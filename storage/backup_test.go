package storage

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

func sample() Snapshot {
	return Snapshot{Revision: 9, Records: []*Record{
		{Key: pod("b"), Revision: 5, Value: []byte("y")},
		{Key: pod("a"), Revision: 3, Value: []byte("x")},
	}}
}

func encoded(t testing.TB, snapshot Snapshot) []byte {
	var buffer bytes.Buffer
	succeed(t, snapshot.Encode(&buffer))
	return buffer.Bytes()
}

func TestASavedSnapshotIsPrivateAndReadsBack(t *testing.T) {
	path := dataPath(t)
	must(SaveSnapshot(path, bytes.NewReader(encoded(t, Snapshot{Revision: 1}))))
	must(SaveSnapshot(path, bytes.NewReader(encoded(t, sample()))))
	equal(t, describeSnapshot(must(ReadSnapshot(path))), "default/a@3=x", "default/b@5=y", "at 9")
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 && runtime.GOOS != "windows" {
		t.Errorf("the mode is %v", mode)
	}
}

func TestAFailedSaveLeavesWhatWasThere(t *testing.T) {
	whole := encoded(t, sample())
	for want, c := range map[string]struct{ before, sent []byte }{
		"cut short":        {whole, whole[:len(whole)-1]},
		"will not replace": {[]byte("somebody's notes"), whole},
	} {
		path := fileOf(t, c.before)
		if _, err := SaveSnapshot(path, bytes.NewReader(c.sent)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		equal(t, append(namesBeside(path), string(must(os.ReadFile(path)))), "data.db", string(c.before))
	}
}

func TestEveryCutAndEveryFlippedBitOfASnapshotIsRefused(t *testing.T) {
	whole := encoded(t, sample())
	spoiled := [][]byte{append(bytes.Clone(whole), 0)}
	for i := range 8 * len(whole) {
		flipped := bytes.Clone(whole)
		flipped[i/8] ^= 1 << (i % 8)
		spoiled = append(spoiled, flipped, whole[:i/8])
	}
	for _, data := range spoiled {
		if _, err := decodeSnapshot(bytes.NewReader(data)); err == nil {
			t.Fatalf("accepted %q", data)
		}
	}
}

func FuzzSnapshot(f *testing.F) {
	f.Add(encoded(f, sample()))
	f.Fuzz(func(t *testing.T, data []byte) {
		if snapshot, err := decodeSnapshot(bytes.NewReader(data)); err == nil && !bytes.Equal(encoded(t, snapshot), data) {
			t.Errorf("%q does not encode to itself", data)
		}
	})
}

// The second round restores the same snapshot again, so its old client is one of the first restore.
func TestAfterARestoreOldClientsAreRefused(t *testing.T) {
	path := dataPath(t)
	s := openFile(t, path)
	saved := put(t, s, pod("a"), "saved")
	snapshot := s.Snapshot()
	for range 2 {
		lost := put(t, s, pod("a"), "lost")
		succeed(t, s.Close())
		restored := must(RestoreBolt(path, snapshot, true))
		s = openFile(t, path)
		equal(t, describeSnapshot(s.Snapshot()), fmt.Sprintf("default/a@%d=saved", restored), fmt.Sprint("at ", restored))
		for _, old := range []int64{saved, lost} {
			_, listErr := s.ViewAt(pods(), old)
			_, watchErr := s.Subscribe(pods(), old)
			_, updateErr := s.Commit(t.Context(), Txn{Expect: map[Key]int64{pod("a"): old}})
			if !errors.Is(listErr, watch.ErrExpired) || !errors.Is(watchErr, watch.ErrExpired) || !errors.Is(updateErr, ErrConflict) {
				t.Errorf("a client at %d of %d got %v, %v and %v", old, restored, listErr, watchErr, updateErr)
			}
		}
	}
}

func TestARestoreJumpsAheadEvenIfTheClockIsBehind(t *testing.T) {
	saved := time.Now().Add(time.Hour).UnixMicro()
	if restored := must(RestoreBolt(dataPath(t), Snapshot{Revision: saved}, false)); restored < saved+1e9 {
		t.Errorf("went from %d to %d", saved, restored)
	}
}

func TestARestoreReplacesAFileOnlyWhenAsked(t *testing.T) {
	path := fileOf(t, []byte("damaged"))
	if _, err := RestoreBolt(path, sample(), false); !errors.Is(err, ErrExists) || string(must(os.ReadFile(path))) != "damaged" {
		t.Errorf("got %v", err)
	}
	must(RestoreBolt(path, sample(), true))
	if count := openFile(t, path).Count("pods", ""); count != 2 {
		t.Errorf("restored %d records", count)
	}
}

func TestCompactingShrinksAFileAndChangesNothingInIt(t *testing.T) {
	path := dataPath(t)
	s := openFile(t, path)
	put(t, s, pod("kept"), "x")
	put(t, s, pod("large"), strings.Repeat("x", 1<<20))
	remove(t, s, pod("large"))
	succeed(t, s.Close())
	before := must(os.Stat(path)).Size()
	succeed(t, CompactBolt(path))
	if after := must(os.Stat(path)).Size(); after > before/2 {
		t.Errorf("went from %d to %d bytes", before, after)
	}
	equal(t, describeSnapshot(openFile(t, path).Snapshot()), "default/kept@2=x", "at 4")
}
