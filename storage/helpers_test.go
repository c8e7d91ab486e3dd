package storage

import (
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/mini-apiserver/mini-apiserver/watch"
)

func pods() Range { return Range{Resource: "pods"} }

func pod(name string) Key { return Key{Resource: "pods", Namespace: "default", Name: name} }

// must panics on an error, which fails the test with the line that made the call.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, backend Backend, options Options) *Store {
	t.Helper()
	store := must(Open(t.Context(), backend, options))
	t.Cleanup(func() { succeed(t, store.Close()) })
	return store
}

func openMemory(t testing.TB, options Options) *Store { return open(t, NewMemory(Snapshot{}), options) }

func openFile(t testing.TB, path string) *Store { return open(t, must(OpenBolt(path)), Options{}) }

func dataPath(t testing.TB) string { return filepath.Join(t.TempDir(), "data.db") }

func fileOf(t testing.TB, data []byte) string {
	path := dataPath(t)
	succeed(t, os.WriteFile(path, data, 0o600))
	return path
}

func writing(key Key, value []byte) Txn { return Txn{Write: map[Key][]byte{key: value}} }

func put(t testing.TB, s *Store, key Key, value string) int64 {
	return must(s.Commit(t.Context(), writing(key, []byte(value))))
}

func remove(t testing.TB, s *Store, key Key) int64 {
	return must(s.Commit(t.Context(), writing(key, nil)))
}

func describe(r *Record) string {
	if r == nil {
		return "none"
	}
	return fmt.Sprintf("%s/%s@%d=%s", r.Namespace, r.Name, r.Revision, r.Value)
}

func describeAll(records iter.Seq[*Record]) (described []string) {
	for record := range records {
		described = append(described, describe(record))
	}
	return described
}

func describeSnapshot(s Snapshot) []string {
	return append(describeAll(slices.Values(s.sorted())), fmt.Sprint("at ", s.Revision))
}

func taken(s *watch.Subscription[*Record]) (described []string) {
	for _, change := range must(s.Take()) {
		described = append(described, fmt.Sprintf("%d: %s to %s", change.Revision, describe(change.Previous), describe(change.Value)))
	}
	return described
}

func equal(t testing.TB, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got  %.60q\nwant %.60q", got, want)
	}
}
