package etcd

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/mini-apiserver/mini-apiserver/storage"
)

func (b *backend) Commit(ctx context.Context, txn storage.Txn) (int64, error) {
	b.open.RLock()
	defer b.open.RUnlock()
	if b.isClosed() {
		return 0, errClosed
	}
	if b.replaced.Load() {
		return 0, errReplaced
	}
	head := b.head.String()
	conditions := []clientv3.Cmp{b.headIs(head)}
	for key, revision := range txn.Expect {
		if revision != 0 {
			// One from before a restore must not come out as zero, which means absent.
			revision -= b.head.Offset
			if revision <= 0 {
				return 0, storage.ErrConflict
			}
		}
		conditions = append(conditions, clientv3.Compare(clientv3.ModRevision(b.keyOf(key)), "=", revision))
	}
	writes := []clientv3.Op{clientv3.OpPut(b.headKey, head)}
	for key, value := range txn.Write {
		if value == nil {
			writes = append(writes, clientv3.OpDelete(b.keyOf(key)))
		} else {
			writes = append(writes, clientv3.OpPut(b.keyOf(key), encodeValue(value)))
		}
	}

	// A caller that goes away does not cut the request short, which would leave its outcome unknown.
	response, err := b.transact(context.WithoutCancel(ctx), conditions, writes...)
	if err != nil {
		if errors.Is(err, storage.ErrNoSpace) {
			b.full.Store(true)
		}
		return 0, err
	}
	if response.Succeeded {
		return response.Header.Revision + b.head.Offset, nil
	}
	if found := response.Responses[0].GetResponseRange().Kvs; len(found) == 0 || string(found[0].Value) != head {
		b.replaced.Store(true)
		return 0, errReplaced
	}
	return 0, storage.ErrConflict
}

// transact sends a transaction once. If a condition fails, the response holds the head.
func (c *connection) transact(ctx context.Context, conditions []clientv3.Cmp, writes ...clientv3.Op) (*clientv3.TxnResponse, error) {
	ctx, cancel := requestContext(ctx)
	defer cancel()
	response, err := c.client.Txn(ctx).If(conditions...).Then(writes...).Else(clientv3.OpGet(c.headKey)).Commit()
	if err != nil {
		return nil, classifyWriteError(err)
	}
	return response, nil
}

// classifyWriteError says that nothing was written only of errors that etcd gives before it proposes a request.
func classifyWriteError(err error) error {
	switch {
	case errors.Is(err, errNotSent), errors.Is(err, rpctypes.ErrNoLeader), errors.Is(err, rpctypes.ErrTooManyRequests),
		errors.Is(err, rpctypes.ErrPermissionDenied):
		return unavailable(err)
	case errors.Is(err, rpctypes.ErrRequestTooLarge), errors.Is(err, rpctypes.ErrTooManyOps):
		return fmt.Errorf("%w: %w", storage.ErrTooLarge, err)
	case status.Code(err) == codes.ResourceExhausted && strings.Contains(err.Error(), "larger than max"):
		// Far beyond the limit, it is gRPC that refuses.
		return fmt.Errorf("%w: %w", storage.ErrTooLarge, rpctypes.ErrRequestTooLarge)
	case errors.Is(err, rpctypes.ErrNoSpace):
		// etcd checks its quota again as it applies a transaction, and then reports this error having applied it.
		return fmt.Errorf("%w: %w: %w", storage.ErrNoSpace, storage.ErrUnknownOutcome, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: etcd did not answer in time", storage.ErrUnknownOutcome)
	default:
		return fmt.Errorf("%w: etcd: %w", storage.ErrUnknownOutcome, err)
	}
}
