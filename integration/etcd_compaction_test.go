package integration

import (
	"errors"
	"testing"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/mini-apiserver/mini-apiserver/server"
	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
	"github.com/mini-apiserver/mini-apiserver/watch"
)

// compactAll has a backend on another prefix compact etcd beyond all that has been written so far.
func (c *etcdCluster) compactAll(t *testing.T) {
	options := c.under("/compactor")
	options.CompactionInterval, options.CompactShared = 20*time.Millisecond, true
	compactor := openEtcdStore(t, options)
	compactor.put("a", "1")
	passed := compactor.Revision()
	compactor.put("a", "2")
	untilNoError(t, func() error {
		_, err := c.client.Get(t.Context(), "any", clientv3.WithRev(passed))
		return expectPhrase(err, rpctypes.ErrCompacted.Error())
	})
	noError(t, compactor.Close())
}

func TestEtcdCompactionEndsOnlyTheWatchesThatMissedSomething(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	link := startEtcdLink(t, cluster.members[0])
	core, logs := observer.New(zap.InfoLevel)
	direct, linked := openEtcdStore(t, cluster.options), openEtcdStore(t, etcd.Options{Servers: []string{link.url}, Log: zap.New(core)})
	whileCutOffAndCompacted := func(change func()) {
		logs.TakeAll()
		link.set(linkCut)
		change()
		cluster.compactAll(t)
		link.set(linkUp)
		untilNoError(t, func() error {
			if logs.FilterMessageSnippet("caught up").Len() == 0 {
				return errors.New("it has not caught up")
			}
			return nil
		})
	}

	subscription := linked.subscribe()
	whileCutOffAndCompacted(func() {})
	direct.put("heard", "x")
	linked.wantChanges(subscription, "heard")

	whileCutOffAndCompacted(func() { direct.put("missed", "x") })
	_, err := subscription.Take()
	wantStorageError(t, err, watch.ErrExpired)
	if linked.Get(thing("missed")) == nil {
		t.Error("the reload lacks a record")
	}
	subscription = linked.subscribe()
	direct.put("later", "x")
	linked.wantChanges(subscription, "later")
}

// etcd 3.4 accepts a watch from the revision that it compacted, and leaves out that revision's deletions.
func TestEtcdCompactionAtADeletionDoesNotHideIt(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	link := startEtcdLink(t, cluster.members[0])
	direct, linked := openEtcdStore(t, cluster.options), openEtcdStore(t, etcd.Options{Servers: []string{link.url}})
	linked.put("deleted", "x")
	subscription := linked.subscribe()
	link.set(linkCut)
	deletion, err := direct.Commit(t.Context(), storage.Txn{Write: map[storage.Key][]byte{thing("deleted"): nil}})
	noError(t, err)
	_, err = cluster.client.Compact(t.Context(), deletion, clientv3.WithCompactPhysical())
	noError(t, err)
	link.set(linkUp)
	untilNoError(t, linked.health)
	if linked.Get(thing("deleted")) != nil {
		t.Error("the replica still serves the deleted record")
	}
	_, err = subscription.Take()
	wantStorageError(t, err, watch.ErrExpired)
}

func TestEtcdIsCompactedUnaskedOnlyWhileItHoldsNoOtherKeys(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	for _, key := range []string{"/a", "/mini-apiserver/nested/head", "/registry/pods/a"} {
		core, logs := observer.New(zap.WarnLevel)
		options := cluster.options
		options.CompactionInterval, options.Log = 10*time.Millisecond, zap.New(core)
		backend, err := etcd.New(options)
		noError(t, err)
		s, err := server.Start(t.Context(), server.Options{Backend: backend}) // it writes more kinds of key than a bare store
		noError(t, err)
		written, err := cluster.client.Put(t.Context(), key, "x")
		noError(t, err)
		eventually(t, "it warns", func() bool { return logs.FilterMessageSnippet("not being compacted").Len() > 0 })
		_, err = cluster.client.Put(t.Context(), key, "y")
		noError(t, err)
		readHistory := func() error {
			_, err := cluster.client.Get(t.Context(), key, clientv3.WithRev(written.Header.Revision))
			return err
		}
		noError(t, readHistory())

		_, err = cluster.client.Delete(t.Context(), key)
		noError(t, err)
		untilNoError(t, func() error { return expectPhrase(readHistory(), rpctypes.ErrCompacted.Error()) })
		noError(t, s.Close())
	}
}
