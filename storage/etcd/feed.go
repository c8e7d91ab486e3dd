package etcd

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

// load brings the feed up to date by reading all records, and returns the revision of etcd that it read them at.
func (b *backend) load(ctx context.Context) (int64, error) {
	for {
		state, err := b.currentHead(ctx)
		if err != nil {
			return 0, err
		}
		if state.writtenAt == b.fed.Load() {
			return state.readAt, nil // Only other prefixes changed, so the watchers can stay.
		}
		records, err := b.readRecords(ctx, state.readAt)
		if errors.Is(err, rpctypes.ErrCompacted) {
			continue
		} else if err != nil {
			return 0, unavailable(err)
		}
		revision := state.writtenAt + b.head.Offset
		for _, record := range records {
			revision = max(revision, record.Revision) // One that was edited by hand is ahead of the head.
		}
		b.feed.Reset(revision, records)
		b.fed.Store(state.writtenAt)
		return state.readAt, nil
	}
}

func (b *backend) readRecords(ctx context.Context, revision int64) (records []*storage.Record, err error) {
	const pageSize, pageTimeout = 1000, time.Minute
	for from, end := b.records, clientv3.GetPrefixRangeEnd(b.records); ; {
		bounded, cancel := context.WithTimeout(ctx, pageTimeout)
		page, err := b.client.Get(bounded, from, clientv3.WithRange(end), clientv3.WithRev(revision), clientv3.WithLimit(pageSize))
		cancel()
		if err != nil {
			return nil, err
		}
		for _, kv := range page.Kvs {
			if record, ok := b.recordOf(kv); ok {
				records = append(records, record)
			}
			from = string(kv.Key) + "\x00"
		}
		if !page.More {
			return records, nil
		}
	}
}

// recordOf skips keys that are not records, such as those of a server whose prefix lies within this one.
func (b *backend) recordOf(kv *mvccpb.KeyValue) (*storage.Record, bool) {
	path, isRecord := strings.CutPrefix(string(kv.Key), b.records)
	key, ok := storage.ParsePath(path)
	if !isRecord || !ok {
		return nil, false
	}
	record := &storage.Record{Key: key, Revision: kv.ModRevision + b.head.Offset, Value: decodeValue(kv.Value)}
	return record, true
}

// follow feeds all that happens after a revision of etcd. It resumes a broken watch, and loads afresh if it cannot.
func (b *backend) follow(ctx context.Context, revision int64) {
	for {
		var err error
		revision, err = b.watch(ctx, revision)
		if ctx.Err() != nil {
			return
		}
		b.log.Warn("the watch on etcd ended", zap.Error(err))
		if errors.Is(err, rpctypes.ErrCompacted) {
			if loaded, err := b.load(ctx); err == nil {
				b.log.Info("caught up with etcd after a compaction")
				revision = loaded
				continue
			}
		}
		if b.replaced.Load() || !sysutil.Sleep(ctx, retryInterval) {
			return
		}
	}
}

// watch returns how far it got, and why it ended.
//
// It starts at the revision that it already has, not at the next. Older versions of etcd accept a watch from the very
// revision that they compacted, and leave out its deletions (https://github.com/etcd-io/etcd/issues/18089).
// For that reason it does without the client's Watch, which resumes by itself from the next revision.
func (b *backend) watch(ctx context.Context, revision int64) (int64, error) {
	// A member that is cut off from its leader ends such a watch, where it would otherwise fall silent.
	ctx, cancel := context.WithCancel(clientv3.WithRequireLeader(ctx))
	defer cancel()
	stream, err := etcdserverpb.NewWatchClient(b.client.ActiveConnection()).
		Watch(ctx, grpc.WaitForReady(true), grpc.MaxCallRecvMsgSize(math.MaxInt32))
	if err != nil {
		return revision, err
	}
	// If the stream is broken, Recv says why.
	_ = stream.Send(&etcdserverpb.WatchRequest{RequestUnion: &etcdserverpb.WatchRequest_CreateRequest{
		CreateRequest: &etcdserverpb.WatchCreateRequest{
			Key: []byte(b.prefix), RangeEnd: []byte(clientv3.GetPrefixRangeEnd(b.prefix)), StartRevision: revision,
		},
	}})
	for {
		response, err := stream.Recv()
		switch {
		case err != nil:
			return revision, err
		case response.CompactRevision != 0:
			return revision, rpctypes.ErrCompacted
		case response.Canceled:
			return revision, fmt.Errorf("etcd canceled the watch: %s", response.CancelReason)
		}
		// etcd never splits the events of one revision between responses.
		for events := response.Events; len(events) > 0; {
			next, count := events[0].Kv.ModRevision, 1
			for count < len(events) && events[count].Kv.ModRevision == next {
				count++
			}
			if next > revision {
				if err := b.apply(events[:count]); err != nil {
					return revision, err
				}
				revision = next
			}
			events = events[count:]
		}
	}
}

// apply feeds the events of one revision. It follows a record that is edited by hand, without the head, too.
func (b *backend) apply(events []*mvccpb.Event) error {
	var records []*storage.Record
	var hasHead bool
	for _, event := range events {
		if record, ok := b.recordOf(event.Kv); ok {
			if event.Type == mvccpb.DELETE {
				record.Value = nil
			}
			records = append(records, record)
		} else if string(event.Kv.Key) == b.headKey {
			hasHead = true
			if string(event.Kv.Value) != b.head.String() {
				b.replaced.Store(true)
			}
		}
	}
	if b.replaced.Load() {
		return errReplaced
	}
	revision := events[0].Kv.ModRevision
	if hasHead || len(records) > 0 {
		b.feed.Apply(revision+b.head.Offset, records)
	}
	if hasHead {
		b.fed.Store(revision)
	}
	return nil
}
