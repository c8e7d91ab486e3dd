package integration

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/mini-apiserver/mini-apiserver/storage"
	"github.com/mini-apiserver/mini-apiserver/storage/etcd"
	"github.com/mini-apiserver/mini-apiserver/storage/storagetest"
	"github.com/mini-apiserver/mini-apiserver/watch"
)

// etcdStore is a store on etcd whose records are all "things".
type etcdStore struct {
	*storage.Store
	t *testing.T
}

func thing(name string) storage.Key { return storage.Key{Resource: "things", Name: name} }

func tryEtcdStore(t *testing.T, options etcd.Options) (etcdStore, error) {
	backend, err := etcd.New(options)
	if err != nil {
		return etcdStore{}, err
	}
	store, err := storage.Open(t.Context(), backend, storage.Options{})
	if err == nil {
		t.Cleanup(func() { noError(t, store.Close()) })
	}
	return etcdStore{store, t}, err
}

func openEtcdStore(t *testing.T, options etcd.Options) etcdStore {
	t.Helper()
	store, err := tryEtcdStore(t, options)
	noError(t, err)
	return store
}

func (s etcdStore) tryPut(name, value string) error {
	_, err := s.Commit(s.t.Context(), storage.Txn{Write: map[storage.Key][]byte{thing(name): []byte(value)}})
	return err
}

func (s etcdStore) put(name, value string) {
	s.t.Helper()
	noError(s.t, s.tryPut(name, value))
}

func (s etcdStore) health() error { return s.Health(s.t.Context()) }

func (s etcdStore) subscribe() *watch.Subscription[*storage.Record] {
	_, subscription := s.Follow(storage.Range{Resource: "things"})
	return subscription
}

// wantChanges waits for the store to catch up, and checks the names that a subscription has been told of.
func (s etcdStore) wantChanges(subscription *watch.Subscription[*storage.Record], want string) {
	s.t.Helper()
	untilNoError(s.t, s.health)
	changes, err := subscription.Take()
	noError(s.t, err)
	var names []string
	for _, change := range changes {
		names = append(names, change.Value.Name)
	}
	if got := strings.Join(names, " "); got != want {
		s.t.Errorf("the changes are %q, want %q", got, want)
	}
}

func wantStorageError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got %v, want %v", err, want)
	}
}

func wantRefusal(t *testing.T, err error, phrase string) {
	t.Helper()
	if err := expectPhrase(err, phrase); err != nil {
		t.Error(err)
	}
}

func expectPhrase(err error, phrase string) error {
	if got := fmt.Sprint(err); !strings.Contains(got, phrase) {
		return fmt.Errorf("got %s, want %q", got, phrase)
	}
	return nil
}

func TestEtcdKeepsTheContract(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	status, err := cluster.client.Status(t.Context(), cluster.options.Servers[0])
	noError(t, err)
	if *otherEtcd == "" && status.Version != version.Version {
		t.Errorf("internal/etcd/go.mod pins etcd %s, and the client is %s", status.Version, version.Version)
	}
	for name, restored := range map[string]bool{"new": false, "restored, so with an offset": true} {
		t.Run(name, func(t *testing.T) {
			storagetest.Run(t, storagetest.Config{Durable: true, Shared: true, NewOpener: func(t *testing.T) storagetest.Opener {
				options := cluster.under("/" + rand.Text())
				if restored {
					_, err := etcd.Restore(t.Context(), options, storage.Snapshot{}, false)
					noError(t, err)
				}
				return func() (storage.Backend, error) { return etcd.New(options) }
			}})
		})
	}
}

func TestEtcdLosesAMemberThenItsQuorumThenAll(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{members: 3})
	s := openEtcdStore(t, cluster.options)
	subscription := s.subscribe()
	// A write that expects absence can be repeated until it is known to have happened.
	create := func(name string) {
		untilNoError(t, func() error {
			_, err := s.Commit(t.Context(), storage.Txn{
				Expect: map[storage.Key]int64{thing(name): 0}, Write: map[storage.Key][]byte{thing(name): {}},
			})
			if errors.Is(err, storage.ErrConflict) {
				return nil
			}
			return err
		})
	}
	cluster.members[0].kill()
	create("with-two")

	for i, phrase := range []string{"no leader", "no member of etcd can be reached"} {
		cluster.members[i+1].kill()
		untilNoError(t, func() error { return expectPhrase(s.health(), phrase) })
		err := s.tryPut("refused", "x")
		wantStorageError(t, err, storage.ErrUnavailable)
		wantRefusal(t, err, phrase)
	}

	for _, member := range cluster.members {
		member.start()
	}
	create("back")
	s.wantChanges(subscription, "with-two back")
}

func TestEtcdWriteWhoseReplyIsLostIsUnknownAndNotRepeated(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{})
	link := startEtcdLink(t, cluster.members[0])
	direct, linked := openEtcdStore(t, cluster.options), openEtcdStore(t, etcd.Options{Servers: []string{link.url}})
	subscription, before := linked.subscribe(), direct.Revision()
	link.set(linkDeaf)
	outcome := make(chan error)
	go func() { outcome <- linked.tryPut("once", "x") }()
	noError(t, direct.WaitFor(t.Context(), before+1))
	link.set(linkCut)
	link.set(linkUp)
	wantStorageError(t, <-outcome, storage.ErrUnknownOutcome)
	linked.wantChanges(subscription, "once")
}

func incompressible(size int) []byte {
	value := make([]byte, size)
	_, _ = rand.Read(value)
	return value
}

func TestEtcdLimitsBecomeStorageErrors(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{flags: []string{"--quota-backend-bytes", "4000000"}})
	backend, err := etcd.New(cluster.options)
	noError(t, err)
	store, err := storage.Open(t.Context(), backend, storage.Options{Layout: func(string) storage.Layout { return storage.Layout{Unwatched: true} }})
	noError(t, err)
	defer store.Close()
	s := etcdStore{store, t}

	for _, size := range []int{1_600_000, 3 << 20} { // refused by etcd, and by its gRPC server
		wantStorageError(t, s.tryPut("large", string(incompressible(size))), storage.ErrTooLarge)
	}
	many := storage.Txn{Write: map[storage.Key][]byte{}}
	for i := range 127 {
		many.Write[thing(fmt.Sprint(i))] = []byte("x")
	}
	_, err = s.Commit(t.Context(), many)
	noError(t, err)
	many.Write[thing("one too many")] = []byte("x")
	_, err = s.Commit(t.Context(), many)
	wantStorageError(t, err, storage.ErrTooLarge)
	noError(t, s.health())

	untilNoError(t, func() error {
		if err = s.tryPut("filler", strings.Repeat("x", 200_000)); err == nil {
			return errors.New("there is still room")
		}
		return nil
	})
	wantStorageError(t, err, storage.ErrNoSpace)
	wantRefusal(t, s.health(), "NOSPACE")

	noError(t, s.Sync(t.Context()))
	_, compactErr := cluster.client.Compact(t.Context(), s.Revision(), clientv3.WithCompactPhysical())
	_, defragmentErr := cluster.client.Defragment(t.Context(), cluster.options.Servers[0])
	_, disarmErr := cluster.client.AlarmDisarm(t.Context(), &clientv3.AlarmMember{})
	noError(t, errors.Join(compactErr, defragmentErr, disarmErr, s.health(), s.tryPut("after", "x")))
}

func TestEtcdOverTLSNeedsTheRightOptions(t *testing.T) {
	t.Parallel()
	cluster := startEtcd(t, etcdSetup{tls: true})
	openEtcdStore(t, cluster.options).put("a", "x")
	for phrase, change := range map[string]func(*etcd.Options){
		"unknown authority":  func(o *etcd.Options) { o.CAFile = "" },
		"no such file":       func(o *etcd.Options) { o.KeyFile += ".missing" },
		"would not use them": func(o *etcd.Options) { o.Servers = []string{"http://" + cluster.members[0].address} },
		"mix http and https": func(o *etcd.Options) { o.Servers = []string{o.Servers[0], "http://" + cluster.members[0].address} },
		"is not a URL":       func(o *etcd.Options) { o.Servers = []string{cluster.members[0].address} },
	} {
		options := cluster.options
		change(&options)
		_, err := tryEtcdStore(t, options)
		wantRefusal(t, err, phrase)
	}
}
