package integration

import (
	"io"
	"net"
	"sync"
	"testing"
)

type linkState int

const (
	linkUp   linkState = iota
	linkDeaf           // requests arrive, and replies are lost
	linkCut
)

// etcdLink is the network between one client and one member, which a test can break while others carry on.
type etcdLink struct {
	url string

	mu          sync.Mutex
	state       linkState
	connections []net.Conn
}

func startEtcdLink(t testing.TB, member *etcdMember) *etcdLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	noError(t, err)
	link := &etcdLink{url: "http://" + listener.Addr().String()}
	var routines sync.WaitGroup
	t.Cleanup(func() {
		_ = listener.Close()
		link.set(linkCut)
		routines.Wait()
	})
	routines.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server := link.dial(client, member.address)
			if server == nil {
				_ = client.Close()
				continue
			}
			routines.Go(func() { _, _ = io.Copy(server, client) })
			routines.Go(func() { _, _ = io.Copy(replies{link, client}, server) })
		}
	})
	return link
}

func (l *etcdLink) dial(client net.Conn, address string) net.Conn {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state == linkCut {
		return nil
	}
	server, err := net.Dial("tcp", address)
	if err != nil {
		return nil
	}
	l.connections = append(l.connections, client, server)
	return server
}

func (l *etcdLink) set(state linkState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state = state; state == linkCut {
		for _, connection := range l.connections {
			_ = connection.Close()
		}
		l.connections = nil
	}
}

type replies struct {
	link   *etcdLink
	client net.Conn
}

func (r replies) Write(data []byte) (int, error) {
	r.link.mu.Lock()
	deaf := r.link.state == linkDeaf
	r.link.mu.Unlock()
	if deaf {
		return len(data), nil
	}
	return r.client.Write(data)
}
