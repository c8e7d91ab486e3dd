package etcd

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// replicaTTL is how long a replica that has crashed still counts as running.
const replicaTTL = 10 * time.Second

// replica is this server's key among those of the running replicas.
type replica struct {
	key, terms string
	lease      clientv3.LeaseID
}

// Agree implements [storage.Replicas]. Each running replica has a leased key with its terms.
func (b *backend) Agree(ctx context.Context, terms string) error {
	running, err := b.announce(ctx, replica{key: b.replicas + rand.Text(), terms: terms})
	if err != nil {
		return b.describe(unavailable(err))
	}
	for _, other := range running {
		if string(other.Value) != terms {
			return b.describe(fmt.Errorf("a replica is running as %s, so this one cannot be %s: stop all replicas to change "+
				"that (one that crashed counts for %v)", other.Value, terms, replicaTTL))
		}
	}
	return nil
}

// announce writes this replica's key under a new lease, and returns the keys of all that run.
func (b *backend) announce(ctx context.Context, self replica) ([]*mvccpb.KeyValue, error) {
	ctx, cancel := requestContext(ctx)
	defer cancel()
	granted, err := b.client.Grant(ctx, int64(replicaTTL.Seconds()))
	if err != nil {
		return nil, err
	}
	self.lease = granted.ID
	// The key is written before the others are read, so of two that start together at least one sees the other.
	response, err := b.client.Txn(ctx).Then(
		clientv3.OpPut(self.key, self.terms, clientv3.WithLease(self.lease)),
		clientv3.OpGet(b.replicas, clientv3.WithPrefix()),
	).Commit()
	if err != nil {
		return nil, err
	}
	b.self.Store(&self)
	return response.Responses[1].GetResponseRange().Kvs, nil
}

// renewPeriodically keeps this replica's key. After a pause or a partition that outlasted the lease, it writes it again.
func (b *backend) renewPeriodically(ctx context.Context) {
	for sysutil.Sleep(ctx, replicaTTL/5) {
		self := b.self.Load()
		if self == nil {
			continue
		}
		bounded, cancel := requestContext(ctx)
		_, err := b.client.KeepAliveOnce(bounded, self.lease)
		cancel()
		if errors.Is(err, rpctypes.ErrLeaseNotFound) {
			_, _ = b.announce(ctx, *self) // if it fails, the next round finds the lease missing again
		}
	}
}

// leave tells the other replicas that this one has stopped. If it fails, the lease runs out.
func (b *backend) leave() {
	if self := b.self.Load(); self != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = b.client.Revoke(ctx, self.lease)
	}
}
