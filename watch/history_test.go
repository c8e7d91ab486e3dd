package watch

import (
	"errors"
	"slices"
	"testing"
)

func roomy() Limits { return Limits{Changes: 100, Bytes: 1000} }

func subscribe(t *testing.T, h *History[string], revision int64, topic Topic) *Subscription[string] {
	t.Helper()
	s, err := h.Subscribe(revision, topic)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// wantNext takes what a subscription holds, which must have signalled if that is anything.
func wantNext(t *testing.T, s *Subscription[string], wantErr error, want ...int64) {
	t.Helper()
	select {
	case <-s.Ready():
	default:
		if len(want) > 0 || wantErr != nil {
			t.Error("the subscription is not ready")
		}
	}
	changes, err := s.Take()
	var got []int64
	for _, change := range changes {
		got = append(got, change.Revision)
	}
	if !slices.Equal(got, want) || !errors.Is(err, wantErr) {
		t.Errorf("got %v, %v; want %v, %v", got, err, want, wantErr)
	}
}

func TestASubscriberGetsThePastAndThenThePresent(t *testing.T) {
	h := NewHistory[string](1, roomy())
	h.Publish(Change[string]{Revision: 2})
	h.Publish(Change[string]{Revision: 5})
	between, ahead := subscribe(t, h, 3, Topic{}), subscribe(t, h, 6, Topic{})
	wantNext(t, between, nil, 5)
	h.Publish(Change[string]{Revision: 6})
	h.Publish(Change[string]{Revision: 7})
	wantNext(t, between, nil, 6, 7)
	wantNext(t, between, nil)
	wantNext(t, ahead, nil, 7)
}

func TestTopicsPassOverOtherSubscribers(t *testing.T) {
	h := NewHistory[string](1, roomy())
	a, b := Topic{"name", "a"}, Topic{"namespace", "a"}
	all, onlyA := subscribe(t, h, 1, Topic{}), subscribe(t, h, 1, a)
	h.Publish(Change[string]{Revision: 2}, a, b)
	h.Publish(Change[string]{Revision: 3}, b)
	wantNext(t, all, nil, 2, 3)
	wantNext(t, onlyA, nil, 2)
}

func TestEachLimitBoundsTheHistoryAndDropsOnlyTheStalled(t *testing.T) {
	for name, limits := range map[string]Limits{"changes": {Changes: 2, Bytes: 1000}, "bytes": {Changes: 100, Bytes: 20}} {
		t.Run(name, func(t *testing.T) {
			h := NewHistory[string](1, limits)
			stalled, reading := subscribe(t, h, 1, Topic{}), subscribe(t, h, 1, Topic{})
			for revision := int64(2); revision <= 5; revision++ {
				h.Publish(Change[string]{Revision: revision, Size: 10})
				wantNext(t, reading, nil, revision)
			}
			wantNext(t, stalled, errTooSlow)
			wantNext(t, subscribe(t, h, 3, Topic{}), nil, 4, 5)
			if _, err := h.Subscribe(2, Topic{}); !errors.Is(err, ErrExpired) {
				t.Errorf("before the start of the history: got %v", err)
			}
		})
	}
}

func TestExpiryEndsSubscriptionsAndClosingForgetsThem(t *testing.T) {
	h := NewHistory[string](1, roomy())
	closed, open := subscribe(t, h, 1, Topic{"name", "a"}), subscribe(t, h, 1, Topic{})
	closed.Close()
	closed.Close()
	h.Publish(Change[string]{Revision: 2}, Topic{"name", "a"})
	h.Expire(9)
	wantNext(t, closed, errClosed)
	wantNext(t, open, ErrExpired)
	if _, err := h.Since(8); !errors.Is(err, ErrExpired) || len(h.subscribers) != 0 {
		t.Errorf("got %v, with %d topics left", err, len(h.subscribers))
	}
}
