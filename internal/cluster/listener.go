package cluster

import (
	"context"
	"fmt"
	"net"
	"sync"
	"syscall"
)

// listener brings a server its connections: pipes from this process and, once asked for, those of a loopback port.
// Waiting on a pipe, unlike on a socket, lets the clock of testing/synctest advance.
type listener struct {
	arrivals  chan net.Conn
	closed    chan struct{}
	accepting sync.WaitGroup

	mu    sync.Mutex
	conns map[*conn]bool // nil once closed
	port  net.Listener
}

func newListener() *listener {
	return &listener{arrivals: make(chan net.Conn), closed: make(chan struct{}), conns: map[*conn]bool{}}
}

// Addr has port 0, so that a client that bypasses dial reaches nobody rather than somebody else.
func (*listener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }

func (l *listener) Accept() (net.Conn, error) {
	select {
	case arrival := <-l.arrivals:
		return arrival, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

// Close hangs up on all clients. A graceful shutdown would wait seconds for a connection that was dialed and never used.
func (l *listener) Close() (err error) {
	l.mu.Lock()
	conns, port := l.conns, l.port
	l.conns = nil
	l.mu.Unlock()
	if conns == nil {
		return nil
	}
	close(l.closed)
	for c := range conns {
		_ = c.Conn.Close() // fails only if it was closed already
	}
	if port != nil {
		err = port.Close()
	}
	l.accepting.Wait()
	return err
}

func (l *listener) dial(context.Context, string, string) (net.Conn, error) {
	client, server := net.Pipe()
	if !l.deliver(server) {
		return nil, fmt.Errorf("the API server is closed: %w", syscall.ECONNREFUSED)
	}
	return client, nil
}

// deliver hands a connection to the server, or closes it and reports false.
func (l *listener) deliver(raw net.Conn) bool {
	c := &conn{raw, l}
	l.mu.Lock()
	if l.conns != nil {
		l.conns[c] = true
	}
	open := l.conns != nil
	l.mu.Unlock()
	if open {
		select {
		case l.arrivals <- c:
			return true
		case <-l.closed:
		}
	}
	_ = raw.Close()
	return false
}

// openPort returns the HOST:PORT of the loopback port, which it opens the first time.
func (l *listener) openPort() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conns == nil {
		return "", net.ErrClosed
	}
	if l.port == nil {
		port, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			return "", err
		}
		l.port = port
		l.accepting.Go(func() {
			for {
				if raw, err := port.Accept(); err != nil || !l.deliver(raw) {
					return
				}
			}
		})
	}
	return l.port.Addr().String(), nil
}

// conn is the server's end of a connection, which its listener forgets once it is closed.
type conn struct {
	net.Conn
	listener *listener
}

func (c *conn) Close() error {
	c.listener.mu.Lock()
	delete(c.listener.conns, c)
	c.listener.mu.Unlock()
	return c.Conn.Close()
}
