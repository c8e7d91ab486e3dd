package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
	"github.com/mini-apiserver/mini-apiserver/watch"
)

func snapshotOfThings(count, size int) storage.Snapshot {
	snapshot, value := storage.Snapshot{Revision: 5}, []byte(strings.Repeat("x", size))
	for i := range count {
		snapshot.Records = append(snapshot.Records, &storage.Record{Key: thing(fmt.Sprint(i)), Revision: 5, Value: value})
	}
	return snapshot
}

func TestEtcdRestoreReplacesDataOnlyWhenAskedAndShutsOutThePast(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	running := openEtcdStore(t, cluster.options)
	running.put("0", "old")
	running.put("gone", "old")
	old := running.Get(thing("0")).Revision

	_, err := etcd.Restore(t.Context(), cluster.options, snapshotOfThings(1, 1), false)
	wantStorageError(t, err, storage.ErrExists)
	tooLarge := storage.Snapshot{Records: []*storage.Record{{Key: thing("a"), Value: incompressible(1_600_000)}}}
	_, err = etcd.Restore(t.Context(), cluster.options, tooLarge, true)
	wantStorageError(t, err, storage.ErrTooLarge)
	noError(t, running.health())

	revision, err := etcd.Restore(t.Context(), cluster.options, snapshotOfThings(30, 100_000), true)
	noError(t, err)
	wantRefusal(t, running.tryPut("late", "x"), "restart this server")
	wantRefusal(t, running.health(), "restart this server")

	s := openEtcdStore(t, cluster.options)
	if s.Revision() != revision || s.Count("things", "") != 30 {
		t.Errorf("%d records at %d, want 30 at %d", s.Count("things", ""), s.Revision(), revision)
	}
	_, err = s.Subscribe(storage.Range{Resource: "things"}, old)
	wantStorageError(t, err, watch.ErrExpired)
	_, err = s.Commit(t.Context(), storage.Txn{Expect: map[storage.Key]int64{thing("0"): old}})
	wantStorageError(t, err, storage.ErrConflict)
}

func TestEtcdRestoreThatIsInterruptedIsRefusedUntilItIsRunAgain(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{flags: []string{"--quota-backend-bytes", "200000", "--max-txn-ops", "50"}})
	// It is more than one page of a load. A batch is beyond the quota, and has too many operations.
	snapshot := snapshotOfThings(1100, 4000)
	_, err := etcd.Restore(t.Context(), cluster.options, snapshot, false)
	wantRefusal(t, err, "until the restore is run again")
	_, err = tryEtcdStore(t, cluster.options)
	wantRefusal(t, err, "was interrupted")

	cluster.members[0].kill()
	cluster.members[0].start("--quota-backend-bytes", "0")
	cluster.members[0].awaitListening()
	untilNoError(t, func() error {
		_, err := cluster.client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
		return err
	})
	_, err = etcd.Restore(t.Context(), cluster.options, snapshot, false)
	noError(t, err)
	if count := openEtcdStore(t, cluster.options).Count("things", ""); count != len(snapshot.Records) {
		t.Errorf("restored %d records", count)
	}
}

func TestEtcdPrefixOfAnotherProgramOrReleaseIsLeftAlone(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	for key, c := range map[string]struct{ value, phrase string }{
		"/registry/pods/default/a": {"k8s", "not mini-apiserver's"},
		"/git/head":                {"main", "not mini-apiserver's"},
		"/newer/head":              {`{"format":2}`, "has format 2"},
	} {
		written, err := cluster.client.Put(t.Context(), key, c.value)
		noError(t, err)
		options := cluster.under("/" + strings.Split(key, "/")[1])
		_, err = tryEtcdStore(t, options)
		wantRefusal(t, err, c.phrase)
		_, err = etcd.Restore(t.Context(), options, snapshotOfThings(1, 1), true)
		wantRefusal(t, err, c.phrase)
		now, err := cluster.client.Get(t.Context(), key, clientv3.WithKeysOnly())
		if noError(t, err); now.Header.Revision != written.Header.Revision {
			t.Errorf("etcd was written to after %s", key)
		}
	}
}

func TestEtcdThatIsRolledBackStopsItsServers(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	member, s := cluster.members[0], openEtcdStore(t, cluster.options)
	backup := filepath.Join(t.TempDir(), "backup")
	member.kill()
	noError(t, os.CopyFS(backup, os.DirFS(member.flags[slices.Index(member.flags, "--data-dir")+1])))
	member.start()
	untilNoError(t, s.health)
	s.put("lost", "x")

	member.kill()
	member.start("--data-dir", backup)
	untilNoError(t, func() error { return expectPhrase(s.Sync(t.Context()), "rolled back") })
}
