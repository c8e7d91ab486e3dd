// Package etcd is a [storage.Backend] on an etcd cluster, which several servers can share.
//
// Records are keys under a prefix. Every transaction also writes one head key, so the current revision is one
// linearizable read of it, and the feed always has an event to reach that revision by. Start reading at head.go,
// then commit.go and feed.go. docs/etcd.md lists what is assumed of etcd.
package etcd

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

// DefaultPrefix differs from kube-apiserver's, so that both can use one etcd.
const DefaultPrefix = "/mini-apiserver"

// Options say where the data is. Only Servers must be set.
type Options struct {
	// Servers are the client URLs of etcd's members: all http, or all https.
	Servers []string
	// CAFile verifies the members. CertFile and KeyFile identify this client to them.
	CAFile, CertFile, KeyFile string
	// Prefix begins every key. The default is [DefaultPrefix].
	Prefix string
	// CompactionInterval is how much history etcd is left with. Zero leaves compaction to others.
	CompactionInterval time.Duration
	// CompactShared compacts also an etcd that holds keys of others, whose history goes too.
	CompactShared bool
	// Log reports broken watches and failed compactions. It is silent by default.
	Log *zap.Logger
}

type backend struct {
	*connection
	options Options
	log     *zap.Logger

	// Set by Start.
	feed storage.Feed
	head head

	self atomic.Pointer[replica] // nil until Agree

	fed      atomic.Int64 // etcd's revision of the latest head that the feed was told of
	replaced atomic.Bool  // never cleared: see errReplaced
	full     atomic.Bool  // since a commit met the quota, until the alarm is seen to be off

	revisionRequests chan chan<- revisionResult // read by serveRevisions

	open     sync.RWMutex // commits hold it for reading
	closed   chan struct{}
	stop     context.CancelFunc
	routines sync.WaitGroup
}

// New returns a backend on etcd. It connects when it is started.
func New(options Options) (storage.Backend, error) {
	if options.CompactionInterval < 0 {
		return nil, fmt.Errorf("the compaction interval %v is negative", options.CompactionInterval)
	}
	connection, err := connect(options)
	if err != nil {
		return nil, err
	}
	return &backend{
		connection: connection, options: options, log: cmp.Or(options.Log, zap.NewNop()),
		revisionRequests: make(chan chan<- revisionResult), closed: make(chan struct{}), stop: func() {},
	}, nil
}

func (b *backend) Start(ctx context.Context, feed storage.Feed) error {
	var err error
	if b.head, err = b.join(ctx); err != nil {
		return b.describe(err)
	}
	b.feed = feed
	loaded, err := b.load(ctx)
	if err != nil {
		return b.describe(err)
	}
	ctx, b.stop = context.WithCancel(context.WithoutCancel(ctx))
	b.routines.Go(func() { b.follow(ctx, loaded) })
	b.routines.Go(func() { b.serveRevisions(ctx) })
	b.routines.Go(func() { b.renewPeriodically(ctx) })
	if b.options.CompactionInterval > 0 {
		b.routines.Go(func() { b.compactPeriodically(ctx) })
	}
	return nil
}

func (b *backend) Health(ctx context.Context) error {
	if _, err := b.Revision(ctx); err != nil || !b.full.Load() {
		return err
	}
	// Listing alarms goes through the log like a write, so it is kept for when there is a reason.
	ctx, cancel := requestContext(ctx)
	defer cancel()
	alarms, err := b.client.AlarmList(ctx)
	if err != nil {
		return unavailable(err)
	}
	if len(alarms.Alarms) > 0 {
		return fmt.Errorf("%w: etcd has raised the alarm %v", storage.ErrNoSpace, alarms.Alarms[0].Alarm)
	}
	b.full.Store(false)
	return nil
}

func (b *backend) Close() error {
	b.open.Lock()
	defer b.open.Unlock()
	if b.isClosed() {
		return nil
	}
	close(b.closed)
	b.stop()
	b.routines.Wait()
	b.leave()
	return b.client.Close()
}

func (b *backend) isClosed() bool {
	select {
	case <-b.closed:
		return true
	default:
		return false
	}
}
