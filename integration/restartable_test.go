package integration

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
)

var seed = flag.Uint64("seed", 1, "decides what the clients of the history and crash tests do")

func randomFor(round, client int) *rand.Rand {
	return rand.New(rand.NewPCG(*seed, uint64(round)<<8|uint64(client)))
}

var errNotSent = errors.New("the request was not sent")

// restartable is a server whose clients find it again after a crash, though each start takes a new port.
type restartable struct {
	t       testing.TB
	flags   []string
	process *process
	address atomic.Pointer[string] // nil while it is down
}

func startRestartable(t testing.TB, flags ...string) *restartable {
	r := &restartable{t: t, flags: flags}
	r.start()
	return r
}

func (r *restartable) start() {
	r.process = serve(r.t, r.flags...)
	r.address.Store(new(r.process.address()))
}

func (r *restartable) kill() {
	r.address.Store(nil)
	r.process.kill()
}

func (r *restartable) config() *rest.Config {
	return &rest.Config{Host: "http://127.0.0.1", QPS: -1, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		address := r.address.Load()
		if address == nil {
			return nil, errNotSent
		}
		connection, err := new(net.Dialer).DialContext(ctx, network, *address)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", errNotSent, err)
		}
		return connection, nil
	}}
}

// mayHaveHappened reports whether a write's error leaves its outcome open. Every other error promises that it had none.
func mayHaveHappened(err error) bool {
	var status apierrors.APIStatus
	return apierrors.IsTimeout(err) || err != nil && !errors.As(err, &status) && !errors.Is(err, errNotSent)
}

// backOff keeps a client from spinning while its server is down.
func backOff() { time.Sleep(5 * time.Millisecond) }
