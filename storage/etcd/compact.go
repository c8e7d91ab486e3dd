package etcd

import (
	"context"
	"errors"
	"fmt"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
)

// compactPeriodically drops what is older than one interval. Every replica does so: the second finds it done.
func (b *backend) compactPeriodically(ctx context.Context) {
	var revision int64
	var lastWarning string
	for {
		var err error
		revision, err = b.compact(ctx, revision)
		if err != nil && ctx.Err() == nil && err.Error() != lastWarning {
			b.log.Warn("etcd is not being compacted", zap.Error(err))
		}
		lastWarning = fmt.Sprint(err)
		if !sysutil.Sleep(ctx, b.options.CompactionInterval) {
			return
		}
	}
}

// compact drops the history before a revision, unless that is zero, and returns the revision for the next call.
func (b *backend) compact(ctx context.Context, revision int64) (int64, error) {
	ctx, cancel := requestContext(ctx)
	defer cancel()
	if !b.options.CompactShared {
		if err := b.checkNotShared(ctx); err != nil {
			return 0, err
		}
	}
	current, err := b.readHead(ctx)
	if err == nil && revision != 0 {
		_, err = b.client.Compact(ctx, revision)
	}
	if errors.Is(err, rpctypes.ErrCompacted) {
		err = nil
	}
	return current.readAt, err
}

// checkNotShared looks for a key between or around our own. etcd can only compact all keys at once.
func (c *connection) checkNotShared(ctx context.Context) error {
	const unbounded = "\x00"
	for _, keys := range [][2]string{
		{unbounded, c.headKey},
		{c.headKey + "\x00", c.records},
		{clientv3.GetPrefixRangeEnd(c.records), c.replicas},
		{clientv3.GetPrefixRangeEnd(c.replicas), unbounded},
	} {
		found, err := c.client.Get(ctx, keys[0], clientv3.WithRange(keys[1]), clientv3.WithCountOnly())
		if errors.Is(err, rpctypes.ErrPermissionDenied) || err == nil && found.Count > 0 {
			return errors.New("it is shared with others: have them compact it, or pass --etcd-compaction-interval")
		}
		if err != nil {
			return err
		}
	}
	return nil
}
