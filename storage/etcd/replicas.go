package etcd

import (
	"context"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// replicaTTL is how long a replica that has crashed still counts as running.
const replicaTTL = 10 * time.Second

// Agree implements [storage.Replicas]. Each running replica has a leased key with its terms.
func (b *backend) Agree(ctx context.Context, terms string) error {
	ctx, cancel := requestContext(ctx)
	defer cancel()
	if b.lease == clientv3.NoLease {
		granted, err := b.client.Grant(ctx, int64(replicaTTL.Seconds()))
		if err != nil {
			return b.describe(unavailable(err))
		}
		b.lease = granted.ID
		renewals, err := b.client.KeepAlive(context.WithoutCancel(ctx), b.lease)
		if err != nil {
			return b.describe(unavailable(err))
		}
		go func() {
			for range renewals { //nolint:revive // until the client closes; it complains of renewals that nobody reads
			}
		}()
	}
	// The key is written before the others are read, so of two that start together at least one sees the other.
	response, err := b.client.Txn(ctx).Then(
		clientv3.OpPut(fmt.Sprintf("%s%x", b.replicas, int64(b.lease)), terms, clientv3.WithLease(b.lease)),
		clientv3.OpGet(b.replicas, clientv3.WithPrefix()),
	).Commit()
	if err != nil {
		return b.describe(unavailable(err))
	}
	for _, replica := range response.Responses[1].GetResponseRange().Kvs {
		if string(replica.Value) != terms {
			return b.describe(fmt.Errorf("a replica is running as %s, so this one cannot be %s: stop all replicas to change "+
				"that (one that crashed counts for %v)", replica.Value, terms, replicaTTL))
		}
	}
	return nil
}

// leave tells the other replicas that this one has stopped. If it fails, the lease runs out.
func (b *backend) leave() {
	if b.lease != clientv3.NoLease {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = b.client.Revoke(ctx, b.lease)
	}
}
