package watch

import "errors"

// errTooSlow ends a subscription whose backlog outgrew the history's limits.
var errTooSlow = errors.New("the subscriber fell too far behind")

var errClosed = errors.New("the subscription is closed")

// Subscription is one reader's place in a [History].
type Subscription[T any] struct {
	history *History[T]
	topic   Topic
	after   int64
	ready   chan struct{}

	// Guarded by the history's lock.
	backlog []*Change[T]
	bytes   int
	ended   error
}

// Ready receives when [Subscription.Take] may have something new to return.
func (s *Subscription[T]) Ready() <-chan struct{} { return s.ready }

// Take returns the changes published since the last call, or the reason why there will be no more.
func (s *Subscription[T]) Take() ([]*Change[T], error) {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	changes := s.backlog
	s.backlog, s.bytes = nil, 0
	return changes, s.ended
}

// Close ends the subscription. It can be called more than once.
func (s *Subscription[T]) Close() {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	s.end(errClosed)
}

func (s *Subscription[T]) enqueue(change *Change[T]) {
	if change.Revision <= s.after {
		return
	}
	s.backlog = append(s.backlog, change)
	s.bytes += change.Size
	if s.history.limits.exceeded(len(s.backlog), s.bytes) {
		s.end(errTooSlow)
	} else if len(s.backlog) == 1 {
		s.wake()
	}
}

func (s *Subscription[T]) end(reason error) {
	if s.ended != nil {
		return
	}
	s.ended, s.backlog = reason, nil
	peers := s.history.subscribers[s.topic]
	delete(peers, s)
	if len(peers) == 0 {
		delete(s.history.subscribers, s.topic)
	}
	s.wake()
}

func (s *Subscription[T]) wake() {
	select {
	case s.ready <- struct{}{}:
	default:
	}
}
