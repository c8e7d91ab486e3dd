package etcd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/mini-apiserver/mini-apiserver/internal/sysutil"
	"github.com/mini-apiserver/mini-apiserver/storage"
)

const formatVersion = 1

var (
	errForeign   = errors.New("the prefix holds keys that are not mini-apiserver's: choose another")
	errRestoring = errors.New("a restore is under way or was interrupted: let it finish, or run it again")
	// errReplaced is not healed by a reload: the server holds more than records, such as its signing keys.
	errReplaced = fmt.Errorf("%w: the data in etcd was replaced or rolled back: restart this server", storage.ErrUnavailable)
	errClosed   = fmt.Errorf("%w: it is closed", storage.ErrUnavailable)
)

// head is the value of the head key. Commits write it back as it is, and only if it is still what their server
// started with: that keeps a running server's writes out of a restore.
type head struct {
	Format int `json:"format"`
	// ID tells apart the lives of a prefix.
	ID string `json:"id"`
	// Offset is added to etcd's revisions, which a restore cannot move.
	Offset    int64 `json:"offset"`
	Restoring bool  `json:"restoring,omitempty"`
}

func newHead(offset int64) head { return head{Format: formatVersion, ID: rand.Text(), Offset: offset} }

func (h head) String() string {
	encoded, _ := json.Marshal(h) // It has only plain fields.
	return string(encoded)
}

// headState is the head key as it was read. Its revisions are etcd's.
type headState struct {
	value     string
	writtenAt int64 // zero if there is no head
	readAt    int64
}

func (s headState) parse() (h head, err error) {
	if json.Unmarshal([]byte(s.value), &h) != nil || h.Format == 0 {
		return h, errForeign
	}
	if h.Format != formatVersion {
		return h, fmt.Errorf("its data has format %d, and this release reads format %d", h.Format, formatVersion)
	}
	if h.String() != s.value {
		return h, errForeign
	}
	return h, nil
}

func (c *connection) headIs(value string) clientv3.Cmp {
	return clientv3.Compare(clientv3.Value(c.headKey), "=", value)
}

func (c *connection) prefixIsEmpty() clientv3.Cmp {
	return clientv3.Compare(clientv3.CreateRevision(c.prefix), "=", 0).WithPrefix()
}

func (c *connection) readHead(ctx context.Context) (headState, error) {
	ctx, cancel := requestContext(ctx)
	defer cancel()
	response, err := c.client.Get(ctx, c.headKey)
	if err != nil {
		return headState{}, unavailable(err)
	}
	state := headState{readAt: response.Header.Revision}
	if len(response.Kvs) > 0 {
		state.value, state.writtenAt = string(response.Kvs[0].Value), response.Kvs[0].ModRevision
	}
	return state, nil
}

// awaitHead allows for an etcd that was started at the same moment.
func (c *connection) awaitHead(ctx context.Context) (headState, error) {
	for deadline := time.Now().Add(requestTimeout); ; {
		state, err := c.readHead(ctx)
		if err == nil || time.Now().After(deadline) || !sysutil.Sleep(ctx, retryInterval) {
			return state, err
		}
	}
}

// join returns the head of the prefix, which it creates if the prefix is empty.
func (c *connection) join(ctx context.Context) (head, error) {
	state, err := c.awaitHead(ctx)
	if err == nil && state.writtenAt == 0 {
		// If the condition fails because another replica was first, its head is as good.
		if _, err = c.transact(ctx, []clientv3.Cmp{c.prefixIsEmpty()}, clientv3.OpPut(c.headKey, newHead(0).String())); err == nil {
			state, err = c.readHead(ctx)
		}
	}
	if err != nil {
		return head{}, err
	}
	h, err := state.parse()
	if err == nil && h.Restoring {
		err = errRestoring
	}
	return h, err
}

// currentHead reads the head, and checks that it continues what the feed has been told.
func (b *backend) currentHead(ctx context.Context) (headState, error) {
	fed := b.fed.Load()
	state, err := b.readHead(ctx)
	if err == nil && (state.value != b.head.String() || state.writtenAt < fed) {
		b.replaced.Store(true)
	}
	if b.replaced.Load() {
		return headState{}, errReplaced
	}
	return state, err
}
