package etcd

import (
	"context"
)

type answer struct {
	revision int64
	err      error
}

func (b *backend) Revision(ctx context.Context) (int64, error) {
	reply := make(chan answer, 1)
	select {
	case b.questions <- reply:
	case <-b.closed:
		return 0, errClosed
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	select {
	case a := <-reply:
		return a.revision, a.err
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

// answerRevisions gives all who wait one read, begun after they asked. A read that was already under way
// could miss a write that was acknowledged in between.
func (b *backend) answerRevisions(ctx context.Context) {
	for {
		var waiting []chan<- answer
		select {
		case reply := <-b.questions:
			waiting = append(waiting, reply)
		case <-ctx.Done():
			return
		}
		for more := true; more; {
			select {
			case reply := <-b.questions:
				waiting = append(waiting, reply)
			default:
				more = false
			}
		}
		state, err := b.currentHead(ctx)
		for _, reply := range waiting {
			reply <- answer{state.writtenAt + b.head.Offset, err}
		}
	}
}
