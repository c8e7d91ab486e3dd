// Package gather joins the writes of an HTTP/2 connection, beneath TLS. Left alone, net/http makes a system call for
// an answer's headers, for each watch's events and for each 16 KiB of a list, and those calls cost more than all else.
//
// No write waits for a timer: one goes out at once, and those that come meanwhile go out together.
// The window updates of a client that only reads are joined too: see [pacer].
// Start reading at [Listener].
package gather

import (
	"bufio"
	"crypto/tls"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// mostPending is the number of bytes beyond which a write waits, so that a slow client holds its writers back.
	mostPending = 128 << 10
	// linger is the time that a connection which is being closed gets for the writes that it has accepted.
	linger = time.Second
)

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Listener accepts connections that gather their writes, once [Begin] has found them to speak HTTP/2.
// HTTP/1 is left alone: it relies on a connection's write deadline.
type Listener struct {
	net.Listener
	abandoned atomic.Bool
}

// Abandon lets the connections be closed without lingering, which a server that closes them in turn cannot afford.
func (l *Listener) Abandon() { l.abandoned.Store(true) }

// Accept implements net.Listener.
func (l *Listener) Accept() (net.Conn, error) {
	accepted, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	c := &conn{Conn: accepted, listener: l, reader: bufio.NewReader(&pacer{from: accepted})}
	c.progress.L = &c.mu
	return c, nil
}

// Begin takes a TLS connection over one from a [Listener], after its handshake. It can be called more than once.
func Begin(secured *tls.Conn) {
	if c := secured.NetConn().(*conn); !c.gathers.Load() && secured.ConnectionState().NegotiatedProtocol == "h2" {
		c.gathers.Store(true)
	}
}

type conn struct {
	net.Conn
	listener *Listener
	gathers  atomic.Bool
	// reader has more room than TLS gives a read, so that what has piled up comes in one piece.
	reader *bufio.Reader

	mu       sync.Mutex
	progress sync.Cond
	pending  *[]byte // nil if nothing is
	sending  bool
	err      error
}

func (c *conn) Read(into []byte) (int, error) { return c.reader.Read(into) }

// Write reports a failure of an earlier write, and not its own.
func (c *conn) Write(data []byte) (int, error) {
	if !c.gathers.Load() {
		return c.Conn.Write(data)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && c.pending != nil && len(*c.pending) >= mostPending {
		c.progress.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	if c.pending == nil {
		c.pending = buffers.Get().(*[]byte)
	}
	*c.pending = append(*c.pending, data...)
	if !c.sending {
		c.sending = true
		go c.send()
	}
	return len(data), nil
}

func (c *conn) send() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.pending != nil && c.err == nil {
		buffer := c.pending
		c.pending = nil
		c.progress.Broadcast()

		c.mu.Unlock()
		_, err := c.Conn.Write(*buffer)
		*buffer = (*buffer)[:0]
		buffers.Put(buffer)
		c.mu.Lock()
		c.err = err
	}
	c.sending = false
	c.progress.Broadcast()
}

// SetWriteDeadline leaves time for what has been accepted. Under HTTP/2, only TLS sets a deadline, as it closes.
func (c *conn) SetWriteDeadline(deadline time.Time) error {
	if c.gathers.Load() && !deadline.IsZero() {
		deadline = c.lastChance()
	}
	return c.Conn.SetWriteDeadline(deadline)
}

func (c *conn) lastChance() time.Time {
	if c.listener.abandoned.Load() {
		return time.Now()
	}
	return time.Now().Add(linger)
}

// Close first sends what is pending, if the client takes it in time.
func (c *conn) Close() error {
	c.mu.Lock()
	if c.sending {
		_ = c.Conn.SetWriteDeadline(c.lastChance()) // fails only if the connection has ended
	}
	for c.sending {
		c.progress.Wait()
	}
	c.err = net.ErrClosed
	c.mu.Unlock()
	return c.Conn.Close()
}
