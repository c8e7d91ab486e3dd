package etcd

import (
	"context"
)

type revisionResult struct {
	revision int64
	err      error
}

func (b *backend) Revision(ctx context.Context) (int64, error) {
	reply := make(chan revisionResult, 1)
	select {
	case b.revisionRequests <- reply:
	case <-b.closed:
		return 0, errClosed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case result := <-reply:
		return result.revision, result.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// serveRevisions gives all who wait one read, begun after they asked. A read that was already under way
// could miss a write that was acknowledged in between.
func (b *backend) serveRevisions(ctx context.Context) {
	for {
		var waiting []chan<- revisionResult
		select {
		case reply := <-b.revisionRequests:
			waiting = append(waiting, reply)
		case <-ctx.Done():
			return
		}
		for more := true; more; {
			select {
			case reply := <-b.revisionRequests:
				waiting = append(waiting, reply)
			default:
				more = false
			}
		}
		state, err := b.currentHead(ctx)
		for _, reply := range waiting {
			reply <- revisionResult{state.writtenAt + b.head.Offset, err}
		}
	}
}
